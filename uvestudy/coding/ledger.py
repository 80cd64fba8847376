"""The state of a study's coding at one moment, and the rules that follow from it. `reading` gives the current one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

from uvestudy.codebook.entries import Code, Codebook
from uvestudy.coding.pool import lot
from uvestudy.stats.text_form import FormCheck, form_check, sample_of_texts
from uvestudy.store.calibration import Round
from uvestudy.store.coding import PLANTED, WITHHELD, CodingPlan, Decision, Piece, PoolText
from uvestudy.store.events import Event
from uvestudy.store.models import Model
from uvestudy.store.stimuli import Stimulus
from uvestudy.study.studies import Study

NOT_OPEN, FIRST_PASS, RECONCILIATION, DONE = "not open", "first pass", "reconciliation", "done"
CALIBRATION = "calibration"
FROZEN, UNBLINDED = "first pass frozen", "unblinded"

# A Ledger's cached properties, by what they are computed from. A later ledger takes over those that still hold.
_OF_THE_PLAN = ("_dealing", "_orders")
_OF_THE_POOL = ("texts", "pieces_of", "cases", "form")
_OF_THE_DECISIONS = ("_histories", "settled_up_to")


@dataclass(frozen=True)
class Consensus:
    """The codes that hold for a text and an image. Without a `settlement`, the first codes were accepted."""

    codes: frozenset[Code]
    settlement: Decision | None


@dataclass(frozen=True, eq=False)
class Ledger:
    """`pieces` are those that count now; `all_texts` also has the texts of excluded participants.

    `models` are those whose texts are in the pool. `done_at` is when the coding was first done, and stays if late texts
    open the coding again. `mark` changes whenever anything but the decisions does. `changed_since` has, for some recent
    marks, the ids of the texts that have since entered or left the pool, or gained or lost a case.
    """

    study: Study
    plan: CodingPlan | None
    codebook: Codebook
    names: dict[int, str]
    stimuli: dict[int, Stimulus]
    models: list[Model]
    all_texts: dict[int, PoolText]
    pieces: list[Piece]
    decisions: list[Decision]
    unblinding: Event | None
    rounds: Sequence[Round] = ()
    done_at: float | None = None
    mark: str = ""
    changed_since: Mapping[str, frozenset[int]] = field(default_factory=dict)

    @property
    def coder_ids(self) -> list[int]:
        return self.plan.coder_ids if self.plan else []

    @cached_property
    def pieces_of(self) -> dict[int, list[Piece]]:
        """By the id of their text."""
        return _by_text(self.pieces)

    @cached_property
    def texts(self) -> list[PoolText]:
        """The texts that count, in the order of their tokens."""
        return [text for text in self.all_texts.values() if text.id in self.pieces_of]

    def images_of(self, text: PoolText) -> list[Stimulus]:
        return [self.stimuli[key] for key in sorted({piece.stimulus_id for piece in self.pieces_of.get(text.id, ())})]

    @cached_property
    def cases(self) -> list[tuple[PoolText, Stimulus]]:
        """Each text with each image that it was said of. A consensus belongs to such a pair."""
        return [(text, stimulus) for text in self.texts for stimulus in self.images_of(text)]

    @property
    def stage(self) -> str:
        if self.plan is None:
            return NOT_OPEN
        if self.is_calibrating:
            return CALIBRATION
        if self.tally["unfrozen"] or not self.tally["texts"]:
            return FIRST_PASS
        return RECONCILIATION if self.unsettled else DONE

    @property
    def is_calibrating(self) -> bool:
        return bool(self.rounds) and self.rounds[-1].ended_version is None

    @property
    def unsettled(self) -> int:
        return self.tally["unsettled"]

    @cached_property
    def calibrated(self) -> set[int]:
        """The ids of the texts that were drawn for a calibration round."""
        return {text_id for one in self.rounds for text_id in one.text_ids}

    @property
    def blind(self) -> bool:
        return self.unblinding is None and self.stage != DONE

    @cached_property
    def form(self) -> dict[str, FormCheck]:
        """How well form alone tells each model's texts from people's, for the models that have enough texts."""
        written: dict[int | None, set[str]] = defaultdict(set)
        for piece in self.pieces:
            written[piece.model_id].add(self.all_texts[piece.text_id].text)
        # People's texts are sampled once for all the models. A text that both wrote is on neither side.
        people, checks = set(sample_of_texts(written[None])), {}
        for model in self.models:
            checks[model.name] = form_check(people - written[model.id], written[model.id] - written[None])
        return {name: check for name, check in checks.items() if check}

    def history_of(self, text: PoolText, stimulus_id: int | None = None) -> Sequence[Decision]:
        """A text's first codes or, with an image, its settlements. Oldest first, with those that were changed."""
        return self._histories.get((text.id, stimulus_id), ())

    def first_codes(self, text: PoolText) -> dict[int, Decision]:
        """Each coder's newest first decision on a text."""
        newest = {decision.coder_id: decision for decision in self.history_of(text)}
        return {
            coder: newest[coder] for coder in self.coder_ids if coder in newest and newest[coder].verdict != "undone"
        }

    def codes_now(self, decision: Decision) -> frozenset[Code] | None:
        """A decision's codes in the newest codebook, or None if a split has reopened it."""
        return self.codebook.carry_over(decision.codes, decision.version)

    def has_coded(self, coder_id: int, text: PoolText) -> bool:
        decision = self.first_codes(text).get(coder_id)
        return decision is not None and (text.frozen_version is not None or self.codes_now(decision) is not None)

    def is_shared(self, text: PoolText) -> bool:
        """Whether the text is within the overlap, which everyone codes unaided."""
        return self._dealt(text) is None

    def coders_of(self, text: PoolText) -> Collection[int]:
        """Whose text it is. A frozen text stays a coder's only if they coded it."""
        if text.frozen_version is not None or self.plan is None:
            return self.first_codes(text)
        return _keepers(self.plan, self._dealt(text), self.first_codes(text))

    def place_of(self, text: PoolText, coder_id: int, purpose: str = "order") -> float:
        """A text's key in a coder's own random order. Each `purpose` has an order of its own."""
        return lot(self.study, purpose, coder_id, text.text)

    def in_order_of(self, coder_id: int, purpose: str = "order") -> Iterator[PoolText]:
        """All the texts that count, in that coder's order."""
        newest, order = self._orders.get((coder_id, purpose), (0, []))
        if len(order) < len(self.all_texts):
            added = (text for key, text in self.all_texts.items() if key > newest)
            order = sorted([*order, *((self.place_of(text, coder_id, purpose), text.id) for text in added)])
            self._orders[coder_id, purpose] = max(self.all_texts), order
        return (self.all_texts[key] for _, key in order if key in self.pieces_of)

    def share_of(self, coder_id: int, purpose: str = "order") -> Iterator[PoolText]:
        """A coder's texts, in their order."""
        return (text for text in self.in_order_of(coder_id, purpose) if self.is_for(coder_id, text))

    def is_for(self, coder_id: int, text: PoolText) -> bool:
        return text.id in self.pieces_of and coder_id in self.coders_of(text)

    def agreed(self, text: PoolText) -> frozenset[Code] | None:
        """The codes of a text on which no coder differs or is unsure."""
        given = {None if d.verdict == "unclear" else self.codes_now(d) for d in self.first_codes(text).values()}
        return given.pop() if len(given) == 1 else None

    def settlement(self, text: PoolText, stimulus_id: int) -> Decision | None:
        history = self.history_of(text, stimulus_id)
        return history[-1] if history and history[-1].verdict != "undone" else None

    def consensus(self, text: PoolText, stimulus_id: int) -> Consensus | None:
        """None while the case is open. First codes can still change, so they are no consensus until they are frozen."""
        if text.frozen_version is None:
            return None
        settlement = self.settlement(text, stimulus_id)
        codes = self.codes_now(settlement) if settlement else self.agreed(text)
        return None if codes is None else Consensus(codes, settlement)

    def caught_plant(self, text: PoolText) -> tuple[int, bool] | None:
        """The coder who was shown a wrong suggestion for the text, and whether they rejected it.

        None if there was no plant, or if the codes given later show that it was right after all.
        """
        history = self.history_of(text)
        plant = next((decision for decision in reversed(history) if decision.aid == PLANTED), None)
        if plant is None or takes_any(history[-1].codes, plant.suggested or ()):
            return None
        return plant.coder_id, plant.verdict != "undone"

    @cached_property
    def tally(self) -> Counter[Any]:
        """The counts that pages show, summed over `_counted`."""
        return Counter(key for text in self.all_texts.values() for key in self._counted(text))

    def _counted(self, text: PoolText) -> Iterator[Any]:
        """What one text adds to the tally. A pair of a word and a coder's id is a count for that coder."""
        history = self.history_of(text)
        yield from {("author", decision.coder_id) for decision in history}
        yield from {("assisted", decision.coder_id) for decision in history if decision.aid}
        if text.id not in self.pieces_of:
            return
        yield "texts"
        if text.frozen_version is None:
            yield "unfrozen"
        first = self.first_codes(text)
        if not history and text.id not in self.calibrated:
            yield "fresh"
        if len(first) > 1:
            yield "shared"
        for coder in self.coders_of(text):
            kind = "unaided" if self.is_shared(text) else "alone"
            yield "share", coder
            if not self.has_coded(coder, text):
                yield f"left {kind}", coder
                continue
            yield "coded", coder
            decision = first[coder]
            if decision.verdict == "unclear":
                yield "unclear", coder
            if decision.aid not in (None, WITHHELD, PLANTED):
                yield "suggested", coder
                if is_as_suggested(decision):
                    yield "confirmed", coder
        if plant := self.caught_plant(text):
            yield "caught" if plant[1] else "missed", plant[0]
        for stimulus in self.images_of(text):
            consensus = self.consensus(text, stimulus.id)
            yield "unsettled" if consensus is None else "settled" if consensus.settlement else "accepted"

    @cached_property
    def settled_up_to(self) -> int:
        """The number of decisions up to and including the newest settlement."""
        return _last_settlement(self.decisions)

    def with_decisions(self, new: Sequence[Decision]) -> "Ledger":
        """This ledger with further decisions."""
        later = self._successor(_OF_THE_POOL, decisions=[*self.decisions, *new])
        last = _last_settlement(new)
        vars(later)["settled_up_to"] = len(self.decisions) + last if last else self.settled_up_to
        vars(later)["_histories"] = _with_decisions(self._histories.copy(), new)
        return self._recounted(later, {decision.text_id for decision in new})

    def with_pieces(self, pieces: list[Piece], new_texts: Sequence[PoolText], changed: Collection[int]) -> "Ledger":
        """This ledger with other pieces. `changed` has the ids of the texts that have gained or lost one."""
        texts = sorted([*self.all_texts.values(), *new_texts], key=attrgetter("token")) if new_texts else []
        all_texts = {text.id: text for text in texts} or self.all_texts
        later = self._successor(_OF_THE_DECISIONS, pieces=pieces, all_texts=all_texts)
        vars(later)["pieces_of"] = pieces_of = self.pieces_of.copy()
        for text_id in changed:
            pieces_of.pop(text_id, None)
        pieces_of |= _by_text(piece for piece in pieces if piece.text_id in changed)
        return self._recounted(later, changed)

    def with_surroundings(self, **changes: Any) -> "Ledger":
        """This ledger with other values for fields that move no code and deal no text, such as `names` and `rounds`."""
        later = self._successor((*_OF_THE_POOL, *_OF_THE_DECISIONS), **changes)
        return self._recounted(later, self.calibrated ^ later.calibrated)

    def _successor(self, still_valid: Sequence[str], **changes: Any) -> "Ledger":
        later, cached = replace(self, **changes), vars(self).copy()
        vars(later).update({name: cached[name] for name in (*_OF_THE_PLAN, *still_valid) if name in cached})
        return later

    def _recounted(self, later: "Ledger", text_ids: Iterable[int]) -> "Ledger":
        """Give `later` this ledger's tally, with those texts alone counted again."""
        vars(later)["tally"] = tally = self.tally.copy()
        for text_id in text_ids:
            if text_id in self.all_texts:
                tally.subtract(self._counted(self.all_texts[text_id]))
            if text_id in later.all_texts:
                tally.update(later._counted(later.all_texts[text_id]))
        return later

    def _dealt(self, text: PoolText) -> int | None:
        if text.id not in self._dealing:
            self._dealing[text.id] = _dealt(self.study, self.plan, text) if self.plan else None
        return self._dealing[text.id]

    @cached_property
    def _histories(self) -> dict[tuple[int, int | None], tuple[Decision, ...]]:
        return _with_decisions({}, self.decisions)

    @cached_property
    def _dealing(self) -> dict[int, int | None]:
        return {}

    @cached_property
    def _orders(self) -> dict[tuple[int, str], tuple[int, list[tuple[float, int]]]]:
        """For a coder and a purpose: the id of the newest text that is in the order, and each text's key and id."""
        return {}


