"""Where a study's coding stands, in the counts that the page, the command and the methods paragraph give."""

import math
from dataclasses import dataclass, field

from uvestudy.codebook.workload import ASSISTED, PAPER
from uvestudy.coding.blindness import (
    TELLING_ACCURACY,
    GuessAccuracy,
    ModelBlindness,
    blindness_by_model,
    form_in_words,
    guess_accuracy,
    late_models,
    recorded_form,
    reviewer_coders,
    scored_guesses,
)
from uvestudy.coding.calibration import CalibrationRound, rounds_in
from uvestudy.coding.cutting import WHOLE
from uvestudy.coding.ledger import CALIBRATION, DONE, FIRST_PASS, FROZEN, NOT_OPEN, RECONCILIATION, Ledger
from uvestudy.coding.pool import Cutting, cutting_of
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import CoderProgress, progress_of
from uvestudy.files.text import counted
from uvestudy.stats.shares import wilson_interval
from uvestudy.stats.text_form import FormCheck
from uvestudy.store import coding as rows
from uvestudy.store import events, models
from uvestudy.store.database import Store
from uvestudy.study.studies import Study


@dataclass(frozen=True)
class Summary:
    """`stage` is "not open", "calibration", "first pass", "reconciliation" or "done".

    While `blind`, results by source are hidden.
    `pieces` counts each use of a text, `texts` the different texts, `shared_texts` those that two or more coders
    coded, and `cases` the pairs of a text and an image: `accepted` as coded, `settled` together, or `unsettled`.
    `dropped_coders` coded some texts and were then taken off the study; their codes count nowhere.
    `form` is measured anew until the desk opens, and from then on is as recorded at the opening or the last freeze.
    """

    stage: str
    blind: bool
    coders: tuple[str, ...]
    progress: tuple[CoderProgress, ...]
    models: tuple[str, ...]
    pieces: int
    texts: int
    shared_texts: int
    cases: int
    accepted: int
    settled: int
    unsettled: int
    overlap: float
    seed: int
    codebook_version: int
    frozen_at: float | None
    unblinded_at: float | None
    unblinded_by: str | None
    late_models: tuple[str, ...]
    reviewer_coders: tuple[str, ...]
    dropped_coders: tuple[str, ...]
    guesses: GuessAccuracy
    automatic_coder: str | None
    automatic_texts: int
    cutting: Cutting = field(default_factory=Cutting)
    rounds: tuple[CalibrationRound, ...] = ()
    guesses_by_model: tuple[ModelBlindness, ...] = ()
    foreign_models: tuple[str, ...] = ()
    mode: str = PAPER
    form: dict[str, FormCheck] = field(default_factory=dict)

    @property
    def inattentive(self) -> list[CoderProgress]:
        """The coders who are shown to catch fewer than half of the planted wrong suggestions."""
        return [one for one in self.progress if one.planted and wilson_interval(one.caught, one.planted)[1] < 0.5]

    def in_words(self) -> list[str]:
        """The stage and its counts, a sentence or two to a line."""
        stage = {
            NOT_OPEN: "The coding has not been opened.",
            CALIBRATION: "The coders are calibrating; the first pass waits until you begin it.",
            FIRST_PASS: f"The coders are at the first pass{' of late texts' if self.frozen_at else ''}.",
            RECONCILIATION: f"The first pass is frozen. Cases left to reconcile: {self.unsettled:,}.",
            DONE: "The coding is done.",
        }[self.stage]
        lines = [
            f"{stage} Results by source are {'hidden' if self.blind else 'shown'}.",
            f"The pool holds {counted(self.pieces, 'whole description' if self.cutting.name == WHOLE else 'piece')}, "
            f"with {counted(self.texts, 'different text')}. Models in it: {', '.join(self.models) or 'none yet'}.",
            *(one.in_words() for one in self.rounds),
        ]
        if self.mode == ASSISTED:
            lines.append(f"The mode is assisted: everyone first codes {self.overlap:.1%} of the texts unaided.")
        lines += [form_in_words(model, check) for model, check in self.form.items()]
        if self.stage in (RECONCILIATION, DONE):
            lines.append(
                f"Of {counted(self.cases, 'case')}: {self.accepted:,} accepted as coded, {self.settled:,} settled."
            )
        lines += map(_blindness_in_words, self.guesses_by_model)
        if self.automatic_coder:
            lines.append(f"Also model-coded, by {self.automatic_coder}: {counted(self.automatic_texts, 'text')}.")
        return lines

    @property
    def flags(self) -> list[str]:
        """What a reader of the results should be told about the blindness of the coding."""
        flags = [
            f"{name} was added after coding began, so its texts were not mixed from the start."
            for name in self.late_models
        ]
        flags += [f"{name} did not answer in the study's language, so it is not coded." for name in self.foreign_models]
        flags += [f"{name} also validated UVE-R, and may know a tuned model's style." for name in self.reviewer_coders]
        flags += [
            f"{name} was taken off the study after coding some texts; those codes are not used."
            for name in self.dropped_coders
        ]
        flags += [
            f"{one.coder} caught only {one.caught} of {one.planted} planted wrong suggestions, and may be confirming "
            "without reading. Before the freeze, taking a coder off the study deals their texts to the others."
            for one in self.inattentive
        ]
        if self.cutting.earlier_pieces:
            flags.append(
                f"Coding had begun on {counted(self.cutting.earlier_pieces, 'piece')} cut by version 0.1, so they were "
                "kept. That version could cut a cue away from its denial, and left in lite's stock verdicts."
            )
        if self.unblinded_at:
            flags.append(f"{self.unblinded_by or 'A researcher'} unblinded the results before the coding was done.")
        return flags


