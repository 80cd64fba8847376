"""Models that read the pool's texts: for a first look before anyone has coded, and for assisted coding's suggestions.

The codes of a first look are stored apart, are called model-coded wherever they appear, and never reach a coder.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any, Protocol

from uvestudy.codebook.entries import POLARITIES, Code, Codebook
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.versions import pinned_codebook
from uvestudy.engines.base import GenerativeEngine
from uvestudy.engines.calls import concurrently
from uvestudy.engines.loading import EngineFor
from uvestudy.engines.specs import parse_spec
from uvestudy.errors import Refusal
from uvestudy.files.text import counted
from uvestudy.jobs import SILENT, Reporter
from uvestudy.pcot.markup import without_thinking
from uvestudy.settings import Settings
from uvestudy.store import coding as rows
from uvestudy.store import events
from uvestudy.store.coding import AutomaticCodes, PoolText, SuggestionInput
from uvestudy.store.database import Store, open_store
from uvestudy.study.studies import Study, get_study

if TYPE_CHECKING:
    from uvestudy.coding.embeddings import EmbeddingCoder

EMBEDDINGS = "embeddings"
FIRST_LOOK_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SUGGESTING_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CODED_AUTOMATICALLY, PREPARED = "coded automatically", "suggestions prepared"
# The codebook is most of each prompt, so it is sent once for several texts.
_TEXTS_A_PROMPT = 15
_TEXTS_A_LOCAL_BATCH = 1000


class AutomaticCoder(Protocol):
    name: str

    def code(self, texts: Sequence[str], codebook: Codebook) -> Iterator[frozenset[Code] | None]:
        """Each text's codes, in order, or None where the model gave no usable answer."""


@dataclass(frozen=True)
class AutomaticRun:
    coder: str
    coded: int
    kept: int
    failed: int

    def __str__(self) -> str:
        return self.in_words("model-coded")

    def in_words(self, verb: str) -> str:
        done = f"{counted(self.coded, 'text')} {verb} by {self.coder}; {self.kept:,} had been already."
        return f"{done} {self.failed:,} got no usable answer; run it again to retry them." if self.failed else done


class PromptedCoder:
    """Asks a remote language model, in one call for all the texts that it is given."""

    def __init__(self, engine: GenerativeEngine) -> None:
        self.engine = engine
        self.name = engine.name

    def code(self, texts: Sequence[str], codebook: Codebook) -> Iterator[frozenset[Code] | None]:
        by_number = _object_in(self.engine.generate([], _prompt(texts, codebook)))
        return (_codes(by_number.get(str(number + 1)), codebook) for number in range(len(texts)))


def is_local(spec: str) -> bool:
    return spec.partition(":")[0] == EMBEDDINGS


@contextmanager
def coder_for(spec: str, engine_for: EngineFor | None, encoder: str) -> Iterator["EmbeddingCoder | PromptedCoder"]:
    """`spec` is "embeddings" for `encoder`, "embeddings:MODEL" for another sentence encoder, or a remote model's."""
    if is_local(spec):
        from uvestudy.coding.embeddings import EmbeddingCoder

        yield EmbeddingCoder(spec.partition(":")[2] or encoder)
        return
    if engine_for is None or not parse_spec(spec).is_remote:
        raise Refusal(f"“{spec}” cannot code texts. Choose embeddings, embeddings:MODEL, openai:MODEL or remote:NAME.")
    with engine_for(spec) as engine:
        assert isinstance(engine, GenerativeEngine)
        yield PromptedCoder(engine)


def code_automatically(
    store: Store, study: Study, coder: AutomaticCoder, by: str = "", report: Reporter = SILENT
) -> AutomaticRun:
    """Code the texts that this coder has not coded under the newest codebook. A run that was cut off goes on."""
    texts, codebook = _texts_and_codebook(store, study)
    with store.read() as db:
        earlier = rows.automatic(db, study.id)
    kept = {one.text_id for one in earlier if (one.coder, one.version) == (coder.name, codebook.version)}
    is_recorded = False

    def save(batch: Sequence[PoolText]) -> int:
        nonlocal is_recorded
        usable = [
            AutomaticCodes(key, coder.name, codes, codebook.version) for key, codes in _coded(coder, batch, codebook)
        ]
        with store.write() as db:
            rows.put_automatic(db, usable)
            # With the first codes, since from then on the report can show scores by name.
            if usable and not is_recorded:
                events.record(db, CODED_AUTOMATICALLY, study_id=study.id, actor=by, coder=coder.name)
                is_recorded = True
        return len(usable)

    return _run(coder, texts, kept, save, report)


