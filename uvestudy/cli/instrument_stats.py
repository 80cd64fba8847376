"""`stats` commands for the other instruments: ANOVA, path models, realism, scales, comfort and ranks."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uvestudy.cli.commands import Call, Commands
from uvestudy.cli.section_output import add_output_options, show_sections
from uvestudy.cli.table_options import add_table_options, table_options
from uvestudy.errors import Refusal
from uvestudy.report.document import Report, Section

if TYPE_CHECKING:
    from uvestudy.files.tables import Table


def register(commands: Commands) -> None:
    runs = {"anova": anova, "path": path, "realism": realism, "scales": scales, "comfort": comfort, "ranks": ranks}
    parsers = {name: commands.add(f"stats {name}", run) for name, run in runs.items()}
    for name, parser in parsers.items():
        if name != "realism":
            parser.add_argument("table", type=Path, metavar="TABLE")
        add_output_options(parser)
        add_table_options(parser)
    parser = parsers["anova"]
    parser.add_argument("--value", default="value", metavar="COLUMN", help="what was measured (value)")
    parser.add_argument("--subject", default="participant", metavar="COLUMN", help="who was measured (participant)")
    for kind in ("within", "between"):
        parser.add_argument(f"--{kind}", action="append", default=[], metavar="COLUMN", help=f"a {kind}-subject factor")
    parser = parsers["path"]
    parser.add_argument("--paths", metavar="MODEL", help="as in 'y ~ a + b; z ~ a; y ~~ z'; by default the paper's")
    parser.add_argument("--n", type=int, metavar="N", help="TABLE is a covariance matrix, of this many cases")
    parser = parsers["realism"]
    parser.add_argument("--choices", type=Path, metavar="TABLE", help="real (1 or 0), and perhaps milliseconds")
    parser.add_argument("--ratings", type=Path, metavar="TABLE", help="the indices, and perhaps inconsistency")


def anova(call: Call) -> None:
    """Repeated-measures or mixed ANOVA, with Greenhouse–Geisser, Holm and Tukey.

    TABLE is long: a row for each measurement. Repeat --within and --between for several factors.
    """
    from uvestudy.files.instruments import filled_frame
    from uvestudy.report.instruments.anova import anova_section
    from uvestudy.stats.anova import anova, condition_means
    from uvestudy.stats.posthoc import main_effect_pairs

    value, subject, within, between = call.args.value, call.args.subject, call.args.within, call.args.between
    labels = [subject, *within, *between]
    rows = filled_frame(read(call, call.args.table, [value, *labels]), labels, may_be_empty=[value])
    result = anova(rows, value, subject, within, between)
    pairs = main_effect_pairs(condition_means(rows, value, subject, within, between)[0], within, between)
    summary = vars(result) | {
        "effects": result.effects.set_index("effect").to_dict("index"),
        "comparisons": {factor: tests.to_dict("records") for factor, tests in pairs.items()},
    }
    show_sections(call, "Analysis of variance", [anova_section(result, pairs)], summary)


def path(call: Call) -> None:
    """Fit a path model, with χ², RMSEA, CFI and NNFI.

    TABLE has a column for each variable. Cases with a missing value are left out.
    """
    from uvestudy.files.instruments import covariance_matrix
    from uvestudy.files.tables import read_table
    from uvestudy.report.instruments.anova import path_tables
    from uvestudy.stats.path_model import REALISM_MODEL, fit_path_model, model_variables

    model = call.args.paths or REALISM_MODEL
    if call.args.n is not None:
        fit = fit_path_model(
            covariance_matrix(read_table(call.args.table, options=table_options(call.args))), call.args.n, model
        )
        note = ""
    else:
        cases = read(call, call.args.table, model_variables(model)).frame(numbers=model_variables(model))
        fit = fit_path_model(cases.dropna().cov(), len(cases.dropna()), model)
        note = f"{len(cases) - fit.n:,} incomplete cases are left out." if fit.n < len(cases) else ""
    summary = vars(fit) | {"estimates": fit.estimates.to_dict("records")}
    show_sections(call, "Path model", [Section("Path model", path_tables({"all": fit}, note))], summary)


def realism(call: Call) -> None:
    """The realism-inconsistency analyses: boundary, ANOVAs, Moore's model and the path model.

    Both tables have participant, set1 and set2 (sixths of real, 0–6), and perhaps group. Ratings are on −3 to 3 in
    realism, eeriness, warmth and familiarity; `sensitivity` (0–1) gives Moore's k.
    """
    import pandas as pd

    from uvestudy.files.instruments import realism_frame, require_range
    from uvestudy.report.instruments.realism import realism_sections
    from uvestudy.stats.realism import INDICES
    from uvestudy.study.tasks.indices import ITEMS

    if not (call.args.choices or call.args.ratings):
        raise Refusal("Give a table of --choices, of --ratings, or both.")
    keys = ["participant", "group", "image", "set1", "set2"]
    chosen, rated = ["real", "milliseconds"], [*INDICES, *ITEMS, "inconsistency", "sensitivity"]
    choices = ratings = pd.DataFrame()
    if call.args.choices:
        table = read(call, call.args.choices, ["participant", "real"], keys + chosen, elsewhere=rated)
        choices = realism_frame(table, chosen)
        require_range(table, choices, ["real"], 0, 1, whole=True)
    if call.args.ratings:
        table = read(call, call.args.ratings, ["participant"], keys + rated, elsewhere=chosen)
        if not any(index in table for index in INDICES):
            table.require(INDICES)
        ratings = realism_frame(table, rated)
        require_range(table, ratings, [*INDICES, *ITEMS], -3, 3)
        require_range(table, ratings, ["sensitivity"], 0, 1)
    show_tables(call, "Realism inconsistency", realism_sections(choices, ratings))


def scales(call: Call) -> None:
    """Scores and Cronbach's α of questionnaire scales.

    TABLE has participant, scale, item and score, with reversed items already turned round.
    """
    from uvestudy.files.instruments import filled_frame, require_once
    from uvestudy.report.instruments.scales import scales_section

    table = read(call, call.args.table, ["participant", "scale", "item", "score"], ["block", "image"])
    scores = filled_frame(table, ["participant", "scale", "item"], may_be_empty=["score"])
    scores = scores.join(table.frame(texts=[name for name in ("block", "image") if name in table]))
    require_once(table, scores, ["participant", "scale", "item", "block", "image"])
    show_tables(call, "Questionnaire scales", [scales_section(scores)])


def comfort(call: Call) -> None:
    """Summarise the three-question comfort survey.

    TABLE has participant, image, realism (1–3), discomfort (1 or 0) and perhaps a 1 or 0 for each of eyes, mouth,
    nose, hair and others.
    """
    from uvestudy.files.instruments import filled_frame, require_range
    from uvestudy.report.instruments.comfort import survey_section
    from uvestudy.study.tasks.comfort import PARTS

    table = read(call, call.args.table, ["participant", "image", "realism", "discomfort"], [*PARTS, "collection"])
    answers = filled_frame(table, ["participant", "image"], ["realism", "discomfort", *PARTS])
    answers = answers.join(table.frame(texts=["collection"] if "collection" in table else []))
    require_range(table, answers, ["realism"], 1, 3)
    require_range(table, answers, ["discomfort", *PARTS], 0, 1, whole=True)
    show_tables(call, "The comfort survey", [survey_section(answers)])


def ranks(call: Call) -> None:
    """Average ranks, and their agreement with intended levels and with machines.

    TABLE has set, image and rank (1 is least strange; an average will do), and perhaps participant, level and
    source. Rows whose source is not `human` are a machine's.
    """
    from uvestudy.files.instruments import filled_frame, require_once, with_levels
    from uvestudy.report.instruments.ranking import ranking_section
    from uvestudy.stats.ranks import PEOPLE

    table = read(call, call.args.table, ["set", "image", "rank"], ["participant", "level", "source"])
    rows = with_levels(table, filled_frame(table, ["set", "image", "source"], ["rank"]))
    rows = rows.join(table.frame(labels=["participant"] if "participant" in table else []))
    require_once(table, rows, ["source", "participant", "set", "image"])
    human = rows["source"].str.casefold() == PEOPLE if "source" in rows else rows["rank"].notna()
    if not human.any():
        raise Refusal(f"{table.name} has no row whose source is “{PEOPLE}”. Add people's ranks to compare with.")
    people = rows[human]
    if "participant" in people and people["participant"].isna().any():
        people = people.drop(columns="participant")
    show_tables(call, "Ranking", [ranking_section(people, rows[~human])])


def read(
    call: Call, file: Path, required: Sequence[str], optional: Sequence[str] = (), elsewhere: Sequence[str] = ()
) -> "Table":
    """Read a table and print its notes. A --column for one of `elsewhere` is meant for the command's other table."""
    from uvestudy.files.tables import read_table

    options = table_options(call.args)
    options = replace(options, columns={name: to for name, to in options.columns.items() if name not in elsewhere})
    table = read_table(file, required, [name for name in optional if name not in required], options)
    for note in table.notes:
        print(note, file=sys.stderr)
    return table


def show_tables(call: Call, title: str, sections: Sequence[Section], **more: Any) -> None:
    """Under --json, every table by its name."""
    tables = {table.name: table.frame.to_dict("records") for table in Report(title, "", sections).tables}
    show_sections(call, title, sections, tables | more)
