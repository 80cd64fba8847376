"""Which scale a column of ratings is on, and which of its values are off it."""

from dataclasses import dataclass

from uvestudy.files.headers import stated_range
from uvestudy.files.options import Scale, TableOptions
from uvestudy.files.tables import Table

_USUAL = [Scale(*ends) for ends in [(0, 1), (1, 7), (1, 9), (1, 10), (0, 10), (-3, 3), (0, 100), (-100, 100)]]
_MISSING_CODES = (-9, -99, -999, 99, 999)
# More values than this off an undeclared scale are one problem, the scale, and not many slips.
_SLIPS = 5


@dataclass(frozen=True, slots=True)
class Value:
    row: int
    column: str
    number: float


def choose_scale(
    table: Table, dimension: str, wording: str, values: list[Value], assume_five: bool
) -> tuple[Scale | None, list[str]]:
    """The scale that is declared, else the one in the header, else 1–5; and what the user should know of the choice."""
    scale, notes = table.options.scales.get(dimension), []
    if scale is None and (ends := stated_range(wording)):
        scale = Scale(*ends)
        notes.append(f"{table.name}: {dimension} was read on the scale in its header, {scale}.")
    elif scale and abs(scale.most - scale.least) > 20 and values and all(v.number in Scale() for v in values):
        notes.append(f"{table.name}: {dimension} was read on {scale} as declared, though every value is within 1–5.")
    if dimension in table.options.reversed:
        return (scale or Scale()).reverse(), notes
    return scale or (Scale() if assume_five else None), notes


def scale_problems(options: TableOptions, dimension: str, scale: Scale, values: list[Value]) -> list[tuple[int, str]]:
    outside = [value for value in values if value.number not in scale]
    if not outside:
        return []
    ends = "1–5" if scale in (Scale(), Scale().reverse()) else str(scale)
    low, high = min(value.number for value in values), max(value.number for value in values)
    if len({value.number for value in outside}) == 1 and outside[0].number in _MISSING_CODES:
        cure = f"If that means no answer, add --missing={outside[0].number:g}; otherwise correct it or give --scale."
    elif dimension in options.scales:
        cure = f"Correct it, or correct --scale {dimension}."
    else:
        guess = next((usual for usual in _USUAL if low in usual and high in usual), Scale(low, high))
        cure = f"If the scale is {guess}, add --scale {dimension}={guess.least:g}:{guess.most:g}."
    if len(outside) > _SLIPS and dimension not in options.scales:
        cure = f"So are {len(outside) - 1:,} more; the values run from {low:g} to {high:g}. {cure}"
        outside = outside[:1]
    return [(v.row, f"{_what(dimension, v.column)} is {v.number:g}, outside {ends}. {cure}") for v in outside]


def _what(dimension: str, column: str) -> str:
    return dimension if column in (dimension, "value") else f"{dimension} ({column})"
