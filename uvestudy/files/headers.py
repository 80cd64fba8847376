"""The words that people head their columns with."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

DIMENSIONS = ("human_likeness", "geometry", "texture", "hair", "affinity")

SYNONYMS = {
    "image": "images img file filename imagefile imagefilename imagename imagepath filepath picture photo stimulus",
    "human_likeness": "humanlike humanness humanlikeliness",
    "affinity": "likability likeability likableness likeableness likable likeable liking shinwakan",
    "geometry": "geometric facialgeometry geometryrealism geometricrealism",
    "texture": "skintexture texturerealism",
    "hair": "hairrealism",
    "rater": "raterid participant participantid subject subjectid respondent respondentid",
    "participant": "participantid subject subjectid respondent respondentid responseid",
    "measure": "dimension",
    "predicted": "prediction",
    "category": "categories",
}
# These name the column only in a table that has nothing better.
WEAK_SYNONYMS = {
    "image": "imageid stimulusid stimuli stim face faceid path item",
    "human_likeness": "hl",
    "rater": "responseid judge annotator observer",
    "participant": "rater raterid pid",
    "measure": "variable question scale attribute",
    "value": "rating score response answer mean",
    "text": "description response answer",
    "rated": "actual observed",
}
OPPOSITES_OF_AFFINITY = ("eeriness", "eerie", "eeriest", "creepiness", "creepy", "uncanniness", "discomfort")

_FILLER = re.compile(r"\b(mean|avg|average|m|rating|ratings|score|scores|perceived)\b")
_NUMBER = r"([-+−]?\d{1,9}(?:\.\d+)?)"
_RANGE = re.compile(rf"[(\[]\s*{_NUMBER}\s*(?:-|–|\.\.|:|to)\s*{_NUMBER}\s*[)\]]")


@lru_cache(maxsize=8192)
def header_key(header: str) -> str:
    """The header without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", header).casefold()))


def stated_range(header: str) -> tuple[float, float] | None:
    """The ends of the scale in a header such as "Affinity (1–7)"."""
    match = _RANGE.search(header)
    low, high = (float(end.replace("−", "-")) for end in match.groups()) if match else (0, 0)
    return (low, high) if low < high else None


def spellings(name: str, reversed: bool = False) -> set[str]:
    opposites = OPPOSITES_OF_AFFINITY if reversed and name == "affinity" else ()
    return {header_key(name), *SYNONYMS.get(name, "").split(), *opposites}


@lru_cache(maxsize=8192)
def bare_key(header: str) -> str:
    """The key of "Mean affinity (1–7)" without the words around what was rated."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", _RANGE.sub(" ", header))
    return header_key(_FILLER.sub(" ", words.casefold()))


def own_name(text: str) -> str:
    """Our name for a dimension that is typed in an option, so that "Human-Likeness" and "eeriness" do too."""
    known = (name for name in DIMENSIONS if header_key(text) in spellings(name, reversed=True))
    return next(known, re.sub(r"[\s-]+", "_", text.strip().lower()))


def candidates(name: str, headers: Sequence[str], given: str | None = None, reversed: bool = False) -> list[int]:
    """The positions of the headers that could be the column `name`, or that are the one `given` for it."""
    keys = [header_key(header) for header in headers]
    if given is not None:
        exact = [index for index, header in enumerate(headers) if header.strip() == given]
        return exact or [index for index, key in enumerate(keys) if key and key == header_key(given)]
    strong = spellings(name, reversed)
    if name in DIMENSIONS:
        # Affinity beside likability is two ratings, and which is meant changes the results.
        found = [index for index, key in enumerate(keys) if key in strong or bare_key(headers[index]) in strong]
    else:
        own = [index for index, key in enumerate(keys) if key == header_key(name)]
        found = own or [index for index, key in enumerate(keys) if key in strong]
    weak = WEAK_SYNONYMS.get(name, "").split()
    return found or [index for index, key in enumerate(keys) if key in weak]
