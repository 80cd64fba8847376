"""The coding as tidy tables, for scores, reports and exports. A row of empty fields is a text with no cue.

Tables that are made from one `ledger` describe the same moment, even while coders work.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict

import pandas as pd

from uvestudy.codebook.entries import Code, Codebook, Quadruple
from uvestudy.coding.blindness import scored_guesses
from uvestudy.coding.ledger import Ledger, is_as_suggested
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.rounds import round_ledger
from uvestudy.coding.versions import current_codebook
from uvestudy.errors import Refusal
from uvestudy.stats.conventions import HUMAN
from uvestudy.stats.cues import FAILED, NOT_CODED
from uvestudy.store import coding as rows
from uvestudy.store.coding import PLANTED, WITHHELD, PoolText
from uvestudy.store.database import Store
from uvestudy.store.models import Model, ModelText
from uvestudy.study.descriptions import model_texts
from uvestudy.study.studies import Study

QUADRUPLE_FIELDS = list(Quadruple._fields)
_CODE_COLUMNS = ["text_id", "text", "coder", "verdict", *QUADRUPLE_FIELDS, "note", "aid"]
_NO_CUE = Quadruple("", "", "", "")


def first_codes(store: Store, study: Study, *, ledger: Ledger | None = None) -> pd.DataFrame:
    """Each coder's frozen codes, in the codebook of their freeze, so that later edits do not move the agreement.

    A coder who found a text unclear abstained: their row has that `verdict`, and is missing rather than "no cue".
    """
    ledger = ledger or read_ledger(store, study)
    frozen = {text: text.frozen_version for text in ledger.all_texts.values() if text.frozen_version}
    codebooks = {version: current_codebook(store, study, version) for version in set(frozen.values())}
    lines = [line for text, version in frozen.items() for line in _code_lines(ledger, text, codebooks[version])]
    return pd.DataFrame(lines, columns=_CODE_COLUMNS)


def agreement_codes(store: Store, study: Study, *, ledger: Ledger | None = None) -> pd.DataFrame:
    """The first codes that give the agreement: those made unaided, less abstentions and texts of calibration rounds."""
    ledger = ledger or read_ledger(store, study)
    codes = first_codes(store, study, ledger=ledger)
    discussed = [text.token for text in ledger.all_texts.values() if text.id in ledger.calibrated]
    return codes[(codes.verdict != "unclear") & codes.aid.isin(["", WITHHELD]) & ~codes.text_id.isin(discussed)]


def calibration_codes(store: Store, study: Study, *, ledger: Ledger | None = None) -> pd.DataFrame:
    """As `first_codes`, for each closed calibration round, whose number is in `round`."""
    ledger = ledger or read_ledger(store, study)
    with store.read() as db:
        closed = {one.number: round_ledger(db, ledger, one) for one in ledger.rounds if one.closed_at is not None}
    lines = [
        (number, *line)
        for number, of_round in closed.items()
        for text in of_round.texts
        for line in _code_lines(of_round, text, of_round.codebook)
    ]
    return pd.DataFrame(lines, columns=["round", *_CODE_COLUMNS])


def consensus_cues(store: Store, study: Study, *, ledger: Ledger | None = None) -> pd.DataFrame:
    """The table that `stats cues` scores. After an early unblinding it lacks the cases that are still open.

    `left_out` says why a model is not scored on an image, and is otherwise empty.
    """
    ledger = ledger or read_ledger(store, study)
    _require_unblind(ledger)

    def codes_of(text: PoolText, stimulus_id: int) -> frozenset[Code] | None:
        consensus = ledger.consensus(text, stimulus_id)
        return consensus.codes if consensus else None

    return _cues(store, ledger, codes_of)


def automatic_cues(store: Store, study: Study, *, ledger: Ledger | None = None) -> pd.DataFrame:
    """As `consensus_cues`, but model-coded, and to be labelled so. It is empty until the automatic coder has run."""
    ledger = ledger or read_ledger(store, study)
    automatic = _automatic(store, ledger)
    return _cues(store, ledger, lambda text, _: automatic.get(text.id))


def cues_if_suggested(store: Store, study: Study, *, ledger: Ledger | None = None) -> pd.DataFrame:
    """As `consensus_cues`, but each text that was coded with its suggestion withheld has that suggestion's codes."""
    ledger = ledger or read_ledger(store, study)
    _require_unblind(ledger)

    def codes_of(text: PoolText, stimulus_id: int) -> frozenset[Code] | None:
        consensus = ledger.consensus(text, stimulus_id)
        for first in ledger.first_codes(text).values():
            if consensus and first.aid == WITHHELD:
                suggested = ledger.codebook.carry_over(first.suggested or (), first.version)
                return consensus.codes if suggested is None else suggested
        return consensus.codes if consensus else None

    return _cues(store, ledger, codes_of)


