"""The training lines, with their images, as a folder that `uvestudy train finetune` reads."""

import json
import math
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.text import counted
from uvestudy.files.whole import write_json_lines
from uvestudy.library import list_stimuli
from uvestudy.pcot.assessment import PARTS, SCORED_PARTS
from uvestudy.rationales.rule import is_rated, state_of
from uvestudy.rationales.splitting import PAPER_SEED, PAPER_TEST_SHARE, split_stimuli
from uvestudy.rationales.summary import extent_of_revision, summarise
from uvestudy.store import images, studies
from uvestudy.store import rationales as rows
from uvestudy.store import stimuli as stimulus_rows
from uvestudy.store.database import Store
from uvestudy.store.rationales import Rationale

LINES_FILE = "rationales.jsonl"
_CONTENTS = {LINES_FILE, "images", "summary.json", "reviews.jsonl", "calls.jsonl"}


@dataclass(frozen=True)
class ExportOptions:
    """`unreviewed` adds the fusions whose first vote is still open. `store_split` records each image's side."""

    unreviewed: bool = False
    test_share: float = PAPER_TEST_SHARE
    seed: int = PAPER_SEED
    store_split: bool = False
    practice: bool = False


@dataclass(frozen=True)
class Exported:
    train: int
    test: int
    unreviewed: int
    notes: tuple[str, ...]

    def __str__(self) -> str:
        marked = f", of which {self.unreviewed} are marked as unreviewed" if self.unreviewed else ""
        lines = f"{self.train} training and {counted(self.test, 'test line')}"
        return "\n".join([f"The export has {lines}{marked}.", *self.notes])


@dataclass(frozen=True)
class _Plan:
    rationales: list[Rationale]
    chosen: list[Rationale]
    sides: dict[int, str]
    exported: Exported


def prepare_export(store: Store, options: ExportOptions) -> Exported:
    """What an export would hold, without writing its files. The split is stored if the options ask for that."""
    return _plan(store, options).exported


def export_rationales(store: Store, folder: Path, options: ExportOptions) -> Exported:
    """Fill a new or empty folder, or replace an earlier export."""
    _require_free(folder)
    plan = _plan(store, options)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as partial:
        _write_training(store, Path(partial), plan.chosen, plan.sides)
        _write_record(store, Path(partial), plan.rationales, options, plan.exported)
        shutil.rmtree(folder / "images", ignore_errors=True)
        for name in _CONTENTS:
            Path(partial, name).replace(folder / name)
    return plan.exported


def _plan(store: Store, options: ExportOptions) -> _Plan:
    with store.read() as db:
        rationales = rows.every(db, options.practice)
    chosen = _chosen(rationales, options)
    # The whole library is split, so that an image does not change sides as more rationales are kept.
    library = [stimulus for stimulus in list_stimuli(store, None, options.practice) if is_rated(stimulus.ratings)]
    sides = split_stimuli(library, options.test_share, options.seed)
    counts = Counter(sides[rationale.stimulus.id] for rationale in chosen)
    unreviewed = sum(state_of(rationale) != "kept" for rationale in chosen)
    notes = tuple(_notes(store, chosen, len(rationales), sides))
    if options.store_split:
        with store.write() as db:
            for stimulus_id, side in sides.items():
                stimulus_rows.change(db, stimulus_id, split=side)
    return _Plan(rationales, chosen, sides, Exported(counts["train"], counts["test"], unreviewed, notes))


def _require_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise Refusal(f"{folder} is a file. Give a folder: the export holds images as well as {LINES_FILE}.")
    present = {path.name for path in folder.glob("*")}
    # A folder that merely has an `images` folder is the researcher's own, and must not lose it.
    if present & _CONTENTS and not present >= _CONTENTS:
        raise Refusal(f"{folder} already holds {', '.join(sorted(present & _CONTENTS))}. Give a new or empty folder.")


