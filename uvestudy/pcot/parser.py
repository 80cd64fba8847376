"""Reads an answer as models really write it. What an answer lacks is reported, never filled in."""

import re
from dataclasses import dataclass, field

from uvestudy.errors import Refusal
from uvestudy.pcot.assessment import SCORED_PARTS, Assessment, Part
from uvestudy.pcot.markup import Line, plain_lines
from uvestudy.pcot.queries import FULL, Query
from uvestudy.pcot.text import HEADINGS

_NAMES = (
    r"(?:(?P<human_likeness>human[-‐‑– _]?likeness)|(?P<geometry>geometry)|(?P<texture>texture)|(?P<hair>hair)"
    r"|(?P<conflict>conflicts?)|(?P<affinity>affinity))"
)
_NUMBERING = r"(?:(?:stage|step|part) ?\d[a-c.\d]{0,2} ?[-–—:.)]? ?|\(?(?:\d(?:\.\d|[a-c])?|[a-f])[.):]? )?"
_SCALE = r"(?: ?\((?:1(?:\.0)? ?(?:[-–]|to) ?5(?:\.0)?|out of 5)[^()]{0,20}\))?"
_HEADING = re.compile(
    rf"[^\w(]{{0,4}}{_NUMBERING}(?:(?:overall|facial|face|perceptual|final|skin|surface|local) ){{0,2}}{_NAMES}"
    r"(?: (?:realism|assessment|evaluation|detection|analysis|summary|description|rationale)){0,2}"
    rf"(?P<score> (?:score|rating))?{_SCALE}"
    r"(?: ?[:：=—] ?| [-–] |\.?$| (?=\((?:score:? )?\d)|(?(score) (?:is )?(?=\d)|(?!)))",
    re.IGNORECASE,
)
_STAGE_TWO = re.compile(rf"{_NUMBERING}local[- ]features?(?: realism| assessment){{0,2}}:?$", re.IGNORECASE)
_RUN_IN_HEADING = re.compile(rf" (?=(?:{'|'.join(HEADINGS.values())})(?: [Ss]core)?:)")
_TEXT_LABEL = re.compile(
    r"^(?:text|description|rationale|reason(?:ing)?|summary|explanation|analysis|assessment): ?", re.IGNORECASE
)

# A range ("3-4"), a negative or another scale ("4/10") is no score on 1–5.
_NUMBER = r"(?<![\w.,/−-])(?P<value>[0-9](?:[.,][0-9]{1,3})?)(?![.,]?[0-9])"
_OF_FIVE = r" ?(?:/|out of) ?5(?:[.,]0)?(?![.,]?[0-9])"
_VALUE = rf"{_NUMBER}(?:{_OF_FIVE}|(?! ?(?:/|out of|%|(?:[-–]|to|or) ?[0-9]))(?!\w))"
_SCORE_LABEL = rf"(?:(?:final|overall|realism) )?(?:score|rating){_SCALE}"
_SCORE_LINE = re.compile(rf"{_SCORE_LABEL} ?[:：=] ?", re.IGNORECASE)
_LEADING_VALUE = re.compile(rf"[(\[]?{_VALUE}[)\]]?", re.IGNORECASE)
_SCORES_IN_TEXT = (
    re.compile(rf"[(\[]?(?:\b(?:an?|its|the) )?(?:affinity )?{_SCORE_LABEL}(?: is| of)?[:=]? ?{_VALUE}[)\]]?", re.I),
    re.compile(rf"[(\[]?{_NUMBER}{_OF_FIVE}[)\]]?", re.IGNORECASE),
    re.compile(rf"^[(\[]?{_VALUE}[)\]]?(?=$| ?[-–—:.,;(])"),
    re.compile(rf"[(\[]{_VALUE}[)\]]\.?$"),
    re.compile(rf"(?<=[.–] ){_VALUE}\.?$"),
)


class Unparsable(Refusal):
    """An answer lacks something that its query asked for. `missing` names each such thing."""

    def __init__(self, answer: str, missing: tuple[str, ...]) -> None:
        super().__init__(
            f"The model's answer lacks {', '.join(missing)}. Use guided decoding, a tuned adapter or a larger model."
        )
        self.answer, self.missing = answer, missing
        self.args = (answer, missing)


