"""A report as files: one HTML page, each table as CSV and LaTeX, and each figure as SVG and PDF."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

from uvestudy.files.spreadsheets import csv_bytes
from uvestudy.report.document import Report
from uvestudy.report.figures import render
from uvestudy.report.html import as_page
from uvestudy.report.latex import as_latex

PAGE = "report.html"


def report_files(report: Report) -> dict[str, bytes]:
    files, svgs = {}, {}
    for table in report.tables:
        files[f"tables/{table.name}.csv"] = csv_bytes(table.frame)
        files[f"tables/{table.name}.tex"] = as_latex(table).encode()
    for figure in report.figures:
        svgs[figure.name], pdf = render(figure, ["svg", "pdf"])
        files |= {f"figures/{figure.name}.svg": svgs[figure.name], f"figures/{figure.name}.pdf": pdf}
    return {PAGE: as_page(report, svgs).encode(), **files}


def write_report(report: Report, folder: Path) -> Path:
    """Write the files into `folder`, over any of the same names, and return the page's path."""
    write_files(report_files(report), folder)
    return folder / PAGE


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
