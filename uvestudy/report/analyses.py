"""Each analysis of a study, with the tables that it is made from.

The report shows the sections, and the bundle holds the tables with the commands that make the same sections.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from uvestudy.report import instruments
from uvestudy.report.document import Block, Caution, Figure, Paragraph, Section, Table
from uvestudy.report.sections.agreement import codes_section, match_table, reliability_section
from uvestudy.report.sections.blindness import blindness_section
from uvestudy.report.sections.cues import cue_sections
from uvestudy.report.sections.predictions import prediction_section
from uvestudy.report.sections.valley import valley_section
from uvestudy.report.study_data import StudyData
from uvestudy.stats.bootstrap import DEFAULT_RESAMPLING, Resampling
from uvestudy.stats.conventions import HUMAN
from uvestudy.stats.cues import FIELDS, checked_support
from uvestudy.stats.valley import carries_cubic

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

MODEL_CODED = "model-coded"


@dataclass(frozen=True)
class Scoring:
    """The choices that a study's numbers depend on."""

    min_support: int = 1
    resampling: Resampling = DEFAULT_RESAMPLING

    def __post_init__(self) -> None:
        checked_support(self.min_support)

    @property
    def options(self) -> str:
        return f"--resamples {self.resampling.resamples} --seed {self.resampling.seed}"


@dataclass(frozen=True, eq=False)
class Source:
    """A table, and the arguments of the `uvestudy` command that analyses it."""

    file: str
    frame: pd.DataFrame
    command: str | None


@dataclass(frozen=True)
class Analysis:
    sources: Sequence[Source]
    sections: Callable[[], Sequence[Section]]


def analyses(data: StudyData, scoring: Scoring) -> Iterator[Analysis]:
    """Those that the study has data for, in the report's order."""
    for find in (_cues, _coders, _automatic, _predictions, _valley, _ratings, _instruments):
        yield from find(data, scoring)


def marked(section: Section, label: str, prefix: str = "") -> Section:
    """The section with `label` on each table and figure, where it stays when one is copied out of the report."""

    def mark(block: Block) -> Block:
        if isinstance(block, Table):
            frame = block.frame.assign(**{f"{prefix}data".replace("-", "_"): label})
            return replace(block, name=prefix + block.name, caption=f"{block.caption} ({label})", frame=frame)
        if isinstance(block, Figure):
            caption = f"{block.caption} ({label.capitalize()}.)"
            return replace(block, name=prefix + block.name, caption=caption, draw=_stamped(block.draw, label))
        return block

    return Section(section.title, [mark(block) for block in section.blocks])


def _stamped(draw: Callable[["Canvas"], None], label: str) -> Callable[["Canvas"], None]:
    def stamped(canvas: "Canvas") -> None:
        draw(canvas)
        text = "; ".join(filter(None, [canvas.get_supylabel(), label]))
        canvas.supylabel(text, fontsize=7.5, color="0.4")

    return stamped


def _retitled(section: Section, label: str, prefix: str, *first: Block) -> Section:
    return Section(f"{section.title} ({label})", [*first, *marked(section, label, prefix).blocks])


def _cue_source(file: str, cues: pd.DataFrame, scoring: Scoring) -> Source:
    command = f"stats cues {file} --min-support {scoring.min_support} {scoring.options}"
    return Source(file, cues.drop(columns=["text_id", "text"]), command)


def scorable(cues: pd.DataFrame) -> bool:
    return not cues.empty and bool((cues.source == HUMAN).any())


def _cues(data: StudyData, scoring: Scoring) -> Iterator[Analysis]:
    if scorable(data.consensus):
        source = _cue_source("cues.csv", data.consensus, scoring)
        yield Analysis([source], lambda: cue_sections(source.frame, scoring.min_support, scoring.resampling))


def _coders(data: StudyData, scoring: Scoring) -> Iterator[Analysis]:
    decided = data.first_codes[data.first_codes.verdict != "unclear"]
    if len(decided):
        codes = decided.assign(text=decided.text_id, coder=data.coder_labels(decided.coder))[["text", "coder", *FIELDS]]
        yield Analysis([Source("codes.csv", codes, "stats codes codes.csv")], lambda: [codes_section(codes)])
    if len(data.guesses):
        guesses = data.guesses.assign(coder=data.coder_labels(data.guesses.coder)).rename(columns={"text_id": "text"})
        source = Source("guesses.csv", guesses, "stats guesses guesses.csv")
        yield Analysis([source], lambda: [blindness_section(guesses)])


def _automatic(data: StudyData, scoring: Scoring) -> Iterator[Analysis]:
    """Its scores are a first look, which the consensus replaces. Its agreement with the consensus stays."""
    if scorable(data.automatic) and not scorable(data.consensus):
        source = _cue_source(f"{MODEL_CODED}-cues.csv", data.automatic, scoring)
        warning = Caution(
            f"These scores are {MODEL_CODED}: {data.coding.automatic_coder} mapped the texts to the codebook, and no "
            "person has checked its codes. They are a first look, not the study's result."
        )

        def sections() -> list[Section]:
            found = cue_sections(source.frame, scoring.min_support, scoring.resampling)
            return [_retitled(section, MODEL_CODED, f"{MODEL_CODED}-", warning) for section in found]

        yield Analysis([source], sections)
    elif len(data.automatic) and len(data.consensus):
        both = pd.concat([data.consensus.assign(coder="Consensus"), data.automatic.assign(coder=MODEL_CODED)])
        both = both[both.text_id != ""]
        codes = both.assign(text=both.text_id + " " + both.image)[["text", "coder", *FIELDS]].drop_duplicates()
        about = Paragraph(f"The automatic coder, {data.coding.automatic_coder}, against the coders' consensus.")
        file, label = f"{MODEL_CODED}-codes.csv", f"{MODEL_CODED} against the consensus"
        yield Analysis(
            [Source(file, codes, f"stats codes {file}")],
            lambda: [_retitled(codes_section(codes), label, f"{MODEL_CODED}-", about)],
        )


def _predictions(data: StudyData, scoring: Scoring) -> Iterator[Analysis]:
    def sections() -> list[Section]:
        section = prediction_section(data.predictions, scoring.resampling)
        about = Paragraph(f"Each model's predicted affinity for the study's images, against {data.rated_affinity[0]}.")
        return [replace(section, blocks=[about, *section.blocks])]

    if len(data.predictions):
        command = f"stats predictions predictions.csv {scoring.options}"
        yield Analysis([Source("predictions.csv", data.predictions, command)], sections)


def _valley(data: StudyData, scoring: Scoring) -> Iterator[Analysis]:
    for name, means in {"imported": data.imported_ratings, "collected": data.collected_means}.items():
        if carries_cubic(means):
            yield _valley_of(name, means, scoring)


def _valley_of(name: str, means: pd.DataFrame, scoring: Scoring) -> Analysis:
    def sections() -> list[Section]:
        section = valley_section(means, scoring.resampling)
        if name == "collected":
            return [_retitled(section, "this study's ratings", "collected-")]
        about = Paragraph("From the imported ratings of the whole set from which the study's images were drawn.")
        return [replace(section, blocks=[about, *section.blocks])]

    file = f"{name}-means.csv"
    return Analysis([Source(file, means, f"stats valley {file} {scoring.options}")], sections)


def _ratings(data: StudyData, scoring: Scoring) -> Iterator[Analysis]:
    ratings = data.collected_ratings
    if not ratings:
        return
    sources = [Source(f"{name}.csv", table.reset_index(), f"stats icc {name}.csv") for name, table in ratings.items()]
    collected = data.collected_means.melt("image", var_name="dimension", value_name="collected")
    imported = data.imported_ratings.reindex(columns=["image", *ratings])
    pairs = collected.merge(imported.melt("image", var_name="dimension", value_name="imported")).dropna()
    if len(pairs):
        columns = "--column model=dimension --column predicted=collected --column rated=imported"
        sources.append(
            Source("rating-pairs.csv", pairs, f"stats predictions rating-pairs.csv {columns} {scoring.options}")
        )

    def sections() -> list[Section]:
        section = reliability_section(ratings)
        match = [match_table(pairs, scoring.resampling)] if len(pairs) else []
        return [replace(section, blocks=[*section.blocks, *match])]

    yield Analysis(sources, sections)


def _instruments(data: StudyData, scoring: Scoring) -> Iterator[Analysis]:
    tables = instruments.tables(data.store, data.study)
    sources = [Source(file, frame, command) for file, (frame, command) in tables.items()]
    yield Analysis(sources, lambda: instruments.sections(data.store, data.study))
