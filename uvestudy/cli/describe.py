"""`uvestudy study describe` and `uvestudy study import-texts`."""

from pathlib import Path

from uvestudy.cli.commands import Call, Commands
from uvestudy.cli.table_options import add_table_options, table_options
from uvestudy.cli.terminal import note


def register(commands: Commands) -> None:
    parser = commands.add("study describe", describe)
    parser.add_argument("study", metavar="NAME")
    parser.add_argument("--as", dest="label", metavar="LABEL", help="what to call the model in the results")
    parser.add_argument("--decoding", choices=("free", "guided"), help="for a local VLM; free is the paper's")

    parser = commands.add("study import-texts", import_texts)
    parser.add_argument("study", metavar="NAME")
    parser.add_argument("table", type=Path, metavar="TABLE", help="columns image, model, text and optionally affinity")
    parser.add_argument("--as", dest="label", metavar="LABEL", help="the model's name, for a table without that column")
    add_table_options(parser)


def describe(call: Call) -> int:
    """Run --model over a study's images. Run again, it goes on where it stopped."""
    from tqdm import tqdm

    from uvestudy.engines.loading import load_engine
    from uvestudy.study import describing

    study = call.study
    engine = load_engine(call.settings.model, call.settings, decoding=call.args.decoding)
    with tqdm(unit="image", disable=None) as bar:
        for step in describing.describe(call.store, study, engine, call.args.label):
            bar.total = step.total
            bar.update(step.done + step.failed - bar.n)
    call.show(vars(step), f"{step.model} has described {step.done} of {step.total} images; {step.failed} failed.")
    return int(bool(step.failed))


def import_texts(call: Call) -> None:
    """Import other models' texts for a study's images, all or nothing."""
    from uvestudy.study import describing

    study = call.study
    imported = describing.import_texts(call.store, study, call.args.table, call.args.label, table_options(call.args))
    note(*imported.notes)
    call.show(imported.texts, "\n".join(f"{model}: {count} texts." for model, count in imported.texts.items()))