def prepare_suggestions(
    store: Store, study: Study, maker: "EmbeddingCoder | PromptedCoder", by: str = "", report: Reporter = SILENT
) -> AutomaticRun:
    """Store an encoder's embedding, or a connected model's codes, for each text that lacks them from this maker."""
    texts, codebook = _texts_and_codebook(store, study)
    with store.write() as db:
        kept = rows.prepared_texts(db, study.id, maker.name)
        if any(text.id not in kept for text in texts):
            is_encoder = not isinstance(maker, PromptedCoder)
            events.record(db, PREPARED, study_id=study.id, actor=by, maker=maker.name, is_encoder=is_encoder)

    def save(batch: Sequence[PoolText]) -> int:
        if isinstance(maker, PromptedCoder):
            made = [
                SuggestionInput(key, maker.name, None, codes, codebook.version)
                for key, codes in _coded(maker, batch, codebook)
            ]
        else:
            vectors = zip(batch, maker.vectors([text.text for text in batch]), strict=True)
            made = [SuggestionInput(text.id, maker.name, vector, None, codebook.version) for text, vector in vectors]
        with store.write() as db:
            rows.put_suggestion_inputs(db, made)
        return len(made)

    return _run(maker, texts, kept, save, report)


def first_look_job(
    settings: Settings, study: str, spec: str, by: str, engine_for: EngineFor | None, report: Reporter = SILENT
) -> str:
    report.progress("Loading the coder…")
    with closing(open_store(settings)) as store, coder_for(spec, engine_for, FIRST_LOOK_ENCODER) as coder:
        done = code_automatically(store, get_study(store, study), coder, by, report)
    return f"{done} The Results page shows their scores, labelled model-coded."


def suggestions_job(
    settings: Settings, study: str, spec: str, by: str, engine_for: EngineFor | None, report: Reporter = SILENT
) -> str:
    report.progress("Loading the model…")
    with closing(open_store(settings)) as store, coder_for(spec, engine_for, SUGGESTING_ENCODER) as maker:
        return prepare_suggestions(store, get_study(store, study), maker, by, report).in_words("read for suggestions")


def _texts_and_codebook(store: Store, study: Study) -> tuple[list[PoolText], Codebook]:
    if not (texts := read_ledger(store, study).texts):
        raise Refusal(f"{study.name} has no texts yet. Collect descriptions, or add a model's, first.")
    with store.write() as db:
        return texts, pinned_codebook(db, study)


def _coded(coder: AutomaticCoder, texts: Sequence[PoolText], codebook: Codebook) -> list[tuple[int, tuple[Code, ...]]]:
    """The id and the codes of each text that got a usable answer."""
    answers = zip(texts, coder.code([text.text for text in texts], codebook), strict=True)
    return [(text.id, tuple(sorted(codes))) for text, codes in answers if codes is not None]


def _run(
    coder: AutomaticCoder,
    texts: Sequence[PoolText],
    kept: set[int],
    save: Callable[[Sequence[PoolText]], int],
    report: Reporter,
) -> AutomaticRun:
    """Call `save` on each batch of the texts that are not `kept`. It gives how many of them it stored."""
    size, at_once = _TEXTS_A_LOCAL_BATCH, 1
    if isinstance(coder, PromptedCoder):
        size, at_once = _TEXTS_A_PROMPT, coder.engine.concurrency
    wanted = [text for text in texts if text.id not in kept]
    batches, saved = [wanted[start : start + size] for start in range(0, len(wanted), size)], 0
    with closing(concurrently(save, batches, at_once, report.stopping)) as counts:
        for count in counts:
            saved += count
            report.progress("Reading the texts", len(texts) - len(wanted) + saved, len(texts))
    return AutomaticRun(coder.name, saved, len(texts) - len(wanted), len(wanted) - saved)


def _prompt(texts: Sequence[str], codebook: Codebook) -> str:
    return Template(Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")).substitute(
        codebook="\n".join(f"{e.id} ({codebook.title(e.id)}): {e.definition}" for e in codebook.deviations.values()),
        texts=json.dumps(dict(enumerate(texts, 1)), ensure_ascii=False, indent=0),
        example=next(iter(codebook.deviations)),
    )


def _object_in(answer: str) -> dict[str, Any]:
    """The JSON object in an answer, past any reasoning or code fence."""
    answer = without_thinking(answer)
    try:
        return json.loads(answer[answer.index("{") : answer.rindex("}") + 1])
    except ValueError:
        return {}


def _codes(given: Any, codebook: Codebook) -> frozenset[Code] | None:
    """An answer with an invented id is a failure, not a text with fewer cues."""
    if not isinstance(given, list):
        return None
    codes = set()
    for pair in given:
        match pair:
            case [str(deviation), str(polarity)] if deviation in codebook.deviations and polarity in POLARITIES:
                codes.add(Code(deviation, polarity))
            case _:
                return None
    return frozenset(codes)
