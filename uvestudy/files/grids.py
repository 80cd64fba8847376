"""From the bytes of a CSV, TSV or XLSX file to rows of text, before any row is known to be the header."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from uvestudy.errors import Refusal
from uvestudy.files.cells import StoredNumber

MAX_TABLE_BYTES = 100_000_000
MAX_CELLS = 10_000_000
HEADER_SEARCH_ROWS = 50

_MAX_UNPACKED_BYTES = 500_000_000
_SAVE_AGAIN = "Save it as CSV UTF-8 or as XLSX."
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

csv.field_size_limit(MAX_TABLE_BYTES)


@dataclass(frozen=True)
class Grid:
    """A text file or one sheet. `rows[0]` is what a spreadsheet calls row 1."""

    rows: Sequence[Sequence[str]]
    sheet: str | None = None
    delimiter: str = ""
    notes: tuple[str, ...] = ()


def read_grids(path: Path, recognised: Callable[[Sequence[str]], int]) -> list[Grid]:
    """Every visible sheet with something in it. The content decides the format, since names often mislead.

    `recognised` counts the wanted headers in a row, which helps to tell the delimiter.
    """
    content = _content(path)
    if content.startswith(b"PK\x03\x04"):
        grids = _sheets(content, path.name)
    elif content.startswith(b"\xd0\xcf\x11\xe0"):
        raise Refusal(f"{path.name} is an old Excel file (XLS) or has a password. {_SAVE_AGAIN}")
    else:
        grids = [_delimited(content, path.name, recognised)]
    grids = [grid for grid in grids if any(cell.strip() for row in grid.rows for cell in row)]
    if not grids:
        raise Refusal(f"{path.name} is empty. Give a table with a header row and the rows below it.")
    return grids


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise Refusal(f"{path} cannot be opened ({error.strerror}). Give a CSV, TSV or XLSX file.") from None
    if len(content) > MAX_TABLE_BYTES:
        raise _too_large(path.name)
    return content


def _too_large(name: str) -> Refusal:
    return Refusal(
        f"{name} is past the limit of {MAX_TABLE_BYTES / 1e6:.0f} MB and {MAX_CELLS / 1e6:.0f} million cells for a "
        "table. Remove the rows and columns that are not needed."
    )


def _decode(content: bytes, name: str) -> tuple[str, tuple[str, ...]]:
    encoding = next((code for mark, code in _BYTE_ORDER_MARKS.items() if content.startswith(mark)), "utf-8")
    even, odd = content[0:400:2].count(0), content[1:400:2].count(0)
    if encoding == "utf-8" and max(even, odd) > len(content[:400]) / 5:
        encoding = "utf-16-le" if odd > even else "utf-16-be"
    try:
        return content.decode(encoding), ()
    except UnicodeDecodeError as error:
        # Any bytes are Windows-1252 of a sort. Real UTF-8 among them, or a whole word beyond ASCII, says otherwise.
        if encoding != "utf-8" or not content.decode("utf-8", "ignore").isascii() or _other_script(content):
            line = content[: error.start].count(b"\n") + 1
            raise Refusal(
                f"{name}, line {line}: this is not UTF-8, UTF-16 or Windows-1252 text. {_SAVE_AGAIN}"
            ) from None
    return content.decode("cp1252"), (f"{name} is not UTF-8, and was read as Windows-1252.",)


def _other_script(content: bytes) -> bool:
    return re.search(rb"[\x81\x8d\x8f\x90\x9d]|[\xc0-\xff]{4}", content) is not None


def _delimited(content: bytes, name: str, recognised: Callable[[Sequence[str]], int]) -> Grid:
    text, notes = _decode(content, name)
    text = re.sub(r"\r\r\n|\r\n?", "\n", text.replace("\ufeff", "").rstrip("\x1a\0"))
    if binary := re.search(r"\0", text):
        line = text.count("\n", 0, binary.start()) + 1
        raise Refusal(f"{name}, line {line}: this is binary data, not the text of a table. {_SAVE_AGAIN}")
    if text.lstrip().startswith(("<?xml", "<html", "<!DOCTYPE", "%PDF")):
        raise Refusal(f"{name} is not a CSV, TSV or XLSX table. {_SAVE_AGAIN}")
    if stated := re.match(r'"?sep=([^\w\n" ])"?[^\w\n]*(?=\n)', text, re.IGNORECASE):
        delimiter, text = stated[1], text[stated.end() :]
    else:
        delimiter = max(",;\t|", key=lambda delimiter: _fit(text[:1_000_000], delimiter, recognised))
    if text.count(delimiter) + text.count("\n") > MAX_CELLS:
        raise _too_large(name)
    return Grid(_records(text, delimiter, name), delimiter=delimiter, notes=notes)


def _reader(text: str, delimiter: str, strict: bool) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _fit(text: str, delimiter: str, recognised: Callable[[Sequence[str]], int]) -> tuple[int, int]:
    """How many wanted headers this delimiter brings out, then how many rows it splits into the same number of cells."""
    rows = [row for row in islice(_reader(text, delimiter, strict=False), HEADER_SEARCH_ROWS) if len(row) > 1]
    return max(map(recognised, rows), default=0), max(Counter(map(len, rows)).values(), default=0)


def _records(text: str, delimiter: str, name: str) -> list[list[str]]:
    # Spaces after a closing quote are harmless. Anything else there means that a stray quote swallows cells or rows.
    for attempt in (text, re.sub(rf'" +(?={re.escape(delimiter)}|\n|$)', '"', text)):
        rows: list[list[str]] = []
        try:
            rows.extend(_reader(attempt, delimiter, strict=True))
        except csv.Error:
            continue
        return rows
    raise Refusal(
        f"{name}, row {len(rows) + 1}: a cell opens with a quotation mark that does not close at its end. "
        "Remove the mark, or save the table again from a spreadsheet."
    )


def _sheets(content: bytes, name: str) -> list[Grid]:
    import openpyxl

    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) > _MAX_UNPACKED_BYTES:
            raise _too_large(name)
        with warnings.catch_warnings(action="ignore"):
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=only) for only in (True, False)
            )
            return [
                Grid(_sheet_rows(sheet, formulas[sheet.title], name), sheet.title)
                for sheet in values.worksheets
                if sheet.sheet_state == "visible"
            ]
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(f"{name} is damaged, or is an archive or a workbook other than XLSX. {_SAVE_AGAIN}") from error


def _sheet_rows(values: Any, formulas: Any, name: str) -> list[list[str]]:
    # The size that a sheet states is often wrong, and would cut rows off.
    values.reset_dimensions()
    formulas.reset_dimensions()
    rows, cells = [], 0
    for row, sources in zip(values.iter_rows(), formulas.iter_rows(values_only=True), strict=True):
        cells += len(row) + 1
        if cells > MAX_CELLS:
            raise _too_large(name)
        rows.append([_cell_text(cell, source) for cell, source in zip(row, sources, strict=True)])
    return rows


def _cell_text(cell: Any, source: Any) -> str:
    value = cell.value
    if value is None:
        # A formula that was never calculated must not pass for an empty cell.
        return source if isinstance(source, str) and cell.data_type == "n" else ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return StoredNumber(repr(value).removesuffix(".0"))
    return str(value).replace("_x000D_\n", "\n")
