"""What coders send from the desk, and its checks. Sending the same item twice stores it once."""

import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from uvestudy.codebook.entries import POLARITIES, Code, Codebook
from uvestudy.codebook.exercises import exercises_for
from uvestudy.codebook.revision import MAX_LABEL, MAX_WORDING
from uvestudy.codebook.table import tidy
from uvestudy.codebook.workload import ASSISTED
from uvestudy.coding.assistance import check_of
from uvestudy.coding.desk import require_coder
from uvestudy.coding.ledger import dealt_to, in_overlap, takes_any
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.versions import codebook_in
from uvestudy.errors import Refusal
from uvestudy.files.text import some
from uvestudy.store import calibration, codebooks, staff, stimuli
from uvestudy.store import coding as rows
from uvestudy.store.coding import PLANTED, WITHHELD, CodingPlan, Decision, PoolText
from uvestudy.store.database import Db, Store
from uvestudy.store.staff import Member
from uvestudy.study.forms import complaints
from uvestudy.study.studies import Study

MAX_CODES = 50

Token = Annotated[str, Field(pattern=r"^[\w-]{1,80}$")]
Label = Annotated[str, Field(max_length=MAX_LABEL, pattern=r"\S"), AfterValidator(tidy)]
Line = Annotated[str, Field(max_length=MAX_WORDING), AfterValidator(tidy)]


class _Item(BaseModel):
    model_config = ConfigDict(frozen=True)

    key: Token = Field(default_factory=secrets.token_hex)


class Codes(_Item):
    """First codes for a text or, with an `image`, the settled codes and the reason for them in `note`.

    With a `round`, the codes are for that calibration round. To overwrite another coder's settlement, give its
    `revision` from the desk in `replaces`. An "undone" with `restore` puts back the settlement that was overwritten.
    In assisted coding, `aid` and `suggested` repeat those of the screen that the text came on.
    """

    kind: Literal["codes"] = "codes"
    text: Token
    image: Token | None = None
    verdict: Literal["cues", "none", "unclear", "undone"]
    codes: tuple[Code, ...] = Field(default=(), max_length=MAX_CODES)
    note: Line = ""
    version: int | None = None
    round: int | None = None
    replaces: int | None = None
    restore: bool = False
    aid: Literal["group", "alone", "withheld"] | None = None
    suggested: tuple[Code, ...] = Field(default=(), max_length=MAX_CODES)


class PracticeAnswer(_Item):
    kind: Literal["practice"] = "practice"
    text: Line
    codes: tuple[Code, ...] = Field(max_length=MAX_CODES)


class Guess(_Item):
    kind: Literal["guess"] = "guess"
    text: Token
    guess: Literal["human", "model"]


class ProposedEntry(_Item):
    kind: Literal["proposal"] = "proposal"
    text: Token
    entity: Label
    attribute: Label
    deviation: Label
    definition: Line
    example: Line = ""


Work = Codes | PracticeAnswer | Guess | ProposedEntry
_WORK: TypeAdapter[Work] = TypeAdapter(Annotated[Work, Field(discriminator="kind")])


@dataclass(frozen=True)
class Receipt:
    """The codebook's newest version, and why any items were not stored. The others were.

    `conflicts` has the keys of the settlements that were refused because another coder's came first.
    """

    version: int
    refused: tuple[str, ...]
    conflicts: tuple[str, ...] = ()


class _Conflict(Refusal):
    def __init__(self, message: str, key: str) -> None:
        super().__init__(message)
        self.key = key