@dataclass
class _Section:
    lines: list[str] = field(default_factory=list)
    score: float | None = None
    awaits_score: bool = False
    closed: bool = False

    def add_text(self, text: str) -> None:
        if self.awaits_score:
            self.add_score(text)
        elif not self.closed and (text := _TEXT_LABEL.sub("", text)):
            self.lines.append(text)

    def add_score(self, text: str) -> None:
        """A score that follows the text ends the section, which drops a model's parting remarks."""
        self.awaits_score = not text
        found = _LEADING_VALUE.match(text)
        if found and self.score is None:
            self.score, self.closed = _on_scale(found), bool(self.lines)
            self.add_text(_trimmed(text[found.end() :]))


def parse(answer: str, model: str, query: Query = FULL) -> Assessment:
    """The Assessment in `answer`, holding the parts that `query` asks for; `Unparsable` if any is lacking."""
    assessment = parse_partial(answer, model, query)
    if missing := _missing(assessment, query):
        raise Unparsable(answer, missing)
    return assessment


def parse_partial(answer: str, model: str, query: Query = FULL) -> Assessment:
    """As much as can be read, from an answer that is still being written or was cut off."""
    lines = plain_lines(answer)
    if not query.headed:
        return Assessment(model, affinity=_free_form(lines))
    run_in = [Line(text, line.bulleted) for line in lines for text in _RUN_IN_HEADING.split(line.text)]
    readings = (_headed(candidate, model, query) for candidate in (lines, run_in))
    return min(readings, key=lambda reading: len(_missing(reading, query)))


def _missing(assessment: Assessment, query: Query) -> tuple[str, ...]:
    missing = []
    for name in query.parts:
        part = assessment.parts.get(name, Part(""))
        if query.explained and query.headed and not part.text:
            missing.append(f"the {HEADINGS[name].lower()} text")
        if name in SCORED_PARTS and part.score is None:
            missing.append(f"the {HEADINGS[name].lower()} score")
    return tuple(missing)


def _headed(lines: list[Line], model: str, query: Query) -> Assessment:
    sections = _sections(lines)
    if not query.explained and "affinity" not in sections:
        sections["affinity"] = _Section([line.text for line in lines])
    parts = {name: _part(name, sections[name]) for name in query.parts if name in sections}
    if not query.explained:
        parts = {name: Part("", part.score) for name, part in parts.items()}
    return Assessment(model, **parts)  # type: ignore[arg-type]


def _sections(lines: list[Line]) -> dict[str, _Section]:
    sections: dict[str, _Section] = {}
    current = _Section()
    for line in lines:
        if heading := _HEADING.match(line.text):
            name = next(name for name in HEADINGS if heading[name])
            section, rest = sections.setdefault(name, _Section()), line.text[heading.end() :]
            if heading["score"]:
                current = section
                current.add_score(rest)
            elif section is current or not section.lines:
                current = section
                current.add_text(rest)
            elif line.bulleted:  # "- Hair: …" in a list of conflicts
                current.add_text(line.text)
            else:  # The model has begun to repeat itself; its first answer stands.
                current = _Section()
        elif label := _SCORE_LINE.match(line.text):
            current.add_score(line.text[label.end() :])
        elif not _STAGE_TWO.match(line.text):
            current.add_text(line.text)
    return sections


def _part(name: str, section: _Section) -> Part:
    if name not in SCORED_PARTS:
        return Part(" ".join(section.lines))
    if section.score is not None:
        return Part(" ".join(section.lines), section.score)
    return _with_score_from_text(section.lines)


def _free_form(lines: list[Line]) -> Part:
    """The last line that announces an affinity score holds it; failing that, the last score in the prose."""
    texts = [line.text for line in lines]
    for index in reversed(range(len(texts))):
        heading = _HEADING.match(texts[index])
        found = heading and heading["affinity"] and _LEADING_VALUE.match(texts[index][heading.end() :])
        if found:
            return Part(" ".join(texts[:index] + texts[index + 1 :]), _on_scale(found))
    return _with_score_from_text(texts)


def _with_score_from_text(lines: list[str]) -> Part:
    for pattern in _SCORES_IN_TEXT:
        for index, line in reversed(list(enumerate(lines))):
            if matches := list(pattern.finditer(line)):
                found = matches[-1]
                rest = _trimmed(f"{line[: found.start()].rstrip(' –—')} {_trimmed(line[found.end() :])}")
                return Part(" ".join(filter(None, [*lines[:index], rest, *lines[index + 1 :]])), _on_scale(found))
    return Part(" ".join(lines))


def _on_scale(found: re.Match[str]) -> float | None:
    value = float(found["value"].replace(",", "."))
    return value if 1 <= value <= 5 else None


def _trimmed(text: str) -> str:
    return text.lstrip(" -–—:.,;").rstrip()
