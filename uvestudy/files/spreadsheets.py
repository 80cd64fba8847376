"""Write tables that open cleanly in a spreadsheet, where what people typed stays text."""

import io
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from uvestudy.files.text import storable

if TYPE_CHECKING:
    import pandas as pd

# Text that already has the apostrophe gets another, so that reading it back removes only ours.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def unguard(text: str) -> str:
    """The text without the apostrophe that `csv_bytes` puts before what looks like a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_bytes(frame: "pd.DataFrame", raw: bool = False) -> bytes:
    """UTF-8 with the mark that Excel needs. Unless `raw`, text such as "=)" gets an apostrophe, so it is not run."""
    if not raw:
        frame = frame.rename(columns=_guard)
        for position, dtype in enumerate(frame.dtypes):
            if dtype.kind == "O":
                values = frame.iloc[:, position]
                frame.isetitem(position, type(values)(list(map(_guard, values)), values.index, dtype=object))
    return frame.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig", "replace")


def xlsx_bytes(sheets: Mapping[str, "pd.DataFrame"]) -> bytes:
    """A workbook with a sheet for each table. Text is stored as text, unchanged but for control characters."""
    import openpyxl

    workbook = openpyxl.Workbook(write_only=True)
    for title, frame in sheets.items():
        sheet = workbook.create_sheet(re.sub(r"[\\/*?:\[\]]", "-", title)[:31])
        sheet.freeze_panes = "A2"
        sheet.append([_cell(sheet, str(name)) for name in frame.columns])
        for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None):
            sheet.append([_cell(sheet, value) for value in row])
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def _guard(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _cell(sheet: Any, value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    if hasattr(value, "dtype"):
        return value.item()
    text = storable(str(value))
    if not text.startswith(("=", "#")):
        return text
    from openpyxl.cell import WriteOnlyCell

    # Left to itself, openpyxl stores "=)" as a formula and "#N/A" as an error.
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell
