"""One image's two drafts and their fusion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PIL.Image import Image

from uvestudy.engines.base import Engine, GenerativeEngine
from uvestudy.errors import Refusal
from uvestudy.pcot.assessment import PARTS, SCORED_PARTS, Part
from uvestudy.pcot.parser import parse_partial
from uvestudy.pcot.queries import Query
from uvestudy.pcot.text import HEADINGS, text_heading
from uvestudy.rationales.anchors import strayed_scores
from uvestudy.rationales.calls import Caller
from uvestudy.rationales.prompts import draft_prompt, fusion_prompt, second_try
from uvestudy.store.rationales import Draft, Parts
from uvestudy.store.stimuli import Stimulus


class Unusable(Refusal):
    """A model answered twice, and neither answer held what was asked for."""


@dataclass(frozen=True)
class Composer:
    caller: Caller
    stimulus: Stimulus
    image: Image

    def draft(self, engine: Engine) -> Draft:
        if not isinstance(engine, GenerativeEngine):
            return Draft(engine.name, _read(self.caller.assess(engine, self.stimulus, self.image), PARTS), False)
        written: dict[str, Mapping[str, Any]] = {}
        for part in PARTS:
            written |= self._obtain(engine, part, [part], draft_prompt(part, self.stimulus.ratings, written))
        return Draft(engine.name, written)

    def fuse(self, engine: GenerativeEngine, drafts: Sequence[Draft]) -> Parts:
        """A score that still strays from its rating after a second try is left as it is, for experts to revise."""
        return self._obtain(engine, "fusion", PARTS, fusion_prompt(drafts, self.stimulus.ratings))

    def _obtain(self, engine: GenerativeEngine, step: str, names: Sequence[str], prompt: str) -> Parts:
        fusing, ratings = step == "fusion", self.stimulus.ratings
        # Only the fusion's scores are used, so a draft is not turned down for lacking one.
        scored = SCORED_PARTS if fusing else ()
        complete: Parts | None = None
        faults: list[str] = []
        for _ in range(2):
            asked = second_try(prompt, faults) if faults else prompt
            parts = _read(self.caller.ask(engine, self.stimulus, self.image, step, asked), names)
            if not (faults := _lacking(parts, scored)):
                complete = parts
                if not (faults := strayed_scores(parts, ratings) if fusing else []):
                    break
        if complete is None:
            raise Unusable(f"{engine.name} was asked twice, and {'; '.join(faults)}. Draft again with another model.")
        return complete


def _read(answer: str, names: Sequence[str]) -> Parts:
    query = Query("", tuple(names))
    found = parse_partial(answer, "", query).parts
    if len(names) == 1 and not found.get(names[0], Part("")).text:
        # Asked for one part, a model often leaves out its heading.
        found = parse_partial(f"{text_heading(names[0])} {answer}", "", query).parts
    parts: dict[str, dict[str, Any]] = {}
    for name in names:
        part = found.get(name, Part(""))
        parts[name] = {"text": part.text.replace("<sentences>", "").strip()}
        if name in SCORED_PARTS:
            parts[name]["score"] = part.score
    return parts


def _lacking(parts: Parts, scored: Sequence[str]) -> list[str]:
    texts = [f"the {HEADINGS[name].lower()} text is missing" for name, part in parts.items() if not part["text"]]
    return texts + [f"the {HEADINGS[name].lower()} score is missing" for name in scored if parts[name]["score"] is None]
