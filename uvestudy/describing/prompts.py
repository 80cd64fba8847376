"""The prompts that a study can give a model, and the setup that is recorded for each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PIL.Image import Image

from uvestudy.describing.entries import MAX_TEXT
from uvestudy.engines.anchored import Anchored
from uvestudy.engines.base import Engine, GenerativeEngine, Reprompted
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.text import plain_name, storable
from uvestudy.pcot.assessment import Assessment, Part
from uvestudy.pcot.queries import (
    ANCHORED_WORDING,
    QUERIES,
    Query,
    language_instruction,
    own_query,
    participants_query,
)
from uvestudy.store.database import Store
from uvestudy.store.models import Setup
from uvestudy.study.answers import answers_of
from uvestudy.study.studies import Study
from uvestudy.study.tasks.cues import CueResponse

PROMPTS = {
    "staged": "The paper's four stages",
    "free-form": "Free-form, the paper's baseline",
    "participants": "The participants' own instruction",
    "custom": "Your own words",
}


@dataclass(frozen=True)
class Prompt:
    """One of PROMPTS. The staged one has no `query`, since an adapter is asked as it was trained.

    With `scores_from`, the staged prompt gives the model that engine's scores and cues.
    """

    name: str = "staged"
    query: Query | None = None
    scores_from: Engine | None = None


STAGED = Prompt()


def prompt_for(study: Study, name: str = "staged", wording: str = "") -> Prompt:
    """The prompt of that name. `wording` is the text of a custom one."""
    if name == "staged":
        return STAGED
    if name == "free-form":
        return Prompt(name, QUERIES["free-form"])
    if name == "participants":
        return Prompt(name, participants_query(study.words["cues.instructions"], study.words["cues.question"]))
    if name != "custom":
        raise Refusal(f"There is no prompt called “{name}”. Choose from: {', '.join(PROMPTS)}.")
    if not 0 < len(wording.strip()) <= MAX_TEXT:
        raise Refusal(f"Write the prompt, in at most {MAX_TEXT:,} characters.")
    return Prompt(name, own_query(storable("\n".join(wording.strip().splitlines()))))


class _Phrases(Engine):
    """The lite engine, answering as a participant does: its affinity text is a list of a few short phrases."""

    def __init__(self, lite: Any, like: Sequence[str]) -> None:
        self.name, self.standing, self.training_hashes = lite.name, lite.standing, lite.training_hashes
        self.version, self._lite, self._like = lite.version, lite, like

    def assess_many(self, images: Iterable[Image]) -> Iterator[Assessment | Refusal]:
        for image in images:
            (result,) = self._lite.assess_many([image])
            if isinstance(result, Assessment):
                text = "\n".join(f"- {phrase}" for phrase in self._lite.cue_phrases(image, self._like))
                result = replace(result, affinity=replace(result.affinity or Part(""), text=text))
            yield result


@dataclass(frozen=True)
class Asking:
    """An engine as a study asks it. `name` is the model's in the results, and `setup` what is known beforehand."""

    engine: Engine
    name: str
    standing: str
    setup: Setup

    def setup_now(self, has_answered: bool) -> Setup:
        decoding = getattr(self.engine.plain, "decoding", "")
        # A remote server says only with its first answer whether it decodes greedily.
        is_known = has_answered or decoding != "free"
        return replace(self.setup, decoding=decoding if is_known else "", version=self.engine.version)


def asking_of(store: Store, study: Study, engine: Engine, name: str | None, prompt: Prompt, spec: str = "") -> Asking:
    """One model asked in two ways is two entries in the results."""
    setup, language = Setup(engine=engine.plain.name, spec=spec), study.words["language"]
    if hasattr(engine, "cue_phrases") and prompt.name in ("staged", "participants"):
        setup = replace(setup, prompt_name="participants")
        return Asking(
            _Phrases(engine, _peoples_cues(store, study)), plain_name(name or engine.name), engine.standing, setup
        )
    if prompt.scores_from:
        if prompt.query:
            raise Refusal(Remedy(Option("scores-from"), " goes with the four stages alone. Leave out one of them."))
        ending = language_instruction(language, headed=True)
        engine = Anchored(engine, prompt.scores_from, ending)
        setup = replace(setup, prompt_name="anchored", prompt=f"{ANCHORED_WORDING}\n\n{ending}".strip())
        return Asking(engine, plain_name(name or engine.name), engine.standing, replace(setup, language=language))
    standing = engine.standing
    if prompt.query:
        if not isinstance(engine, GenerativeEngine):
            raise Refusal(f"{engine.name} takes no prompt. Choose a vision-language model for the {prompt.name} one.")
        name = name or f"{engine.name} ({prompt.name})"
        standing += f" Here it was given the {prompt.name} prompt, not the usual one."
    # An adapter knows only the prompt that it was trained with, and a fit holds only for the usual one.
    if isinstance(engine, GenerativeEngine) and (prompt.query or not engine.is_tuned):
        query = prompt.query or engine.query
        asked = query.ending_with(language_instruction(language, headed=query.scored))
        if asked != engine.query:
            engine = Reprompted(engine, asked, keep_decoding=query == engine.query)
        setup = replace(setup, language=language)
    if isinstance(engine.plain, GenerativeEngine):
        setup = replace(setup, prompt_name=prompt.name, prompt=engine.plain.query.prompt)
    return Asking(engine, plain_name(name or engine.name), standing, setup)


def _peoples_cues(store: Store, study: Study) -> list[str]:
    """The different cues that participants have given so far."""
    return sorted({cue for answer in answers_of(store, study, "cues") for cue in answer.parsed(CueResponse).cues})


def text_and_scores(assessment: Assessment, asking: Asking) -> tuple[str, dict[str, float]]:
    scores = {key: part.score for key, part in assessment.parts.items() if part.score is not None}
    text = storable(assessment.affinity.text if assessment.affinity else "")
    if text and asking.setup.prompt_name == "participants":
        # A participant's boxes are separate texts, and so are the items of a list when texts are cut.
        text = re.sub(r"^(?:- |\d[.)] )?", "- ", text, flags=re.MULTILINE)
    return text, scores