def save_work(store: Store, study: Study, coder: Member, items: Iterable[Work | Mapping[str, Any]]) -> Receipt:
    """Store the items in order. One that is refused does not hold up the rest."""
    refused, conflicts = [], []
    with store.write() as db:
        plan = require_coder(db, study, coder)
        batch = _Batch(db, study, coder, codebook_in(db, study), plan)
        for item in items:
            try:
                batch.save(_WORK.validate_python(item))
            except ValidationError as error:
                refused.append(f"An answer could not be read: {'; '.join(complaints(error))}")
            except Refusal as refusal:
                refused.append(str(refusal))
                if isinstance(refusal, _Conflict):
                    conflicts.append(refusal.key)
        is_calibrating = any(one.closed_at is None for one in calibration.rounds(db, study.id))
    if is_calibrating:
        # This closes the round, if the work was the last that it waited for.
        read_ledger(store, study)
    return Receipt(batch.codebook.version, tuple(dict.fromkeys(refused)), tuple(conflicts))


@dataclass(frozen=True)
class _Batch:
    """One coder's batch of work, within one transaction."""

    db: Db
    study: Study
    coder: Member
    codebook: Codebook
    plan: CodingPlan

    def save(self, item: Work) -> None:
        match item:
            case Codes(round=None) if not rows.has_decision(self.db, self.coder.id, item.key):
                self._save_codes(item)
            case Codes(round=int()) if not calibration.has_decision(self.db, self.coder.id, item.key):
                self._save_calibration(item)
            case Guess():
                text = self._text(item.text)
                self._require_own(text)
                rows.add_guess(self.db, text.id, self.coder.id, item.guess)
            case PracticeAnswer():
                for exercise in exercises_for(self.codebook):
                    if exercise.text == item.text:
                        right = exercise.codes == set(item.codes)
                        rows.add_practice_answer(self.db, self.study.id, self.coder.id, item.text, right)
            case ProposedEntry():
                whose = {"study_id": self.study.id, "coder_id": self.coder.id, "text_id": self._text(item.text).id}
                path = [item.entity, item.attribute, item.deviation]
                codebooks.propose(
                    self.db, **whose, key=item.key, path=path, definition=item.definition, example=item.example
                )

    def _text(self, token: str) -> PoolText:
        if found := rows.texts(self.db, self.study.id, [token]):
            return found[0]
        raise Refusal("A text has left the pool, so your work on it was not saved. Nothing needs doing.")

    def _save_codes(self, item: Codes) -> None:
        text = self._text(item.text)
        decision = self._decision(item, text)
        if decision.stimulus_id is None:
            self._require_own(text)
            decision = self._with_aid(decision, item, text)
        elif theirs := self._unseen_settlement(item, decision):
            # Two coders who settle a case alike at the same moment have no quarrel.
            if item.verdict != "undone" and self._codes_now(theirs) == self._codes_now(decision):
                return
            name = next(member.name for member in staff.every(self.db) if member.id == theirs.coder_id)
            raise _Conflict(_not_saved(text, f"{name} has settled it otherwise in the meantime."), item.key)
        rows.add_decision(self.db, decision)
        if item.restore and item.image and item.verdict == "undone":
            self._restore(decision)

    def _with_aid(self, decision: Decision, item: Codes, text: PoolText) -> Decision:
        """The decision with the suggestion behind it. A planted suggestion that was taken leaves the text uncoded."""
        plan = self.plan
        if in_overlap(self.study, plan, text):
            if item.aid:
                raise Refusal(_not_saved(text, "it is now one of those that everyone codes unaided."))
            if (
                plan.mode == ASSISTED
                and self._has_coded(text)
                and rows.has_had_aid(self.db, self.study.id, self.coder.id)
            ):
                raise Refusal(_not_saved(text, "your unaided codes were fixed when you went on to the suggestions."))
        if item.aid is None or item.verdict == "undone":
            return decision
        aided = replace(decision, aid=item.aid, suggested=tuple(sorted(set(item.suggested))))
        if item.aid == WITHHELD or check_of(self.study, text) != PLANTED:
            return aided
        if takes_any(item.codes, item.suggested):
            return replace(aided, aid=PLANTED, verdict="undone", codes=())
        return replace(aided, aid=PLANTED)

    def _has_coded(self, text: PoolText) -> bool:
        own = [one for one in rows.decisions_on(self.db, text.id, None) if one.coder_id == self.coder.id]
        return bool(own) and own[-1].verdict != "undone" and self._codes_now(own[-1]) is not None

    def _restore(self, undoing: Decision) -> None:
        """Store again the settlement that this coder had overwritten, with its own author and time."""
        earlier = rows.decisions_on(self.db, undoing.text_id, undoing.stimulus_id)
        theirs = [one for one in earlier if one.coder_id != self.coder.id]
        if theirs and theirs[-1].verdict != "undone":
            rows.add_decision(self.db, replace(theirs[-1], key=f"restored {self.coder.id} {undoing.key}"))

    def _save_calibration(self, item: Codes) -> None:
        text = self._text(item.text)
        running = [one for one in calibration.rounds(self.db, self.study.id) if one.closed_at is None]
        if not any(one.number == item.round and text.id in one.text_ids for one in running):
            raise Refusal(_not_saved(text, "its calibration round is over. It comes again in the first pass."))
        calibration.add_decision(self.db, self._decision(item, text))

    def _require_own(self, text: PoolText) -> None:
        plan = self.plan
        verdicts = {d.coder_id: d.verdict for d in rows.decisions_on(self.db, text.id, None)}
        coded_by = [coder for coder in plan.coder_ids if verdicts.get(coder, "undone") != "undone"]
        if self.coder.id not in dealt_to(self.study, plan, text, coded_by):
            raise Refusal("A text is another coder's to code, so your work on it was not saved. Nothing needs doing.")

    def _unseen_settlement(self, item: Codes, decision: Decision) -> Decision | None:
        """Another coder's settlement that this one would overwrite without their having asked to."""
        earlier = rows.decisions_on(self.db, decision.text_id, decision.stimulus_id)
        # An undo that names no revision, as a script's may, is meant for whatever stands.
        if not earlier or item.replaces == len(earlier) or (item.replaces is None and item.verdict == "undone"):
            return None
        newest = earlier[-1]
        stands = newest.verdict != "undone" and self._codes_now(newest) is not None
        return newest if stands and newest.coder_id != self.coder.id else None

    def _codes_now(self, decision: Decision) -> frozenset[Code] | None:
        return self.codebook.carry_over(decision.codes, decision.version)

    def _decision(self, item: Codes, text: PoolText) -> Decision:
        same = item.version in (None, self.codebook.version)
        codebook = self.codebook if same else codebook_in(self.db, self.study, item.version)
        if fault := _fault(item, text, codebook):
            raise Refusal(_not_saved(text, fault))
        stimulus = stimuli.by_token(self.db, item.image) if item.image else None
        if item.image and not (stimulus and rows.is_said_of(self.db, text.id, stimulus.id)):
            raise Refusal(_not_saved(text, "it is no longer said of that image. Nothing needs doing."))
        stimulus_id, codes = stimulus.id if stimulus else None, tuple(sorted(set(item.codes)))
        return Decision(
            text.id, stimulus_id, self.coder.id, item.key, item.verdict, codes, item.note, codebook.version, time.time()
        )


def _not_saved(text: PoolText, why: str) -> str:
    return f"“{some([text.text])}” was not saved: {why}"


def _fault(item: Codes, text: PoolText, codebook: Codebook) -> str | None:
    if item.image is None and text.frozen_version is not None:
        return "the first pass is frozen. Its codes can still be changed in reconciliation."
    if item.image is not None and text.frozen_version is None:
        return "it can be settled only after the first pass is frozen."
    if item.image is not None and item.verdict == "unclear":
        return "a settled text has quadruples or no cue. Choose one of the two."
    if bool(item.codes) != (item.verdict == "cues"):
        return "a text with cues needs a quadruple, and any other must have none."
    if not item.note and item.verdict != "undone" and (item.image or item.verdict == "unclear"):
        return "give the reason in a few words."
    for code in (*item.codes, *item.suggested):
        if code.deviation not in codebook.deviations or code.polarity not in POLARITIES:
            return f"version {codebook.version} of the codebook has no such quadruple. Reload the page."
    return None
