"""What a reviewer needs to reproduce a report's numbers, and nothing that could name a person.

Its tables have no typed text, times, demographics or images. Participants are numbered anew, at random.
"""

import json
import random
from pathlib import Path

import jinja2
import pandas as pd

from uvestudy.files.spreadsheets import csv_bytes
from uvestudy.report.analyses import Scoring, analyses
from uvestudy.report.methods import methods_paragraphs, versions
from uvestudy.report.sections.overview import cautions
from uvestudy.report.study_data import StudyData

_README = Path(__file__).parents[1] / "templates" / "bundle.md"
_TYPED = ["reason"]


def bundle_files(data: StudyData, scoring: Scoring) -> dict[str, bytes]:
    sources = [source for analysis in analyses(data, scoring) for source in analysis.sources]
    names = _new_names(data)
    files = {source.file: csv_bytes(_de_identified(source.frame, names)) for source in sources}
    commands = [source.command for source in sources if source.command]
    facts = {"study": data.study.name, "practice": data.study.practice, "versions": versions(), "commands": commands}
    readme = jinja2.Template(_README.read_text(encoding="utf-8"), trim_blocks=True, keep_trailing_newline=True).render(
        **facts, cautions=cautions(data), methods=methods_paragraphs(data, scoring)
    )
    return {"README.md": readme.encode(), "bundle.json": json.dumps(facts, indent=2).encode(), **files}


def _new_names(data: StudyData) -> dict[str, str]:
    """A label counts up in the order of arrival, which a recruiter's records could match."""
    shuffled = random.SystemRandom().sample(data.counted, len(data.counted))
    return {old: f"S{n:04d}" for n, person in enumerate(shuffled, 1) for old in (person.label, str(person.id))}


def _de_identified(frame: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    """Rows and columns are sorted by the new names, since their order too is that of arrival."""
    frame = frame.drop(columns=_TYPED, errors="ignore").rename(columns=names)
    if "text" in frame:
        # A text's id is a hash of its wording, against which a guess at the wording could be checked.
        frame = frame.assign(text=pd.factorize(frame.text, sort=True)[0] + 1)
    if "participant" in frame:
        frame = frame.assign(participant=frame.participant.map(lambda label: names.get(label, label)))
        frame = frame.sort_values("participant", kind="stable")
    raters = sorted(set(frame.columns) & set(names.values()))
    return frame[[*frame.columns.drop(raters), *raters]]
