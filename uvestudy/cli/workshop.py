"""`uvestudy workshop`: stimulus sets and asking viewers; and `stats levels`, which analyses a set's ratings."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uvestudy.cli.commands import Call, Commands
from uvestudy.cli.edit import add_image_model_options, add_landmarks_option
from uvestudy.cli.section_output import add_output_options, show_sections
from uvestudy.cli.table_options import add_table_options, table_options
from uvestudy.cli.terminal import count, note
from uvestudy.errors import Refusal
from uvestudy.report.document import Table

if TYPE_CHECKING:
    from uvestudy.workshop.sets import MadeSet


def register(commands: Commands) -> None:
    runs = (graded, morph, blends, framed, generated, cartoons, remake)
    parsers = {run: commands.add(f"workshop {run.__name__}", run) for run in runs}
    parsers[remake].add_argument("recipes", type=Path, metavar="RECIPES", help="an exported set's recipes.json")
    for run, parser in parsers.items():
        how_many, what = (2, "the two faces") if run in (morph, blends) else ("+", "pictures, folders or ZIP archives")
        parser.add_argument("pictures", nargs=how_many, type=Path, metavar="PATH", help=what)
        parser.add_argument("--collection", required=True, metavar="NAME", help="where the set is saved")
        parser.add_argument("--replace", action="store_true", help="replace the set's earlier pictures of these faces")
        if run in (graded, morph, blends, framed):
            parser.add_argument(
                "--frame", type=count, default=0, metavar="PIXELS", help="crop to one size and eye line"
            )
            parser.add_argument("--oval", action="store_true", help="show the framed face alone, on grey")
        if run in (generated, cartoons):
            add_image_model_options(parser)
        if run not in (generated, remake):
            add_landmarks_option(parser)
    parsers[graded].add_argument(
        "--vary",
        action="append",
        required=True,
        metavar="EDIT=N,N",
        help="an edit and its levels; give it twice to cross two edits",
    )
    parsers[morph].add_argument("--anyway", action="store_true", help="make it even if the pair is too unlike")
    parsers[morph].add_argument("--steps", type=count, default=7, metavar="N", help="pictures, both ends included (7)")
    parsers[blends].add_argument("--group", default="all", metavar="NAME", help="such as humans or animals")
    parsers[generated].add_argument("--subject", default="a person", metavar="TEXT", help="for the prompts (a person)")

    exporter, scorer = commands.add("workshop export", export), commands.add("workshop before-after", before_after)
    creator, asker = commands.add("workshop create", create), commands.add("workshop ask", ask)
    for parser in (creator, asker, commands.add("workshop answers", answers)):
        parser.add_argument("study", metavar="STUDY", help="the study's name")
    for parser in (exporter, scorer, creator):
        parser.add_argument("collection", metavar="COLLECTION", help="the set's name")
    exporter.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
    scorer.add_argument(
        "--fit", type=Path, metavar="FILE", help="add the comfort score of `measure comfort-fit --save`"
    )
    asker.add_argument("pictures", nargs="+", type=Path, metavar="PATH", help="2 to 20 pictures, or their folder")

    parser = commands.add("stats levels", levels)
    parser.add_argument("table", type=Path, metavar="TABLE", help="a table with a row for each rating")
    parser.add_argument("--factor", action="append", required=True, metavar="COLUMN", help="a column of levels")
    add_output_options(parser)
    add_table_options(parser)


def graded(call: Call) -> None:
    """Make each face with one feature at graded strengths, or with two crossed."""
    from uvestudy.faces.edits import typed_levels

    _make(call, "graded", vary=typed_levels(call.args.vary))


def morph(call: Call) -> None:
    """Make a set that morphs from one face to another."""
    _make(call, "morph", steps=call.args.steps, anyway=call.args.anyway)


def blends(call: Call) -> None:
    """Make the 17 blends of a photograph and a modelled face, given in that order. They are aligned and masked."""
    from uvestudy.study.creation import checked_name

    _make(call, "blends", group=checked_name(call.args.group, "a group"))


def framed(call: Call) -> None:
    """Crop faces to one size and eye line."""
    _make(call, "framed")


def generated(call: Call) -> None:
    """Make a set to rank from each photograph: itself, and four levels from an image model."""
    from uvestudy.workshop.generators import configured_model

    _make(call, "generated", subject=call.args.subject, image_model=call.args.image_model or configured_model())


def cartoons(call: Call) -> None:
    """Pair each face with a cartoon version: by --image-model, or else by a filter."""
    _make(call, "cartoon", image_model=call.args.image_model)


def _make(call: Call, kind: str, **choices: Any) -> None:
    from uvestudy.study.forms import filled
    from uvestudy.workshop.recipes import Recipe
    from uvestudy.workshop.sets import make_set

    args = call.args
    shared = {name: getattr(args, name) for name in ("frame", "oval", "seed") if name in args}
    recipe = filled(Recipe, {"kind": kind, **shared, **choices}, "These options")
    _show(
        call,
        make_set(call.store, args.collection, recipe, args.pictures, vars(args).get("landmarks", ()), args.replace),
    )


def remake(call: Call) -> None:
    """Make a set again from its recipes.json and the pictures that it was made from."""
    from uvestudy.workshop.recipes import read_recipes
    from uvestudy.workshop.sets import remake_set

    args = call.args
    _show(call, remake_set(call.store, args.collection, read_recipes(args.recipes), args.pictures, args.replace))


def _show(call: Call, made: "MadeSet") -> None:
    from uvestudy.workshop.sources import CONSENT

    note(*(made.notes if call.json else ()), CONSENT)
    call.show([{"image": s.name, "face": s.category, **s.levels} for s in made.stimuli], str(made))


def export(call: Call) -> None:
    """Write a set's pictures, levels.csv and recipes.json to a folder."""
    from uvestudy.files.whole import whole_file
    from uvestudy.workshop.sets import set_files

    files = set_files(call.store, call.args.collection)
    for name, content in files.items():
        with whole_file(call.args.out / name) as draft:
            draft.write_bytes(content)
    call.show({"files": list(files)}, f"Wrote {len(files)} files to {call.args.out}.")


