"""A ratings table as each image's means on 1–5, with every problem in it named by its row."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uvestudy.errors import Refusal
from uvestudy.files.folders import ImageFile, ImageIndex, image_files, image_key, image_stem
from uvestudy.files.headers import DIMENSIONS
from uvestudy.files.layouts import COLUMNS, Entry, find_layout, has_plain_ratings
from uvestudy.files.options import NO_OPTIONS, TableOptions
from uvestudy.files.scales import Value, choose_scale, scale_problems
from uvestudy.files.tables import Table, read_columns
from uvestudy.files.text import counted, rows_in_words, some

NEEDED = ("human_likeness", "affinity")

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}


@dataclass(frozen=True)
class ImageRatings:
    """`row` is the first that names the image. `means` lacks the dimensions on which it has no value."""

    image: str
    row: int
    means: Mapping[str, float]
    category: str | None = None
    split: str | None = None


@dataclass(frozen=True)
class Ratings:
    images: tuple[ImageRatings, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class RatedImage:
    """`name` is the file's name, with its folder where two files share one."""

    name: str
    file: ImageFile
    means: Mapping[str, float]
    category: str | None = None
    split: str | None = None


@dataclass(frozen=True)
class RatedImages:
    images: tuple[RatedImage, ...]
    notes: tuple[str, ...]


def read_ratings(path: Path | str, options: TableOptions = NO_OPTIONS, required: Sequence[str] = NEEDED) -> Ratings:
    """Each image's means on 1–5, from a table of means or of each rater's values, long or wide."""
    return _Reading(_table(path, options), required).checked()


def read_means(path: Path | str, options: TableOptions = NO_OPTIONS) -> Ratings:
    """Means for statistics: images need no names or values, and a scale that is not declared stays as it is."""
    return _Reading(_table(path, options), NEEDED, for_statistics=True).checked()


def read_rated_images(
    path: Path | str, sources: Path | str | Sequence[Path | str], options: TableOptions = NO_OPTIONS
) -> RatedImages:
    """The ratings with their files, each of which is known to load. One refusal lists the problems of both."""
    files = _by_path(image_files(sources) if isinstance(sources, Path | str) else image_files(*sources))
    reading = _Reading(_table(path, options), NEEDED, ImageIndex(files))
    for rated in reading.images:
        try:
            files[rated.image].load()
        except Refusal as refusal:
            reading.complain(rated.row, refusal.message)
    ratings = reading.checked()
    used = {rated.image: files[rated.image].name for rated in ratings.images}
    unique = len(set(map(image_key, used.values()))) == len(used)
    images = tuple(
        RatedImage(used[r.image] if unique else r.image, files[r.image], r.means, r.category, r.split)
        for r in ratings.images
    )
    unused = [name for name in files if name not in used]
    notes = [f"Left out, since {reading.table.name} does not rate them: {some(unused)}."] if unused else []
    return RatedImages(images, (*ratings.notes, *notes))


def _table(path: Path | str, options: TableOptions) -> Table:
    if unknown := sorted({*options.scales, *options.reversed} - set(DIMENSIONS)):
        raise Refusal(f"There is no rating called {', '.join(unknown)}. The ratings are {', '.join(DIMENSIONS)}.")
    return read_columns(Path(path), COLUMNS, options)


def _by_path(files: list[ImageFile]) -> dict[str, ImageFile]:
    by_path: dict[str, ImageFile] = {}
    for file in files:
        if by_path.setdefault(file.relative, file) != file:
            raise Refusal(f"Two of the images are called {file.relative}. Rename or remove one.")
    return by_path


@dataclass
class _Image:
    name: str
    row: int
    values: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    unreadable: set[str] = field(default_factory=set)
    details: dict[str, str] = field(default_factory=dict)


