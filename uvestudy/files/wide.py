"""Read the headers of a wide table, each of which names a dimension and an image or a rater."""

import re
from contextlib import suppress
from dataclasses import dataclass

from uvestudy.errors import Refusal
from uvestudy.files.folders import ImageIndex
from uvestudy.files.headers import DIMENSIONS, header_key, spellings
from uvestudy.files.images import IMAGE_SUFFIXES
from uvestudy.files.options import TableOptions
from uvestudy.files.tables import Table
from uvestudy.files.text import some

_QUESTION_WORDS = {"affinity": ["doyoulike"], "human_likeness": ["howhuman"]}
_RATER = re.compile(r"[^\W\d_]{0,11}[\W_]?\d+")
_FILE_NAME = re.compile(rf"""[^\s"'“”(\[<=]+(?:{"|".join(map(re.escape, IMAGE_SUFFIXES))})(?![^\W_])""", re.IGNORECASE)
_QUESTION_ID = re.compile(r"(\d+_)?(Q|QID|V)?\d+([_.#]\d+)*")
_MATRIX_ROW = re.compile(r"_\d+$")
_BOOKKEEPING = re.compile(r"_DO(_|$)|_TEXT$|First Click|Last Click|Page Submit|Click Count")
_SEPARATORS = " \t\n_-–—.:|/#,;"


@dataclass(frozen=True)
class WideColumn:
    """`subject` is the image or rater that the column is of, and `wording` its word for the dimension."""

    name: str
    dimension: str
    wording: str
    subject: str


def rater_columns(table: Table) -> list[WideColumn]:
    """Columns such as affinity_r1 and affinity_r2, beside a column of images."""
    patterns = _patterns(table.options)
    columns = []
    for name, header in table.headers.items():
        if (found := _dimension_in(header, patterns)) and _RATER.fullmatch(found[2]):
            columns.append(WideColumn(name, *found))
    return columns


def image_columns(table: Table, images: ImageIndex | None) -> list[WideColumn]:
    """Columns such as c1_affinity, or such as Q1_2 above the question "c1.jpg - How likeable is it?"."""
    patterns = _patterns(table.options)
    columns, unplaced = [], []
    for name, header in table.headers.items():
        # Qualtrics joins a question, its loop field and its matrix row with dashes; the most specific comes last.
        parts = [header, *reversed(table.questions.get(name, "").split(" - "))]
        found = [_dimension_in(part, patterns) for part in parts]
        dimension = next(filter(None, found), None)
        if dimension is None or _BOOKKEEPING.search(header):
            continue
        rests = [match[2] if match else part.strip() for part, match in zip(parts, found, strict=True)]
        image = _image_in(rests, images)
        # A survey also asks such things as "Do you like robots?", which name no image and rate none.
        if image is None and (images is None or found[0] or _file_names(rests)):
            image = _likeliest_image(rests, header_names_dimension=bool(found[0]))
        if image:
            columns.append(WideColumn(name, *dimension[:2], image))
        else:
            unplaced.append(header)
    if unplaced and not columns:
        raise Refusal(
            f"{table.name}: the columns {some(unplaced)} hold ratings but name no image. Put the image's name in each "
            "header, as in face01_affinity, or in the question below it."
        )
    return columns


def _patterns(options: TableOptions) -> dict[str, re.Pattern[str]]:
    """For each dimension, its spellings as whole words, with any separator between their letters."""
    patterns = {}
    for name in DIMENSIONS:
        words = [*spellings(name, name in options.reversed), *_QUESTION_WORDS.get(name, ())]
        words = [header_key(options.columns[name])] if name in options.columns else sorted(words, key=len, reverse=True)
        choices = "|".join(r"[\W_]?".join(map(re.escape, word)) for word in words)
        patterns[name] = re.compile(rf"(?<![^\W_])(?=({choices})(?![^\W_]))", re.IGNORECASE)
    return patterns


def _dimension_in(text: str, patterns: dict[str, re.Pattern[str]]) -> tuple[str, str, str] | None:
    """The dimension that the text names, its word for it, and the rest of the text."""
    files = [match.span() for match in _FILE_NAME.finditer(text[:1000])]
    matches = [(name, match) for name, pattern in patterns.items() for match in pattern.finditer(text[:1000])]
    if not matches:
        return None

    def likelihood(found: tuple[str, re.Match[str]]) -> tuple[bool, bool, bool, int]:
        # In "long_hair_affinity" and "affinity_long_hair.jpg", the hair belongs to the image's name.
        name, match = found
        in_file_name = any(start < match.start() < end for start, end in files)
        at_an_end = match.start() == 0 or match.end(1) == len(text)
        return not in_file_name, at_an_end, name in ("human_likeness", "affinity"), match.end(1)

    name, match = max(matches, key=likelihood)
    before, after = text[: match.start()].strip(_SEPARATORS), text[match.end(1) :].strip(_SEPARATORS)
    rest = f"{before} {after}".strip()
    return name, match[1], re.sub(r"^[(\[](.*)[)\]]$|\s*[(\[] [)\]]$|\s*[(\[]\s*[)\]]", r"\1", rest)


def _file_names(texts: list[str]) -> list[str]:
    return [match[0] for text in texts for match in _FILE_NAME.finditer(text[:1000])]


def _image_in(texts: list[str], images: ImageIndex | None) -> str | None:
    """The image that one of these pieces of a header and its question names, trying the surest signs first."""
    whole_names = [text for text in texts if text.lower().endswith(IMAGE_SUFFIXES)]
    pieces = [text for text in texts if text and not _QUESTION_ID.fullmatch(text)]
    words = [word.strip(_SEPARATORS + "?!()[]“”\"'") for text in pieces for word in text.split()]
    for text in [*whole_names, *_file_names(texts), *pieces, texts[0], _MATRIX_ROW.sub("", texts[0]), *words]:
        with suppress(Refusal):
            return images.find(text) if images else None
    return None


def _likeliest_image(texts: list[str], header_names_dimension: bool) -> str | None:
    """Without a file to match, the piece that looks most like a name."""
    if header_names_dimension and texts[0]:
        return next(iter(_file_names(texts)), texts[0])
    pieces = [text for text in (_MATRIX_ROW.sub("", texts[0]), *texts[1:]) if text and not _QUESTION_ID.fullmatch(text)]
    return next(
        iter([*_file_names(texts), *(text for text in pieces if text.count(" ") < 3 and "?" not in text)]), None
    )
