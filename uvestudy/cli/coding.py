"""`uvestudy coding`: open, calibrate, follow and freeze the blind coding of a study."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from uvestudy.cli.commands import ACTOR, Call, Commands
from uvestudy.cli.terminal import note
from uvestudy.errors import Refusal

if TYPE_CHECKING:
    from uvestudy.coding.automatic import AutomaticRun


def register(commands: Commands) -> None:
    runs = {
        "open": open_desk,
        "calibrate": calibrate,
        "compare": compare,
        "begin": begin,
        "status": status,
        "freeze": freeze,
        "unblind": unblind,
        "suggest": suggest,
        "auto": auto,
    }
    parsers = {name: commands.add(f"coding {name}", run) for name, run in runs.items()}
    for parser in parsers.values():
        parser.add_argument("study", metavar="STUDY", help="the study's name")
    parsers["open"].add_argument(
        "--coder", action="append", metavar="NAME", help="a coder; repeat it (default: as before, or all invited)"
    )
    parsers["open"].add_argument(
        "--mode",
        choices=["paper", "assisted"],
        help="assisted gives suggestions after an unaided sample (default: as before, as planned, or paper)",
    )
    parsers["open"].add_argument(
        "--overlap",
        type=float,
        metavar="PERCENT",
        help="the texts that everyone codes unaided (default: as before, as planned, or 100; 200 texts if assisted)",
    )
    parsers["open"].add_argument(
        "--despite-form", action="store_true", help="open although a model can be picked out; the report records it"
    )
    parsers["open"].add_argument(
        "--cutting",
        choices=["pieces", "whole"],
        help="whole is as in the paper (default: as before, or pieces)",
    )
    parsers["calibrate"].add_argument("--texts", type=int, metavar="N", help="how many to draw (default: 30)")
    parsers["compare"].add_argument("--unfinished", action="store_true", help="although not everyone has finished")
    parsers["freeze"].add_argument(
        "--unfinished", action="store_true", help="although not everyone has finished, or a proposal is open"
    )
    for name in ("open", "suggest", "auto"):
        purpose = "codes the texts" if name == "auto" else "suggestions come from"
        help = f"the model that {purpose}: embeddings (the default), embeddings:MODEL, openai:MODEL or remote:NAME"
        parsers[name].add_argument("--with", dest="spec", default="embeddings", metavar="SPEC", help=help)


def open_desk(call: Call) -> None:
    """Open the coding desk, or change its coders, mode, overlap or cutting.

    It first measures how well form alone tells each model's texts from people's. A model that can be picked out is
    asked again with the participants' own instruction, if it was run here. If one can still be picked out, the desk
    opens only with --despite-form.
    """
    from uvestudy.coding import stages
    from uvestudy.coding.assistance import is_assisted
    from uvestudy.coding.reading import read_ledger
    from uvestudy.engines.loading import loader
    from uvestudy.staff import find_member

    args, store, study = call.args, call.store, call.study
    coders = args.coder and [find_member(store, name, "coder") for name in args.coder]
    overlap = None if args.overlap is None else args.overlap / 100
    if args.cutting:
        stages.set_cutting(store, study, args.cutting, ACTOR)
    before = read_ledger(store, study)
    if not args.despite_form and (told := stages.to_ask_again(before)):
        note(*(f"{model.name} can be picked out by its form, so it is asked again." for model in told))
        note(stages.ask_again(store, study, loader(call.settings)))
    stages.open_coding(store, study, coders, overlap, ACTOR, mode=args.mode, despite_form=args.despite_form)
    if not is_assisted(before) and is_assisted(after := read_ledger(store, study)) and after.texts:
        try:
            note(_prepare(call).in_words("read for suggestions"))
        except Refusal as refusal:
            note(str(refusal), "Suggestions rest on spelling alone until `uvestudy coding suggest` has run.")
    status(call)


def suggest(call: Call) -> int:
    """Have an encoder or a connected model read the texts that assisted coding will make suggestions for.

    Opening the desk in assisted mode does this. Run it again for texts that came later, or to change the model.
    """
    run = _prepare(call)
    call.show(asdict(run), run.in_words("read for suggestions"))
    return 1 if run.failed else 0


def _prepare(call: Call) -> "AutomaticRun":
    from uvestudy.coding.automatic import SUGGESTING_ENCODER, coder_for, prepare_suggestions
    from uvestudy.engines.loading import loader

    with coder_for(call.args.spec, loader(call.settings), SUGGESTING_ENCODER) as maker:
        return prepare_suggestions(call.store, call.study, maker, ACTOR)


def calibrate(call: Call) -> None:
    """Start a calibration round on some of the study's own texts. The first pass waits."""
    from uvestudy.coding.calibration import start_round

    start_round(call.store, call.study, call.args.texts, ACTOR)
    status(call)


def compare(call: Call) -> None:
    """Show the agreement and the differences of the newest calibration round, closing it if it is open."""
    from uvestudy.coding.calibration import close_round, newest_review

    close_round(call.store, call.study, ACTOR, unfinished=call.args.unfinished)
    review = newest_review(call.store, call.study)
    assert review is not None
    lines = [level.in_words() for level in review.agreement]
    for difference in review.differences:
        lines += ["", difference.text, *(f"  {reading.in_words()}" for reading in difference.readings)]
    call.show(asdict(review), "\n".join(lines))


def begin(call: Call) -> None:
    """End the calibration, and begin the first pass."""
    from uvestudy.coding.calibration import begin_first_pass

    begin_first_pass(call.store, call.study, ACTOR)
    status(call)


def status(call: Call) -> None:
    """Show the stage of the coding, each coder's progress and any flags."""
    from uvestudy.coding.summary import coding_summary

    summary = coding_summary(call.store, call.study)
    progress = [f"  {p.coder}: {p.coded:,} of {p.texts:,} texts, {p.unclear:,} unclear" for p in summary.progress]
    call.show(asdict(summary), "\n".join([*summary.in_words(), *progress, *summary.flags]))


def freeze(call: Call) -> None:
    """Fix the first codes for good, and open reconciliation."""
    from uvestudy.coding import stages

    stages.freeze(call.store, call.study, ACTOR, unfinished=call.args.unfinished)
    status(call)


def unblind(call: Call) -> None:
    """Show results by source before reconciliation is done. The report records it."""
    from uvestudy.coding import stages

    stages.unblind(call.store, call.study, ACTOR)
    status(call)


def auto(call: Call) -> int:
    """Let a model code the pool, for a first look. Its codes are kept apart and labelled model-coded."""
    from uvestudy.coding.automatic import FIRST_LOOK_ENCODER, code_automatically, coder_for
    from uvestudy.engines.loading import loader

    with coder_for(call.args.spec, loader(call.settings), FIRST_LOOK_ENCODER) as coder:
        run = code_automatically(call.store, call.study, coder, ACTOR)
    call.show(asdict(run), str(run))
    return 1 if run.failed else 0