def _chosen(rationales: Sequence[Rationale], options: ExportOptions) -> list[Rationale]:
    """The rationales to export. One that was sent to revision is left out until it is kept, even with `unreviewed`."""
    fresh = [r for r in rationales if state_of(r) == "voting" and len(r.versions) == 1]
    chosen = [r for r in rationales if state_of(r) == "kept"] + (fresh if options.unreviewed else [])
    if not rationales:
        raise Refusal("There are no rationales yet. Draft them on the UVE-R page or with `uvestudy rationales draft`.")
    if not chosen:
        unreviewed = Remedy(f", or ask for the {counted(len(fresh), 'unreviewed one')} (", Option("unreviewed"), ")")
        none_kept = f"None of the {counted(len(rationales), 'rationale')} has been kept. Let the experts finish"
        raise Refusal(Remedy(none_kept, unreviewed if fresh else "", "."))
    return sorted(chosen, key=lambda rationale: rationale.stimulus.name)


def _write_training(store: Store, folder: Path, chosen: Sequence[Rationale], sides: Mapping[int, str]) -> None:
    (folder / "images").mkdir()
    lines = [_line(rationale, sides[rationale.stimulus.id]) for rationale in chosen]
    for rationale, line in zip(chosen, lines, strict=True):
        shutil.copyfile(images.image_path(store, rationale.stimulus.sha256), folder / line["image"])
    write_json_lines(folder / LINES_FILE, lines)


def _line(rationale: Rationale, side: str) -> dict[str, Any]:
    stimulus, parts = rationale.stimulus, rationale.latest.parts
    stem = re.sub(r"[^A-Za-z0-9]+", "-", Path(stimulus.name).stem)[:60]
    line: dict[str, Any] = {"image": f"images/{stimulus.id}-{stem}.png", "model": rationale.versions[0].author}
    for name in PARTS:
        line[name] = {"text": parts[name]["text"]}
        if name in SCORED_PARTS:
            source = "rating" if name in stimulus.ratings else "model"
            line[name] |= {"score": stimulus.ratings.get(name, parts[name]["score"]), "score_source": source}
    extent = extent_of_revision(rationale)
    review = "unreviewed" if state_of(rationale) != "kept" else "kept" if extent == "fused" else extent
    line |= {"split": side, "name": stimulus.name, "category": stimulus.category, "review": review}
    return line | ({"practice": True} if stimulus.practice else {})


def _write_record(
    store: Store, folder: Path, rationales: Sequence[Rationale], options: ExportOptions, exported: Exported
) -> None:
    """Write down how the lines were made, for a reviewer."""
    review = asdict(summarise(store, options.practice), dict_factory=_without_nan)
    summary = {"options": asdict(options), **asdict(exported), "review": review}
    (folder / "summary.json").write_text(json.dumps(summary, indent=2, allow_nan=False), encoding="utf-8")
    histories = (
        {"name": r.stimulus.name, "state": state_of(r)} | {key: asdict(r)[key] for key in ("drafts", "versions")}
        for r in rationales
    )
    write_json_lines(folder / "reviews.jsonl", histories)
    with store.read() as db:
        write_json_lines(folder / "calls.jsonl", rows.calls_of(db, options.practice))


def _notes(store: Store, chosen: Sequence[Rationale], drafted: int, sides: Mapping[int, str]) -> Iterator[str]:
    stimuli = [rationale.stimulus for rationale in chosen]
    trained = {stimulus.id for stimulus in stimuli if sides[stimulus.id] == "train"}
    if drafted > len(chosen):
        yield f"Left out, as still under review: {drafted - len(chosen)}."
    if own := sum(any(part not in stimulus.ratings for part in SCORED_PARTS) for stimulus in stimuli):
        yield f"Lines with a local score that is the model's own, and marked so: {own}."
    if moved := [stimulus.name for stimulus in stimuli if stimulus.split not in (None, sides[stimulus.id])]:
        yield f"Moved to the test side, as near copies of test images: {', '.join(moved)}."
    if given := sum(stimulus.split is not None for stimulus in stimuli):
        yield f"Images whose side was already given or stored, whatever the seed and the share: {given}."
    if not trained:
        yield "No exported image is on the training side, so there is nothing to train on yet."
    with store.read() as db:
        for study in studies.every(db):
            if shown := sum(sampled.stimulus.id in trained for sampled in studies.sample(db, study.id)):
                yield f"The study {study.name} shows {shown} of the training images, which would flatter a tuned model."


def _without_nan(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {name: None if isinstance(value, float) and math.isnan(value) else value for name, value in fields}
