"""Turning a description into the short, uniform texts that coders see.

People's and models' texts go through the same steps, so that neither length, case nor punctuation tells them apart.
"""

import html
import re
import unicodedata

# A clause of more words than this is cut at its commas and conjunctions.
CUE_WORDS = 10

_PARTS = r"(?:affinity|likeability|human[- ]?likeness|geometry|texture|hair|(?:perceptual )?conflict)"
_NUMBER = r"\d+(?:[.,]\d+)?"
_SCALED = rf"{_NUMBER}\s*(?:/|out of)\s*(?:5|7|10|100)\b(?:\.0)?"
_TITLE = rf"(?:(?:overall|final|the|my)\s+)*(?:{_PARTS}(?:\s+(?:score|rating|evaluation|assessment))?|score|rating)"
_MODEL_MARKS = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE | re.DOTALL), replacement)
    for pattern, replacement in (
        (r"<think>.*?</think>|</?[a-z|][^<>\n]{0,80}>", " "),
        (r"^[ \t]*#+[^\n]*|^[ \t]*```\w*|^[ \t]*\*\*[^*\n]{1,60}(?:\*\*:|:\*\*)[ \t]*$", ""),
        (r"!?\[([^\]\n]*)\]\([^)\n]*\)", r"\1"),
        (r"[*`#|]+|(?<!\w)_+|_+(?!\w)", ""),
        (r"^[ \t]*(?:stage|step)\s*\d\s*[:.)-]?", ""),
        (rf"\(\s*(?:{_TITLE}\s*[:=]?\s*)?(?:{_SCALED}|{_NUMBER})\s*\)", ""),
        (
            rf"\bI (?:would )?(?:rate|give|score) (?:it|this(?: face)?)(?: an?| as)? (?:{_SCALED}|{_NUMBER})",
            "",
        ),
        (rf"(?:\b(?:with|giving|hence|so|for) )?(?:\ban? )?\b{_TITLE}\s*(?:[:=]|of|is)?\s*(?:{_SCALED}|{_NUMBER})", ""),
        (rf"{_SCALED}|\b\d\.\d+\b", ""),
        (r"^[ \t]*(?:(?:overall|final)\s+)*(?:affinity(?: evaluation| assessment)?|summary|rationale|answer)\s*:", ""),
        (r"(?:^|(?<=[.!?] ))(?:as an? (?:ai|language model|assistant)[^,.\n]*|overall|in summary|in conclusion),", ""),
    )
]

_BOUNDARY = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?…]+[\"')]*(?:\s+|$)|[。!?\n]+|;\s+|\s+-{1,2}\s+|—"
    r"|,\s+(?:but|while|whereas|although|though|yet|however,?)\s+"
)
_LIST_GAP = re.compile(r"(,\s+(?:and\s+|or\s+|as well as\s+)?|\s+(?:and|as well as|along with)\s+|:\s+)")
_LEAD = re.compile(r"^(.+?\b(?:because of|due to|owing to|thanks to|driven by|caused by|comes from|stems from))\s+")
_TAIL = re.compile(
    r",?\s+(?:all |both |together )?((?:which |so )?(?:(?:make|create|give|lower|raise|reduce|increase|evoke|cause"
    r"|contribute|produce|suggest|convey)s?|making|creating|giving|evoking|so it)\b.+)$"
)
_FILLER = re.compile(r"\b(?:the|an?|its|his|her|very|too|slightly|overly|rather|quite|somewhat)\b")
_OPENING = re.compile(r"^(?:(?:[-•·>]|\d{1,2}[.)])\s+|(?:the|its|and|also|but|however|because)\b,?\s+|[\s\"',:;.])+")
_PLAIN = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"', "–": "-", "‐": "-"})


def cut(text: str) -> list[str]:
    """The different cue-sized pieces of a text, normalised. A short text is one piece."""
    clauses = _BOUNDARY.split(_plain(text))
    pieces = [_trim(piece) for clause in clauses for piece in _cue_sized(_trim(clause))]
    worded = [piece for piece in pieces if any(character.isalpha() for character in piece)]
    return list(dict.fromkeys(worded))


def cut_human(text: str) -> list[str]:
    """As `cut`, but an answer with no word in it, such as "=)", is kept for the coders to judge."""
    return cut(text) or ([whole] if (whole := " ".join(_plain(text).split())) else [])


def cut_model(text: str, model: str) -> list[str]:
    """As `cut`, once the headings, scores, markup and the model's own name are gone."""
    text = html.unescape(text)
    # A name that is an ordinary word, such as "lite" or "base", may well be meant as that word.
    for name in (model, model.rpartition("/")[2], model.rpartition(":")[2]):
        if not name.isalpha() or not name.islower():
            text = re.sub(rf"(?i)(?:\b(?:as|i am|i'm) )?(?<!\w){re.escape(name)}(?!\w)[,:]?", "", text)
    for pattern, replacement in _MODEL_MARKS:
        text = pattern.sub(replacement, text)
    return cut(text)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower().translate(_PLAIN)
    # Joiners stay, since Persian and Indic words and many emoji are spelled with them.
    kept = (c for c in text if c.isspace() or c in "\u200c\u200d" or unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    return re.sub(r"[^\S\n]+", " ", "".join(kept))


def _trim(piece: str) -> str:
    piece = _OPENING.sub("", piece.replace('"', "")).rstrip(" ,;:.!?")
    return " ".join(re.sub(r" (?=[,;:] )", "", piece).split())


def _cue_sized(clause: str) -> list[str]:
    """Cut a long list into its items. Each keeps the words that frame the list, which often hold its polarity."""
    if len(clause.split()) <= CUE_WORDS:
        return [clause]
    before = after = ""
    if lead := _LEAD.match(clause):
        before, clause = f"{lead[1]} ", clause[lead.end() :]
    elif tail := _TAIL.search(clause):
        after, clause = f"{',' if tail[0].startswith(',') else ''} {tail[1]}", clause[: tail.start()]
    return [f"{before}{item}{after}" for item in _items(clause)]


def _items(clause: str) -> list[str]:
    """A lone word stays with its neighbour: "smooth, waxy skin" and "eyes are large and dark" are one item each."""
    first, *rest = _LIST_GAP.split(clause)
    items = [first]
    for gap, part in zip(rest[::2], rest[1::2], strict=True):
        if _is_lone_word(items[-1]) or _is_lone_word(part):
            items[-1] += gap + part
        else:
            items.append(part)
    return items


def _is_lone_word(text: str) -> bool:
    return len(_FILLER.sub("", text).split()) < 2
