"""Cue identification: the paper's Tables 8–10, with what a reader needs to judge them."""

import pandas as pd

from uvestudy.files.text import counted, listed
from uvestudy.report.document import Block, Caution, Column, Paragraph, Section, Table
from uvestudy.report.formats import estimate
from uvestudy.report.sections.cue_figures import PEOPLE, score_figure, support_figure
from uvestudy.stats.bootstrap import Resampling
from uvestudy.stats.cue_breakdowns import by_cell, by_cue, by_support, cues_per_image
from uvestudy.stats.cue_scores import polarity_agreement, pooled_counts, score_level
from uvestudy.stats.cues import LEVELS, Level, index_cues

_PAPER_TABLE = {"attribute": 8, "deviation": 9, "polarity": 10}
_MEASURES = [Column("precision", "Precision", "unit"), Column("recall", "Recall", "unit"), Column("f1", "F1", "unit")]
_LEVEL, _MODEL = Column("level", "Level", "group"), Column("model", "Model", "text")
_IMAGES = Column("images", "Images", "count")
_CUES_LISTED = 5
_BIN_ORDER = {"low": "0", "mid": "1", "medium": "1", "high": "2"}


def cue_sections(cues: pd.DataFrame, min_support: int, resampling: Resampling) -> list[Section]:
    """From a cue table, which may give each image's `cell` too."""
    levels = index_cues(cues)
    if reason := _nothing_to_score(levels["attribute"], min_support):
        return [Section("Cue identification", [Paragraph(reason)])]
    results = [score_level(level, min_support, resampling) for level in levels.values()]
    scores = pd.concat([result.scores for result in results], ignore_index=True)
    main: list[Block] = [
        Paragraph(_headline(scores, levels, min_support)),
        *_left_out(levels, min_support),
        score_figure(scores),
        *(_score_table(name, scores, min_support, resampling) for name in levels),
        _comparisons(pd.concat([result.comparisons for result in results], ignore_index=True), resampling),
    ]
    details: list[Block] = [
        support_figure(support := pd.concat([by_support(level, min_support) for level in levels.values()])),
        _support_table(support),
        _verbosity(levels, min_support),
        _pooled(levels, min_support),
        _polarity(levels, min_support, resampling),
        *_cells(levels, min_support, cues),
        *_errors(by_cue(levels["deviation"], min_support)),
    ]
    return [Section("Cue identification", main), Section("Behind the cue scores", details)]


def _nothing_to_score(level: Level, min_support: int) -> str | None:
    if not level.by_model:
        return "No model has described these images, so there is nothing to score."
    if not level.reference(min_support).nnz:
        return f"No cue was named by {counted(min_support, 'participant')} or more, so no image has a reference."
    return None


def _headline(scores: pd.DataFrame, levels: dict[str, Level], min_support: int) -> str:
    level = "deviation" if scores[scores.level == "deviation"].images.any() else "attribute"
    rows = scores[scores.level == level]
    models = rows[rows.kind == "model"]
    best = models.loc[models.f1.idxmax()]
    people = rows[rows.kind == "people"].iloc[0]
    chance = rows[(rows.kind == "chance") & (rows.model == best.model)].iloc[0]
    rank = f", the highest of the {len(models)} models" if len(models) > 1 else ""
    sentences = [f"At the {level} level, {best.model} has an F1 of {estimate(best, 'f1')}{rank}."]
    if people.images:
        said = cues_per_image(levels[level], min_support).set_index(["kind", "model"]).cues
        sentences.append(
            f"One participant, scored against the others, has {estimate(people, 'f1')}, with "
            f"{said['participant', '']:.1f} cues per image to the model's {said['model', best.model]:.1f}."
        )
    if chance.images:
        sentences.append(f"Against other images' references, which is chance, the model has {estimate(chance, 'f1')}.")
    return " ".join(sentences)


def _left_out(levels: dict[str, Level], min_support: int) -> list[Caution]:
    empty = {name: int((level.reference(min_support).sum(axis=1) == 0).sum()) for name, level in levels.items()}
    if not any(empty.values()):
        return []
    counts = listed([f"{count:,} at the {name} level" for name, count in empty.items() if count])
    total = counted(len(levels["attribute"].images), "image")
    return [Caution(f"Of {total}, some have no cue in the people's reference and are left out: {counts}.")]


def _score_table(level: str, scores: pd.DataFrame, min_support: int, resampling: Resampling) -> Table:
    rows = scores[scores.level == level]
    names = {"model": "{}", "people": PEOPLE, "chance": "Chance for {}"}
    frame = rows.assign(source=[names[kind].format(model) for kind, model in zip(rows.kind, rows.model, strict=True)])
    return Table(
        f"cues-{level}",
        f"Cue identification at the {level} level",
        frame,
        [Column("source", "Source", "text"), _IMAGES, *_MEASURES],
        f"A match needs the same {listed(LEVELS[level])}. The reference is every cue named by at least "
        f"{counted(min_support, 'participant')}. Means over images, with 95% intervals from "
        f"{resampling.resamples:,} resamples. People: each participant against the others. Chance: the model's cues "
        f"for each other image. As in Table {_PAPER_TABLE[level]} of the UVE-PCoT paper.",
    )