def suggestions(store: Store, study: Study, *, ledger: Ledger | None = None) -> pd.DataFrame:
    """A row for each suggestion on a frozen text, and each source that wrote the text. `source` is empty while blind.

    `as_suggested` is whether the coder's codes were those suggested or, for a planted one, whether they took it.
    """
    ledger = ledger or read_ledger(store, study)
    names = {None: HUMAN} | {model.id: model.name for model in ledger.models}
    lines = []
    for text in ledger.texts:
        if text.frozen_version is None:
            continue
        first = ledger.first_codes(text).values()
        made = [(one.coder_id, one.aid, is_as_suggested(one)) for one in first if one.aid not in (None, PLANTED)]
        if (plant := ledger.caught_plant(text)) and plant[0] in ledger.coder_ids:
            made.append((plant[0], PLANTED, not plant[1]))
        sources = [""] if ledger.blind else sorted({names[piece.model_id] for piece in ledger.pieces_of[text.id]})
        lines += [(text.token, ledger.names[coder], source, *how) for coder, *how in made for source in sources]
    return pd.DataFrame(lines, columns=["text_id", "coder", "source", "aid", "as_suggested"])


def settlements(store: Store, study: Study, *, ledger: Ledger | None = None) -> pd.DataFrame:
    """How each frozen case came by its consensus: `how` is "unanimous", "one coder", "settled" or "open"."""
    ledger = ledger or read_ledger(store, study)
    lines = []
    for text, stimulus in ledger.cases:
        if text.frozen_version is None:
            continue
        consensus = ledger.consensus(text, stimulus.id)
        if consensus is None:
            outcome = ("open", "", "")
        elif settlement := consensus.settlement:
            outcome = ("settled", ledger.names[settlement.coder_id], settlement.note)
        else:
            outcome = ("unanimous" if len(ledger.first_codes(text)) > 1 else "one coder", "", "")
        lines.append((text.token, text.text, stimulus.name, *outcome))
    return pd.DataFrame(lines, columns=["text_id", "text", "image", "how", "settled_by", "reason"])


def guesses(store: Store, study: Study, *, ledger: Ledger | None = None, by_model: bool = False) -> pd.DataFrame:
    """Each guess beside the truth. The truth is a source, so there are no rows while the coding is blind.

    `by_model` adds the column `model`, and a text that several models wrote then has a row for each.
    """
    ledger = ledger or read_ledger(store, study)
    with store.read() as db:
        scored = [] if ledger.blind else scored_guesses(db, ledger)
    columns = ["coder", "text_id", "guess", "truth"]
    if not by_model:
        return pd.DataFrame(map(asdict, scored), columns=columns)
    lines = [asdict(guess) | {"model": model} for guess in scored for model in guess.models or [""]]
    return pd.DataFrame(lines, columns=[*columns, "model"])


def has_failed(model: Model, answer: ModelText | None) -> bool:
    """An imported table that has no row for an image is silent on it. An engine without one was never asked."""
    return answer.error is not None if answer else model.origin == "engine"


def _code_lines(ledger: Ledger, text: PoolText, codebook: Codebook) -> Iterator[tuple[str, ...]]:
    for decision in ledger.first_codes(text).values():
        if (codes := codebook.carry_over(decision.codes, decision.version)) is not None:
            about = (text.token, text.text, ledger.names[decision.coder_id], decision.verdict)
            yield from (
                (*about, *quadruple, decision.note, decision.aid or "") for quadruple in _labels(codebook, codes)
            )


def _require_unblind(ledger: Ledger) -> None:
    if ledger.blind:
        raise Refusal(
            f"Results by source are hidden until the coding of {ledger.study.name} is reconciled; it is at the stage "
            f"“{ledger.stage}”. Finish it, or unblind on the Coding page or with `uvestudy coding unblind`, which the "
            "report will record."
        )


def _automatic(store: Store, ledger: Ledger) -> dict[int, frozenset[Code]]:
    with store.read() as db:
        carried = {
            r.text_id: ledger.codebook.carry_over(r.codes, r.version) for r in rows.automatic(db, ledger.study.id)
        }
    return {text_id: codes for text_id, codes in carried.items() if codes is not None}


def _cues(store: Store, ledger: Ledger, codes_of: Callable[[PoolText, int], frozenset[Code] | None]) -> pd.DataFrame:
    sources = {None: HUMAN} | {model.id: model.name for model in ledger.models}
    lines, uncoded = [], set()
    for piece in ledger.pieces:
        text, image, source = (
            ledger.all_texts[piece.text_id],
            ledger.stimuli[piece.stimulus_id],
            sources[piece.model_id],
        )
        if (codes := codes_of(text, piece.stimulus_id)) is None:
            uncoded.add((image.name, source))
        else:
            who = (image.name, source, str(piece.participant_id or ""))
            lines += [(*who, text.token, text.text, *quadruple) for quadruple in _labels(ledger.codebook, codes)]
    spoke, left_out = {line[:2] for line in lines}, {}
    written = {(text.stimulus_id, text.model): text for text in model_texts(store, ledger.study)}
    for image in ledger.stimuli.values() if lines else ():
        for model in ledger.models:
            key, failed = (image.name, model.name), has_failed(model, written.get((image.id, model.name)))
            left_out[key] = FAILED if failed else NOT_CODED if key in uncoded and key not in spoke else ""
            if key not in spoke:
                lines.append((*key, "", "", "", *_NO_CUE))
    columns = ["image", "source", "participant", "text_id", "text", *QUADRUPLE_FIELDS, "left_out"]
    return pd.DataFrame([(*line, left_out.get(line[:2], "")) for line in lines], columns=columns)


def _labels(codebook: Codebook, codes: Iterable[Code]) -> list[Quadruple]:
    return sorted(map(codebook.quadruple, codes)) or [_NO_CUE]
