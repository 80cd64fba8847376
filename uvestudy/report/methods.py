"""A methods section, filled from the study's own counts, seeds and versions."""

import platform
import statistics
from collections import Counter
from importlib import metadata
from pathlib import Path

import jinja2
import pandas as pd

from uvestudy import __version__
from uvestudy.files.text import counted, listed
from uvestudy.report.analyses import Scoring, scorable
from uvestudy.report.formats import day, number
from uvestudy.report.study_data import StudyData
from uvestudy.study.tasks import task_of

_TEMPLATE = Path(__file__).with_name("templates") / "methods.txt"
_LIBRARIES = {"numpy": "NumPy", "pandas": "pandas", "scipy": "SciPy", "statsmodels": "statsmodels"}


def versions() -> dict[str, str]:
    libraries = {shown: metadata.version(name) for name, shown in _LIBRARIES.items()}
    return {"uvestudy": __version__, "Python": platform.python_version(), **libraries}


def methods_paragraphs(data: StudyData, scoring: Scoring) -> list[str]:
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(counted=counted, listed=listed, number=number, day=day)
    minutes = [person.minutes for person in data.counted if person.minutes is not None]
    finished = sum(person.finished_at is not None for person in data.recruited)
    text = environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        data=data,
        study=data.study,
        sampling=data.study.sampling,
        coding=data.coding,
        scoring=scoring,
        scored=scorable(data.consensus) and bool(data.models),
        finished=finished,
        frozen=data.first_codes.text_id.nunique(),
        unclear=int((data.first_codes.verdict == "unclear").sum()),
        median_minutes=round(statistics.median(minutes)) if minutes else 0,
        demographics=_demographics(data.demographics),
        short_cells=_short_cells(data),
        cue_block=next((block for block in data.study.blocks if block.kind == "cues"), None),
        blocks=[f"“{task_of(block.kind).title}”" for block in data.study.blocks],
        checks=sum(block.attention_checks + block.options.get("checks", 0) for block in data.study.blocks),
        models=[model.name for model in data.models],
        versions=[f"{name} {version}" for name, version in versions().items()],
    )
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n") if paragraph.strip()]


def _short_cells(data: StudyData) -> int:
    sampling = data.study.sampling
    return sum(available < sampling["per_cell"] for available in sampling.get("available", {}).values())


def _demographics(answers: pd.DataFrame) -> list[str]:
    sentences = []
    if len(ages := pd.to_numeric(answers.age, errors="coerce").dropna()) > 1:
        sentences.append(
            f"The {len(ages):,} who gave their age were {ages.min():g} to {ages.max():g} years old "
            f"(M = {ages.mean():.1f}, SD = {ages.std():.1f})."
        )
    if genders := Counter(answers.gender.dropna()).most_common():
        sentences.append(f"Their answers on gender were {listed([f'“{name}” ({n:,})' for name, n in genders])}.")
    return sentences
