"""A report as HTML that needs nothing else: its style, figures and pictures are inside it, and it has no script."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2

from uvestudy.report.document import Report
from uvestudy.report.figures import render
from uvestudy.report.formats import is_text, rows_of

_TEMPLATES = Path(__file__).with_name("templates")
_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(rows_of=rows_of, is_text=is_text, kind=lambda block: type(block).__name__)
_environment.filters["base64"] = lambda data: base64.b64encode(data).decode()


def as_page(report: Report, svgs: Mapping[str, bytes] | None = None) -> str:
    """A whole document. `svgs` are the figures by name, where they have been drawn already."""
    return _fill("page.html", report, svgs)


def as_fragment(report: Report) -> str:
    """The same, to stand inside another page."""
    return _fill("report.html", report, None)


def _fill(template: str, report: Report, svgs: Mapping[str, bytes] | None) -> str:
    numbers = {block: number for kind in (report.tables, report.figures) for number, block in enumerate(kind, 1)}
    svgs = svgs or {figure.name: render(figure, ["svg"])[0] for figure in report.figures}
    return _environment.get_template(template).render(report=report, svgs=svgs, numbers=numbers)