def coding_summary(store: Store, study: Study, *, ledger: Ledger | None = None) -> Summary:
    ledger = ledger or read_ledger(store, study)
    tally, names = ledger.tally, tuple(model.name for model in ledger.models)
    dropped = [coder for coder in ledger.names if tally["author", coder] and coder not in ledger.coder_ids]
    form = {} if ledger.plan else ledger.form
    with store.read() as db:
        automatic, guesses = rows.automatic_counts(db, study.id), scored_guesses(db, ledger)
        return Summary(
            stage=ledger.stage,
            blind=ledger.blind,
            coders=tuple(ledger.names[coder] for coder in ledger.coder_ids),
            progress=tuple(progress_of(db, ledger)),
            models=names,
            pieces=len(ledger.pieces),
            texts=tally["texts"],
            shared_texts=tally["shared"],
            cases=tally["accepted"] + tally["settled"] + ledger.unsettled,
            accepted=tally["accepted"],
            settled=tally["settled"],
            unsettled=ledger.unsettled,
            overlap=ledger.plan.overlap if ledger.plan else 1.0,
            seed=study.seed,
            codebook_version=ledger.codebook.version,
            frozen_at=max((event.at for event in events.of_study(db, study.id, FROZEN)), default=None),
            unblinded_at=ledger.unblinding.at if ledger.unblinding else None,
            unblinded_by=ledger.unblinding.actor if ledger.unblinding else None,
            late_models=tuple(late_models(db, ledger)),
            reviewer_coders=tuple(reviewer_coders(db, ledger)),
            dropped_coders=tuple(sorted(ledger.names[coder] for coder in dropped)),
            guesses=guess_accuracy(guesses),
            automatic_coder=", ".join(sorted(automatic)) or None,
            automatic_texts=min(sum(automatic.values()), tally["texts"]),
            cutting=cutting_of(db, study),
            rounds=tuple(rounds_in(db, ledger)),
            guesses_by_model=tuple(blindness_by_model(guesses, names) if guesses else ()),
            foreign_models=tuple(m.name for m in models.of_study(db, study.id) if m.setup.left_out == "language"),
            mode=ledger.plan.mode if ledger.plan else PAPER,
            form=form or {model: check for model, check in recorded_form(db, study).items() if model in names},
        )


def _blindness_in_words(found: ModelBlindness) -> str:
    guesses = found.guesses
    if math.isnan(guesses.accuracy):
        return f"The guesses cannot yet say whether coders can tell {found.model} from people."
    return (
        f"Coders told {found.model} from people with a balanced accuracy of {guesses.accuracy:.0%} (95% interval "
        f"{guesses.low:.0%} to {guesses.high:.0%}; chance is 50%). Guesses at its texts: {found.guessed:,}, which "
        f"gives {found.power:.0%} power to detect an accuracy of {TELLING_ACCURACY:.0%}."
    )
