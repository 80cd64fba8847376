"""Importing a researcher's images, with or without a table of ratings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from uvestudy.errors import Refusal
from uvestudy.files.folders import image_files
from uvestudy.files.options import NO_OPTIONS, TableOptions
from uvestudy.files.ratings import read_rated_images
from uvestudy.store.database import Store
from uvestudy.study.stimuli import NewStimulus, Stimulus, add_stimuli


@dataclass(frozen=True)
class Imported:
    """The stimuli, and notes on whatever in the files was not used."""

    stimuli: Sequence[Stimulus]
    notes: Sequence[str]


def import_stimuli(
    store: Store,
    table: Path | None,
    images: Sequence[Path],
    options: TableOptions = NO_OPTIONS,
    *,
    replace: bool = False,
) -> Imported:
    """Import all or nothing. Without a table the images come in unrated, ready for a rating study."""
    if table is None:
        return Imported(add_stimuli(store, _unrated(images), replace=replace), ())
    rated = read_rated_images(table, images, options)
    new = (NewStimulus(row.name, row.file.load(), row.means, row.category, row.split) for row in rated.images)
    return Imported(add_stimuli(store, new, replace=replace), rated.notes)


def _unrated(sources: Sequence[Path]) -> Iterator[NewStimulus]:
    problems = []
    for file in image_files(*sources):
        try:
            yield NewStimulus(file.name, file.load())
        except Refusal as refusal:
            problems.append(str(refusal))
    if problems:
        raise Refusal("Nothing was imported.", problems)
