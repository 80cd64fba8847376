"""Find the ratings in a table, however it is laid out: means, long or wide."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from uvestudy.errors import Refusal
from uvestudy.files.folders import ImageIndex
from uvestudy.files.headers import DIMENSIONS, OPPOSITES_OF_AFFINITY, bare_key, candidates, header_key
from uvestudy.files.tables import Table
from uvestudy.files.text import some
from uvestudy.files.wide import image_columns, rater_columns

COLUMNS = ("image", *DIMENSIONS, "category", "split", "rater", "measure", "value")

_SUMMARIES = re.compile(r"mean|average|avg|m|median|sd|se|std|n|count|total|sum|min|max")


@dataclass(frozen=True, slots=True)
class Entry:
    """One cell that rates one image on one dimension. `rater` is None where the cell is a mean."""

    row: int
    column: str
    rater: str | None
    image: str | None
    dimension: str
    cell: str


@dataclass(frozen=True)
class Layout:
    """`wordings` has the header or measure by which the table calls each dimension."""

    entries: list[Entry]
    wordings: dict[str, str]
    notes: Sequence[str] = ()


def has_plain_ratings(table: Table) -> bool:
    """A survey may ask about the rater's own hair, so the local ratings alone decide nothing."""
    return "human_likeness" in table or "affinity" in table


def find_layout(table: Table, required: Sequence[str], images: ImageIndex | None) -> Layout:
    plain = [name for name in DIMENSIONS if name in table]
    layout = None
    if not has_plain_ratings(table):
        layout = _by_measure(table, required) if "measure" in table else _by_header(table, images)
    table.require(name for name in table.options.columns if name not in DIMENSIONS)
    if layout is None and not plain and "value" in table and "rater" in table:
        table.require(["measure"])
    if layout is None:
        table.require([*required, *table.options.columns])
        layout = Layout(list(_plain(table, plain)), {name: table.headers[name] for name in plain})
    if absent := [name for name in required if name not in layout.wordings]:
        raise Refusal(
            f"{table.name} has ratings of {some(list(layout.wordings))} but none of {', '.join(absent)}.",
            [f"Say which word in the headers stands for it: --column {name}=WORD." for name in absent],
        )
    _check_direction(table, layout.wordings.get("affinity", ""))
    return layout


def _labels(table: Table, column: str) -> list[str | None]:
    return table.labels(column) if column in table else [None] * len(table.rows)


def _row_raters(table: Table) -> list[str | None]:
    """In a table of raters' values, a row without an id is a rater of its own."""
    return [rater or f"in row {row}" for row, rater in zip(table.rows, _labels(table, "rater"), strict=True)]


def _plain(table: Table, dimensions: list[str]) -> Iterator[Entry]:
    """A column for each dimension: means, or with a rater column each rater's values."""
    raters = _row_raters(table) if "rater" in table else _labels(table, "rater")
    for position, (row, image) in enumerate(zip(table.rows, _labels(table, "image"), strict=True)):
        for name in dimensions:
            yield Entry(row, name, raters[position], image, name, table.cells[name][position])


def _by_measure(table: Table, required: Sequence[str]) -> Layout:
    """A column says what each row rates. The values are in one column, or in one for each rater or image."""
    measures = table.labels("measure")
    wordings = _measure_wordings(table, sorted(set(filter(None, measures))), required)
    dimension_of = {wording: name for name, wording in wordings.items()}
    long = "value" in table and not _value_is_a_summary(table)
    columns = ["value"] if long else _other_columns(table)
    if long or not columns:
        table.require(["image", "value"])
    raters = _labels(table, "rater") if long and "rater" not in table else _row_raters(table)
    entries = []
    for position, (row, measure, image) in enumerate(zip(table.rows, measures, _labels(table, "image"), strict=True)):
        for column in columns if measure in dimension_of else ():
            rater = column if "image" in table and not long else raters[position]
            shown = image if "image" in table else table.headers[column]
            entries.append(Entry(row, column, rater, shown, dimension_of[str(measure)], table.cells[column][position]))
    others = Counter(measure or "(empty)" for measure in measures if measure not in dimension_of)
    notes = (
        [f"{table.name}: left out {others.total():,} rows of other measures: {some(list(others))}."] if others else []
    )
    if not long:
        notes.append(
            f"{table.name}: read as a column for each {'rater' if 'image' in table else 'image'}: {some(columns)}."
        )
    return Layout(entries, wordings, notes)


def _value_is_a_summary(table: Table) -> bool:
    return header_key(table.headers["value"]) == "mean" and len(_other_columns(table)) > 1


def _other_columns(table: Table) -> list[str]:
    return [name for name in table.columns if name not in COLUMNS and not _SUMMARIES.fullmatch(header_key(name))]


def _measure_wordings(table: Table, measures: list[str], required: Sequence[str]) -> dict[str, str]:
    wordings, problems = {}, []
    for name in DIMENSIONS:
        given = table.options.columns.get(name)
        found = [measures[i] for i in candidates(name, measures, given, name in table.options.reversed)]
        if len(found) > 1:
            problems.append(f"{name} could be {' or '.join(found)}. Use one spelling, or --column {name}={found[0]}.")
        elif found:
            wordings[name] = found[0]
        elif name in required or given:
            reverse = " For eeriness, add --reversed affinity." if name == "affinity" else ""
            problems.append(f"None is {name}. Say which it is: --column {name}=MEASURE.{reverse}")
    if problems:
        raise Refusal(
            f"The measures in {table.name} are: {some(measures, most=20) or 'none, as that column is empty'}.", problems
        )
    return wordings


def _by_header(table: Table, images: ImageIndex | None) -> Layout | None:
    """Each header names a dimension and also an image (a row for each rater) or a rater (a row for each image)."""
    by_image = "image" in table
    columns = rater_columns(table) if by_image else image_columns(table, images)
    if not columns:
        return None
    entries = []
    for column in columns:
        others = table.labels("image") if by_image else _row_raters(table)
        for row, other, cell in zip(table.rows, others, table.cells[column.name], strict=True):
            rater, image = (column.subject, other) if by_image else (other, column.subject)
            entries.append(Entry(row, column.name, rater, image, column.dimension, cell))
    used = {column.name for column in columns}
    unused = [name for name in table.columns if name not in used and name not in COLUMNS]
    notes = [f"{table.name}: left out the columns that name no rating of an image: {some(unused)}."] if unused else []
    return Layout(entries, {column.dimension: column.wording for column in columns}, notes)


def _check_direction(table: Table, wording: str) -> None:
    if bare_key(wording) in OPPOSITES_OF_AFFINITY and "affinity" not in table.options.reversed:
        raise Refusal(
            f"{table.name}: “{wording}” rises as affinity falls. Add --reversed affinity, or rename it to affinity if "
            "its values have been reversed already."
        )