def is_as_suggested(decision: Decision) -> bool:
    return decision.verdict in ("cues", "none") and decision.codes == decision.suggested


def takes_any(codes: Collection[Code], suggested: Collection[Code]) -> bool:
    """Whether the codes keep any of the suggested deviations, under whichever polarity."""
    return bool({code.deviation for code in codes} & {code.deviation for code in suggested})


def dealt_to(study: Study, plan: CodingPlan, text: PoolText, coded_by: Collection[int]) -> Collection[int]:
    """Everyone codes a text within the overlap. Any other goes to one coder, who keeps it once it is coded."""
    return _keepers(plan, _dealt(study, plan, text), coded_by)


def in_overlap(study: Study, plan: CodingPlan, text: PoolText) -> bool:
    return plan.overlap == 1 or lot(study, "overlap", text.text) < plan.overlap


def _dealt(study: Study, plan: CodingPlan, text: PoolText) -> int | None:
    """The one coder that a text is dealt to, or None for all of them."""
    if in_overlap(study, plan, text):
        return None
    return min(plan.coder_ids, key=lambda coder: lot(study, "deal", coder, text.text))


def _keepers(plan: CodingPlan, dealt: int | None, coded_by: Collection[int]) -> Collection[int]:
    return plan.coder_ids if dealt is None else coded_by or [dealt]


def _by_text(pieces: Iterable[Piece]) -> dict[int, list[Piece]]:
    by_text = defaultdict(list)
    for piece in pieces:
        by_text[piece.text_id].append(piece)
    return dict(by_text)


def _with_decisions(histories: dict[Any, tuple[Decision, ...]], new: Sequence[Decision]) -> dict[Any, Any]:
    for decision in new:
        key = decision.text_id, decision.stimulus_id
        histories[key] = (*histories.get(key, ()), decision)
    return histories


def _last_settlement(decisions: Sequence[Decision]) -> int:
    return next((count for count in range(len(decisions), 0, -1) if decisions[count - 1].stimulus_id), 0)
