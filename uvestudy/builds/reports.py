"""A comparison of two builds as files: a sheet for people, and JUnit XML for a CI server."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from jinja2 import Environment, PackageLoader

from uvestudy.builds import Pair
from uvestudy.files.images import data_url
from uvestudy.files.text import visible
from uvestudy.files.whole import whole_file


def write_reports(pairs: Sequence[Pair], model: str, folder: Path) -> list[Path]:
    files = {folder / "compare.html": _sheet(pairs, model), folder / "junit.xml": _junit(pairs)}
    for path, text in files.items():
        with whole_file(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return list(files)


def explanation(pair: Pair) -> list[str]:
    return [*pair.sentences, *(f"{shape.name}: {' '.join(shape.sentences)}" for shape in pair.shapes)]


def _sheet(pairs: Sequence[Pair], model: str) -> str:
    worst_first = sorted(pairs, key=lambda pair: (not pair.fails, (pair.comparison and pair.comparison.change) or 0))
    template = Environment(loader=PackageLoader(__package__, ""), autoescape=True).get_template("sheet.html")
    return template.render(pairs=worst_first, model=model, address=data_url)


def _junit(pairs: Sequence[Pair]) -> str:
    tags = {"worse": "failure", "error": "error", "added": "skipped", "not judged": "skipped"}
    suite = Element("testsuite", name="uvestudy compare", tests=str(len(pairs)))
    for pair in pairs:
        case = SubElement(suite, "testcase", classname="compare", name=visible(pair.name))
        if pair.outcome in tags:
            SubElement(case, tags[pair.outcome], message=visible(" ".join(explanation(pair))))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    return tostring(suite, encoding="utf-8", xml_declaration=True).decode()
