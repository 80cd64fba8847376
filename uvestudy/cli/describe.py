"""`uvestudy study describe` and `uvestudy study import-texts`."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from uvestudy.cli.commands import ACTOR, Call, Commands
from uvestudy.cli.table_options import add_table_options, table_options
from uvestudy.cli.terminal import note


def register(commands: Commands) -> None:
    parser = commands.add("study describe", describe)
    parser.add_argument("study", metavar="NAME", help="the study")
    parser.add_argument("--as", dest="label", metavar="LABEL", help="what to call the model in the results")
    decodings = ("free", "guided", "expected")
    parser.add_argument("--decoding", choices=decodings, help="for a local VLM; free is the paper's")
    asking = parser.add_mutually_exclusive_group()
    prompts = ("staged", "free-form", "participants")
    asking.add_argument("--prompt", choices=prompts, default="staged", help="what the model is asked (staged)")
    asking.add_argument("--prompt-file", type=Path, metavar="FILE", help="a prompt of your own")
    parser.add_argument(
        "--scores-from", metavar="lite", help="give the model lite's scores and cues, and keep only its words"
    )
    parser.add_argument("--all-rated", action="store_true", help="also predict the test split, or every rated image")
    parser.add_argument("--trial", action="store_true", help="try one image, estimate the run, and store nothing")

    parser = commands.add("study remove-model", remove_model)
    parser.add_argument("study", metavar="NAME", help="the study")
    parser.add_argument("label", metavar="LABEL", help="what the model is called in the results")

    parser = commands.add("study import-texts", import_texts)
    parser.add_argument("study", metavar="NAME", help="the study")
    parser.add_argument("table", type=Path, metavar="TABLE", help="columns image, model, text and optionally affinity")
    parser.add_argument("--as", dest="label", metavar="LABEL", help="the model's name, for a table without that column")
    add_table_options(parser)


def describe(call: Call) -> int:
    """Have --model describe a study's images. Run again, it goes on where it stopped.

    The model is asked in the study's language. Each answer is stored as it arrives. A call that fails is stored as
    missing and is tried again by the next run; the exit status is then 1.
    """
    from tqdm import tqdm

    from uvestudy.describing import runs
    from uvestudy.describing.prompts import prompt_for
    from uvestudy.describing.runs import try_one
    from uvestudy.engines.loading import load_engine, resolved, scorer
    from uvestudy.engines.specs import DEFAULT
    from uvestudy.files.text import read_text

    study, args = call.study, call.args
    own = ("custom", read_text(args.prompt_file)) if args.prompt_file else (args.prompt,)
    prompt = replace(prompt_for(study, *own), scores_from=scorer(args.scores_from))
    spec = resolved(DEFAULT, call.settings)
    engine = load_engine(spec, call.settings, decoding=args.decoding, query=prompt.query)
    run = (call.store, study, engine, args.label, prompt, args.all_rated)
    if args.trial:
        trial = try_one(*run)
        call.show(vars(trial), trial.summary)
        return 0
    with tqdm(unit="image", disable=None) as bar, closing(runs.describe(*run, spec=str(spec))) as steps:
        for step in steps:
            bar.total = step.total
            bar.update(step.done + step.failed - bar.n)
    call.show({key: getattr(step, key) for key in ("model", "done", "failed", "total")}, step.summary)
    note(*filter(None, [step.failure]))
    return int(bool(step.failed))


def remove_model(call: Call) -> None:
    """Remove a model's texts from a study, unless their coding has begun."""
    from uvestudy.describing import entries

    entries.remove_model(call.store, call.study, call.args.label, ACTOR)
    call.show({"removed": call.args.label}, f"Removed {call.args.label}.")


def import_texts(call: Call) -> None:
    """Import other models' texts for a study's images, all or nothing.

    TABLE has the columns image, model and text, and may have the predicted affinity. An image that it omits counts as
    that model's silence.
    """
    from uvestudy.describing import tables
    from uvestudy.files.text import counted

    study = call.study
    imported = tables.import_texts(call.store, study, call.args.table, call.args.label, table_options(call.args))
    note(*imported.notes)
    call.show(imported.texts, "\n".join(f"{model}: {counted(n, 'text')}." for model, n in imported.texts.items()))
