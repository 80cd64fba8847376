"""Turning a description into the short, uniform texts that coders see.

People's and models' texts go through the same steps, so that neither length, case nor punctuation tells them apart.
"""

import html
import re
import unicodedata

from uvestudy.pcot.markup import without_thinking

# A clause of more words than this is cut further, where its English allows.
CUE_WORDS = 10

_PARTS = r"(?:affinity|likeability|human[- ]?likeness|geometry|texture|hair|(?:perceptual )?conflict)"
# Repeats are bounded, because a model that is stuck in a loop writes thousands of the same word or sign.
_NUMBER = r"\d{1,3}(?:[.,]\d{1,3})?"
_SCALED = rf"{_NUMBER}\s*(?:/|out of)\s*(?:5|7|10|100)\b(?:\.0)?"
_TITLE = rf"(?:(?:overall|final|the|my) ){{0,3}}(?:{_PARTS}(?:\s+(?:score|rating|evaluation|assessment))?|score|rating)"
_MODEL_MARKS = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"</?[a-z|][^<>\n]{0,80}>", " "),
        (r"^[ \t]*#+[^\n]*|^[ \t]*```\w*|^[ \t]*\*\*[^*\n]{1,60}(?:\*\*:|:\*\*)[ \t]*$", ""),
        (r"!?\[([^\[\]\n]*)\]\([^()\n]*\)", r"\1"),
        (r"[*`#|]+|(?<!\w)_+|(?<!_)_+(?!\w)", ""),
        (r"(?:^|(?<=[.!?] ))[^.!?\n]*\b(?:are|include|follows|following|why|reasons|cues):[ \t]*$", ""),
        (r"^[ \t]*(?:stage|step)\s*\d\s*[:.)-]?", ""),
        (rf"\(\s*(?:{_TITLE}\s*[:=]?\s*)?(?:{_SCALED}|{_NUMBER})\s*\)", ""),
        (
            rf"\bI(?: would|'d)? (?:rate|give|score) (?:it|this(?: face)?)(?: an?| as)? (?:{_SCALED}|{_NUMBER})",
            "",
        ),
        (rf"(?:\b(?:with|giving|hence|so|for) )?(?:\ban? )?\b{_TITLE}\s*(?:[:=]|of|is)?\s*(?:{_SCALED}|{_NUMBER})", ""),
        (rf"{_SCALED}|\b\d\.\d+\b", ""),
        (r"^[ \t]*(?:(?:overall|final)\s+)*(?:affinity(?: evaluation| assessment)?|summary|rationale|answer)\s*:", ""),
        (r"(?:^|(?<=[.!?] ))(?:as an? (?:ai|language model|assistant)[^,.\n]*|overall|in summary|in conclusion),", ""),
    )
]

_BOUNDARY = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<![.!?…])[.!?…]+[\"')]*(?:\s+|$)|[。!?\n]+|;\s+|\s+-{1,2}\s+|—"
    r"|,\s+(?:but|while|whereas|although|though|yet|however,?)\s+"
)
_CONCESSION = re.compile(r"^(?:while|although|though) (.+?), ")
_CONTRAST = re.compile(r" (?:but|while|whereas) ")
_LIST_GAP = re.compile(r"(, (?:and |or |as well as )?| (?:and|as well as|along with) )")
_LEAD = re.compile(r".+?\b(?:because of|due to|owing to|thanks to|driven by|caused by|comes from|stems from) ")
_TAIL = re.compile(
    r"(,?) (?:all |both |together |that )?((?:which |so )?(?:(?:make|create|give|lower|raise|reduce|increase|evoke"
    r"|cause|contribute|produce|suggest|convey)s?|making|creating|giving|evoking|so it)\b.+)$"
)
_BEGINS_ANEW = re.compile(r"(?:the|an?|its|his|her|no|it|they)\b")
_ENDS_IN_NOUN = re.compile(
    r"\b(?:eye|brow|eyebrow|pupil|gaze|stare|nose|mouth|lip|smile|teeth|skin|texture|tone|hair|wig|ear|cheek|jaw|chin"
    r"|neck|head|face|feature|expression|proportion|shape|colou?r|surface|shell|wire|part|design|appearance)s?$"
)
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
    text = re.sub(r"[^\S\n]+", " ", without_thinking(html.unescape(text)))
    text = "\n".join(line for line in text.splitlines() if line.strip())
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
    if len(clause.split()) <= CUE_WORDS:
        return [clause]
    sides = _CONTRAST.split(_CONCESSION.sub(r"\1 but ", clause))
    # "Friendly but odd" is one cue with two sides, not two clauses.
    if any(len(side.split()) < 3 for side in sides):
        sides = [clause]
    return [piece for side in sides for piece in _listed(_trim(side))]


def _listed(clause: str) -> list[str]:
    """Cut a long list into its items. Each keeps the words that frame the list, which often hold its polarity."""
    if len(clause.split()) <= CUE_WORDS:
        return [clause]
    before = after = ""
    if lead := _LEAD.match(clause):
        before, clause = lead[0], clause[lead.end() :]
    elif tail := _TAIL.search(clause):
        after, clause = f"{tail[1]} {tail[2]}", clause[: tail.start()]
    items = _items(clause)
    if len(items) > 1:
        after = after.partition(", which")[0] or after
    return [f"{before}{item}{after}" for item in items]


def _items(clause: str) -> list[str]:
    """Only a noun ends an item, and only an article is sure to begin one: "smooth, waxy skin" stays whole."""
    first, *rest = _LIST_GAP.split(clause)
    items = [first]
    for gap, part in zip(rest[::2], rest[1::2], strict=True):
        ends, begins = _ENDS_IN_NOUN.search(items[-1]), _BEGINS_ANEW.match(part)
        if (ends or begins) and " " in items[-1] and " " in part:
            items.append(part)
        else:
            items[-1] += gap + part
    return items