class _Reading:
    """One pass over a table, which gathers its problems instead of stopping at the first."""

    def __init__(
        self, table: Table, required: Sequence[str], index: ImageIndex | None = None, for_statistics: bool = False
    ) -> None:
        self.table = table
        self._index = index
        self._for_statistics = for_statistics
        self._problems: dict[tuple[int, str], None] = {}
        self._named: dict[str, _Image | None] = {}
        self._found: dict[str, _Image] = {}
        if not for_statistics and has_plain_ratings(table):
            table.require(["image", *required])
        layout = find_layout(table, required, index)
        self._notes = [*table.notes, *layout.notes]
        self._full_names = _full_names(layout.entries)
        values = self._gather(layout.entries)
        self._add_details()
        means = {name: self._means(name, wording, values[name]) for name, wording in layout.wordings.items()}
        self.images = tuple(self._ratings(image, means, required) for image in self._found.values())

    def complain(self, row: int, problem: str) -> None:
        self._problems[row, problem] = None

    def checked(self) -> Ratings:
        if self._problems:
            raise Refusal(
                f"{self.table.name} has {counted(len(self._problems), 'problem')}, so none of it was used.",
                [f"{self.table.where(row)}: {text}" for row, text in sorted(self._problems, key=lambda p: p[0])],
            )
        return Ratings(self.images, tuple(self._notes))

    def _gather(self, entries: list[Entry]) -> dict[str, list[Value]]:
        values = defaultdict(list)
        first: dict[tuple[str, str | None, str | None], Entry] = {}
        for entry in entries:
            image = self._image(entry)
            value = self._value(entry, image)
            if value is not None:
                values[entry.dimension].append(Value(entry.row, entry.column, value))
            if image and (value is not None or entry.rater is None):
                earlier = first.setdefault((image.name, entry.rater, entry.dimension), entry)
                if earlier is not entry:
                    self.complain(entry.row, _rated_twice(image.name, entry, earlier))
            if image and value is not None:
                image.values[entry.dimension].append(value)
        return values

    def _value(self, entry: Entry, image: _Image | None) -> float | None:
        try:
            return self.table.number(entry.cell)
        except ValueError as error:
            wording = " If these are Qualtrics labels, export numeric values." if self.table.questions else ""
            self.complain(entry.row, f"{entry.column} is “{some([entry.cell.strip()])}”, {error}{wording}")
            if image:
                image.unreadable.add(entry.dimension)
            return None

    def _image(self, entry: Entry) -> _Image | None:
        text = entry.image
        if text is None and self._for_statistics and entry.rater is None:
            text = f"row {entry.row}"
        if text is None:
            self.complain(entry.row, "no image is named. Name it or remove the row.")
            return None
        if text not in self._named:
            try:
                name = self._index.find(text) if self._index else text
                key = name if self._index else self._full_names.get(image_key(name), image_key(name))
                self._named[text] = self._found.setdefault(key, _Image(name, entry.row))
            except Refusal as refusal:
                self.complain(entry.row, refusal.message)
                self._named[text] = None
        return self._named[text]

    def _add_details(self) -> None:
        for column in ("category", "split"):
            if column not in self.table or "image" not in self.table:
                continue
            cells = zip(self.table.rows, self.table.labels("image"), self.table.labels(column), strict=True)
            for row, text, label in cells:
                image = self._named.get(text or "")
                value = _SPLITS.get(label.lower()) if label and column == "split" else label
                if label and value is None and not self._for_statistics:
                    self.complain(row, f"split is “{label}”. Write train or test, or leave it empty.")
                elif image and value and image.details.setdefault(column, value) != value:
                    self.complain(row, f"{image.name} has the {column} {value}, but {image.details[column]} above.")

    def _means(self, dimension: str, wording: str, values: list[Value]) -> dict[str, float]:
        scale, notes = choose_scale(self.table, dimension, wording, values, assume_five=not self._for_statistics)
        self._notes += notes
        for row, problem in scale_problems(self.table.options, dimension, scale, values) if scale else ():
            self.complain(row, problem)
        rated = {image.name: image.values[dimension] for image in self._found.values() if image.values[dimension]}
        means = {name: math.fsum(found) / len(found) for name, found in rated.items()}
        if self._for_statistics and values and (rows := [i.row for i in self._found.values() if i.name not in means]):
            self._notes.append(f"{self.table.name}: no {dimension} in {rows_in_words(rows)}.")
        return {name: scale.to_five(mean) for name, mean in means.items()} if scale else means

    def _ratings(self, image: _Image, means: dict[str, dict[str, float]], required: Sequence[str]) -> ImageRatings:
        own = {name: means[name][image.name] for name in DIMENSIONS if image.name in means.get(name, {})}
        absent = [name for name in required if name not in own and name not in image.unreadable]
        if absent and not self._for_statistics:
            self.complain(
                image.row, f"{image.name} has no {' and no '.join(absent)}. Add it or remove the image's rows."
            )
        return ImageRatings(image.name, image.row, own, image.details.get("category"), image.details.get("split"))


def _full_names(entries: list[Entry]) -> dict[str, str]:
    """For a table read without its images: the one name with an extension that a name without one stands for."""
    names = defaultdict(set)
    for key in map(image_key, {entry.image for entry in entries if entry.image}):
        if image_stem(key) != key:
            names[image_stem(key)].add(key)
    return {stem: keys.pop() for stem, keys in names.items() if len(keys) == 1}


def _rated_twice(image: str, entry: Entry, earlier: Entry) -> str:
    where = f"row {earlier.row}" if earlier.row != entry.row else f"the columns {earlier.column} and {entry.column}"
    if entry.rater is None:
        return (
            f"{image} is rated twice, also in {where}. Keep one row; or, if the rows are different raters', "
            "add a rater column or name it with --column rater=HEADER."
        )
    return f"rater {entry.rater} rates {image} twice on {entry.dimension}, also in {where}. Keep one of the values."