def _comparisons(tests: pd.DataFrame, resampling: Resampling) -> Table:
    """The levels stand side by side, so that six models' comparisons fit on a page."""
    keys = ["model", "family", "against"]
    frame, columns = tests[keys].drop_duplicates(), [_MODEL, Column("against", "Against", "text")]
    for level, rows in tests.groupby("level", sort=False):
        frame = frame.join(rows.drop(columns="level").set_index(keys).add_prefix(f"{level}_"), on=keys)
        columns += [Column(f"{level}_difference", f"ΔF1, {level}", "unit"), Column(f"{level}_p_holm", "p", "p")]
    return Table(
        "cues-comparisons",
        "Paired comparisons of F1 at each level",
        frame,
        columns,
        "Positive differences favour the model. Intervals (95%, unadjusted) and two-sided p values come from one "
        f"bootstrap over images, whose least possible p is {2 / (resampling.resamples + 1):.2g}. Each p is "
        "Holm-adjusted within its level and family: between models, against people, against chance.",
    )


def _support_table(support: pd.DataFrame) -> Table:
    keys = ["level", "min_support", "images", "reference_cues"]
    wide, models = _model_columns(support.assign(model=support.model.replace("", PEOPLE)), keys)
    sizes = [Column("min_support", "Support", "count"), _IMAGES, Column("reference_cues", "Reference cues")]
    return Table(
        "cues-support",
        "F1 by the number of participants who must name a cue",
        wide,
        [_LEVEL, *sizes, *models],
        "Reference cues: the mean for each image that has any. Other images are left out of that row.",
    )


def _verbosity(levels: dict[str, Level], min_support: int) -> Table:
    sizes = {name: cues_per_image(level, min_support) for name, level in levels.items()}
    first = sizes["attribute"]
    frame = pd.DataFrame(
        {
            "source": first.model.mask(first.kind == "participant", "One participant"),
            **{name: size.cues for name, size in sizes.items()},
            "silent": first.silent.mask(first.kind == "reference"),
        }
    )
    frame.loc[first.kind == "reference", "source"] = "The reference"
    counts = [Column(name, name.capitalize()) for name in levels]
    return Table(
        "cues-per-image",
        "Cues per image from each source, at each level",
        frame,
        [Column("source", "Source", "text"), *counts, Column("silent", "Silent", "count")],
        "Against a long reference, a source that says more gains recall at little cost. Silent: how often the "
        "source named no cue for an image, which scores 0.",
    )


def _pooled(levels: dict[str, Level], min_support: int) -> Table:
    return Table(
        "cues-pooled",
        "Counts pooled over images, and the scores that they give",
        pd.concat([pooled_counts(level, min_support) for level in levels.values()]),
        [_LEVEL, _MODEL, *(Column(key, key.upper(), "count") for key in ("tp", "fp", "fn")), *_MEASURES],
        "TP: named by both. FP: by the model alone. FN: by people alone. Pooled F1 is the harmonic mean of pooled "
        "precision and recall; the mean of the images' F1 is not.",
    )


def _polarity(levels: dict[str, Level], min_support: int, resampling: Resampling) -> Table:
    counts = [Column("matched", "Matched triples", "count"), Column("same_polarity", "Same polarity", "count")]
    return Table(
        "cues-polarity-agreement",
        "Agreement on polarity among matched triples",
        polarity_agreement(levels["deviation"], levels["polarity"], min_support, resampling),
        [_MODEL, *counts, Column("agreement", "Share", "unit")],
        "A triple agrees when a polarity that the model gave it is in the reference too. With 95% intervals.",
    )


def _cells(levels: dict[str, Level], min_support: int, cues: pd.DataFrame) -> list[Table]:
    cells = cues.reindex(columns=["image", "cell"]).dropna().groupby("image").cell.first()
    if cells.empty:
        return []
    frame = pd.concat(
        [by_cell(level, min_support, cells).sort_values("cell", key=_in_order) for level in levels.values()]
    )
    wide, models = _model_columns(frame, ["level", "cell", "images"])
    note = "A cell is named by its human-likeness, then its affinity. Cells hold few images: read them as description."
    columns = [_LEVEL, Column("cell", "Cell", "text"), _IMAGES, *models]
    return [Table("cues-cells", "F1 in each cell of the design", wide, columns, note)]


def _in_order(cells: pd.Series) -> pd.Series:
    return cells.map(lambda cell: "/".join(_BIN_ORDER.get(part, part) for part in cell.split("/")))


def _model_columns(frame: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, list[Column]]:
    """A column of F1 for each model, with the rows in the order in which they first come."""
    wide, models = frame[keys].drop_duplicates(), sorted(set(frame.model), key=lambda name: (name == PEOPLE, name))
    for model in models:
        wide = wide.merge(frame.loc[frame.model == model, [*keys, "f1"]].rename(columns={"f1": f"f1 of {model}"}))
    return wide, [Column(f"f1 of {model}", model, "unit") for model in models]


def _errors(counts: pd.DataFrame) -> list[Table]:
    counts = counts.assign(cue=counts[LEVELS["deviation"]].agg(" · ".join, axis=1))
    kinds = {
        "missed": ("The cues that each model most often misses", Column("people", "In the reference", "count")),
        "invented": ("The cues that each model most often invents", Column("named", "Named by the model", "count")),
    }
    tables = []
    for kind, (caption, total) in kinds.items():
        ranked = counts[counts[kind] > 0].sort_values(["model", kind, "cue"], ascending=[True, False, True])
        frame = ranked.groupby("model").head(_CUES_LISTED)[["model", "cue", total.key, kind]]
        columns = [
            Column("model", "Model", "group"),
            Column("cue", "Cue", "text"),
            total,
            Column(kind, kind.title(), "count"),
        ]
        note = f"Numbers of images, at the deviation level; the first {_CUES_LISTED} for each model."
        unseen = " An invented cue is one outside the image's reference; it may still be visible." * (
            kind == "invented"
        )
        if len(frame):
            tables.append(Table(f"cues-{kind}", caption, frame, columns, note + unseen))
    return tables