def create(call: Call) -> None:
    """Create a draft study of a set, with the task that suits it."""
    from uvestudy.workshop.sets import study_of_set

    study = study_of_set(call.store, call.args.study, call.args.collection)
    call.show(
        {"study": study.name, "blocks": [block.kind for block in study.blocks]}, f"Created the draft {study.name}."
    )


def before_after(call: Call) -> None:
    """Score each face of a cartoon set before and after, with --model."""
    from uvestudy.engines.loading import load_engine
    from uvestudy.stats.comfort import ComfortScorer
    from uvestudy.workshop.cartoons import before_and_after, cartoon_pairs

    cartoon_pairs(call.store, call.args.collection)
    comfort = ComfortScorer.load(call.args.fit) if call.args.fit else None
    table = before_and_after(call.store, call.args.collection, load_engine(None, call.settings), comfort)
    call.show(asdict(table), f"{_aligned(*table.cells())}\n\n{table}")


def ask(call: Call) -> None:
    """Turn variants of a face into a short rating and cue study, with the answers of --model stored."""
    from uvestudy.engines.loading import load_engine
    from uvestudy.files.folders import image_files
    from uvestudy.workshop.viewers import ask_viewers, require_askable

    files = image_files(*call.args.pictures)
    require_askable(call.store, call.args.study, len(files))
    pictures = [(file.name, file.load()) for file in files]
    study = ask_viewers(call.store, call.args.study, pictures, load_engine(None, call.settings))
    text = f"Created the draft {study.name}. Check its consent text on the Wording page, then open it."
    call.show({"study": study.name, "images": len(pictures)}, text)


def answers(call: Call) -> None:
    """Set people's ratings and cues for each picture of a study beside the models' answers."""
    from uvestudy.workshop.viewers import viewers_answers

    rows, lines = [], []
    for viewed in viewers_answers(call.store, call.study):
        models = {text.model: {**text.scores, "text": text.text} for text in viewed.models if not text.error}
        rows.append({"image": viewed.stimulus.name, **vars(viewed), "models": models})
        del rows[-1]["stimulus"]
        lines += [viewed.stimulus.name, f"  People: {viewed.in_words()}", *(f"    {cue!r}" for cue in viewed.cues)]
        lines += [f"  {prediction}" for prediction in viewed.predictions()]
    call.show(rows, "\n".join(lines))


def levels(call: Call) -> None:
    """Means, tests and slopes of ratings by the levels of a set, over participants and over faces.

    TABLE has a row for each rating, with the columns participant, rating and each --factor. It may also have the
    columns face and dimension.
    """
    from uvestudy.files.checks import ONE_GROUP, filled_frame
    from uvestudy.files.tables import read_table
    from uvestudy.report.sections.levels import levels_section

    factors, optional = list(dict.fromkeys(call.args.factor)), {"face": ONE_GROUP, "dimension": "rating"}
    if reserved := {"participant", "rating", *optional}.intersection(factors):
        raise Refusal(f"{min(reserved)} cannot be a factor. Name the column that holds the levels.")
    table = read_table(call.args.table, ["participant", "rating", *factors], list(optional), table_options(call.args))
    rows = filled_frame(table, ["participant", *optional], factors, ["rating"]).dropna()
    if flat := [factor for factor in factors if rows[factor].nunique() < 2]:
        raise Refusal(f"{table.name} has ratings at fewer than two levels of {flat[0]}.")
    note(table.used(), *table.notes)
    section = levels_section(rows.assign(**{name: at for name, at in optional.items() if name not in rows}), factors)
    tables = {block.name: block.frame.to_dict("records") for block in section.blocks if isinstance(block, Table)}
    show_sections(call, section.title, [section], tables)


def _aligned(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (headings, *rows))
