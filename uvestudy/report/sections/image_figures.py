"""Two figures made of the study's images: the stimulus grid, and examples as in the paper's Figure 7."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from PIL import Image, ImageOps

from uvestudy.files.text import counted, listed
from uvestudy.report.document import Figure
from uvestudy.report.formats import number
from uvestudy.report.study_data import StudyData
from uvestudy.stats.conventions import HUMAN
from uvestudy.stats.cue_counts import by_image
from uvestudy.stats.cue_scores import ranked_models
from uvestudy.stats.cues import F1, MATCH_LEVELS, Level
from uvestudy.store.studies import Sampled
from uvestudy.study.sampling import BINS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_TILE, _GAP = 112, 16
_MOST_IN_CELL, _MOST_WITHOUT_CELLS = 12, 60
_MOST_CUES, _CUE_WIDTH = 6, 34


def grid_figure(data: StudyData) -> Figure:
    """The study's images in their cells, or side by side if it has none."""
    sample = sorted(data.sample, key=lambda sampled: sampled.stimulus.name)
    binned = any(sampled.cell for sampled in sample)
    if binned:
        cells = [[[s for s in sample if s.cell == f"{x}/{y}"][:_MOST_IN_CELL] for x in BINS] for y in reversed(BINS)]
    else:
        cells = [[sample[:_MOST_WITHOUT_CELLS]]]
    mosaic, shown = _mosaic(data, cells), sum(len(cell) for row in cells for cell in row)

    def draw(canvas: "Canvas") -> None:
        from uvestudy.report.pictures import show_picture

        axes = canvas.subplots()
        show_picture(axes, mosaic, (0, 3, 0, 3))
        if not binned:
            axes.set_axis_off()
            return
        axes.set_xticks([0.5, 1.5, 2.5], BINS)
        axes.set_yticks([0.5, 1.5, 2.5], BINS)
        axes.hlines([1, 2], 0, 3, color="0.6", linewidth=0.6)
        axes.vlines([1, 2], 0, 3, color="0.6", linewidth=0.6)
        axes.tick_params(length=0)
        axes.set(xlabel="Human-likeness", ylabel="Affinity")

    which = f"The study's {counted(shown, 'image')}"
    if shown < len(sample):
        which = f"The first {shown:,} by name of the study's {len(sample):,} images"
    caption = f"{which}{', by rated human-likeness and affinity' if binned else ''}."
    alt = f"A grid of {counted(shown, 'thumbnail')}{', in nine cells' * binned}."
    return Figure("stimulus-grid", caption, draw, (6.5, 0.4 + 6 * mosaic.height / mosaic.width), alt)


def _mosaic(data: StudyData, cells: list[list[list[Sampled]]]) -> Image.Image:
    fullest = max(len(cell) for row in cells for cell in row)
    across = math.ceil(math.sqrt(fullest * 1.3))
    width, height = across * _TILE + _GAP, math.ceil(fullest / across) * _TILE + _GAP
    mosaic = Image.new("RGB", (width * len(cells[0]), height * len(cells)), "white")
    for row, of_row in enumerate(cells):
        for column, cell in enumerate(of_row):
            for place, sampled in enumerate(cell):
                tile = ImageOps.pad(data.thumbnails[sampled.stimulus.name], (_TILE - 4, _TILE - 4), color="white")
                down, along = divmod(place, across)
                mosaic.paste(
                    tile, (column * width + along * _TILE + _GAP // 2, row * height + down * _TILE + _GAP // 2)
                )
    return mosaic


def examples_figure(data: StudyData, level: Level, min_support: int) -> list[Figure]:
    """The examples are chosen by rule, so that none is picked to flatter a model. There are none without a score."""
    scores = {model: level.counts(model, min_support).scores()[:, F1] for model in level.by_model}
    ranked = ranked_models(level, min_support) if scores else []
    models = list(dict.fromkeys([*ranked[:1], *ranked[-1:]]))
    f1 = pd.DataFrame(scores, level.images)[models].dropna()
    if f1.empty:
        return []
    order = f1[models[0]].sort_values(kind="stable").index
    images = list(dict.fromkeys(order[[3 * len(order) // 4, len(order) // 4]]))
    cues = by_image(level, min_support).sort_values("support", ascending=False, kind="stable")
    cues["cue"] = [" · ".join(cue) for cue in cues[MATCH_LEVELS[level.name]].to_numpy()]
    rows = {image: _columns(data, image, cues[cues.image == image], f1.loc[image, models]) for image in images}
    heights = [max(10, *(len(lines) for lines in columns)) for columns in rows.values()]

    def draw(canvas: "Canvas") -> None:
        from uvestudy.report.pictures import show_picture

        ratios: dict[str, Any] = {"height_ratios": heights, "width_ratios": [0.6] + [1] * (1 + len(models))}
        panels = canvas.subplots(len(images), 2 + len(models), squeeze=False, **ratios)
        for (image, columns), (picture, *others) in zip(rows.items(), panels, strict=True):
            show_picture(picture, data.thumbnails[image])
            picture.set(anchor="N")
            picture.set_axis_off()
            for axes, lines in zip(others, columns, strict=True):
                _write(axes, lines)

    caption = (
        f"Cues at the {level.name} level for the images at the upper and lower quartile of F1 for {models[0]}"
        f"{f', the model with the highest matched F1, beside {models[-1]}, with the lowest' if models[1:] else ''}. "
        f"✓ is in the people's reference and ✗ is not; missed are those of people's first {_MOST_CUES} that the model "
        "lacks. As in Figure 7 of the UVE-PCoT paper."
    )
    alt = f"The images {listed(images)}, each beside people's and models' cues, which “Each image” gives as text."
    return [Figure("cues-examples", caption, draw, (7.2, 0.2 + 0.125 * (sum(heights) + len(heights))), alt)]


def _columns(data: StudyData, image: str, cues: pd.DataFrame, f1: pd.Series) -> list[list[str]]:
    """The lines of text for people and for each model, with the heading first."""
    people = cues[(cues.source == HUMAN) & cues.in_reference].head(_MOST_CUES)
    rated = data.rated_affinity[1].get(image, math.nan)
    predicted = data.predictions[data.predictions.image == image].set_index("model").predicted
    named = [f"{row.cue} ×{row.support}" for row in people.itertuples()]
    columns = [["People", *_affinity("Rated", rated), *_wrapped(named)]]
    for model, score in f1.items():
        own = cues[cues.source == model]
        said = [f"{'✓' if row.in_reference else '✗'} {row.cue}" for row in own.head(_MOST_CUES).itertuples()]
        said += [f"and {len(own) - _MOST_CUES} more"] * (len(own) > _MOST_CUES)
        said += [f"missed: {cue}" for cue in people.cue[~people.cue.isin(own.cue)]]
        heading = f"{textwrap.shorten(str(model), 22, placeholder='…')}, F1 {number(score, 'unit')}"
        columns.append([heading, *_affinity("Predicted", predicted.get(model, math.nan)), *_wrapped(said)])
    return columns


def _affinity(how: str, value: float) -> list[str]:
    return [] if math.isnan(value) else [f"{how} affinity {value:.1f}"]


def _wrapped(entries: Sequence[str]) -> list[str]:
    return [line for entry in entries for line in textwrap.wrap(entry, _CUE_WIDTH, subsequent_indent="   ")]


def _write(axes: "Axes", lines: list[str]) -> None:
    axes.set_axis_off()
    place: dict[str, Any] = {
        "xy": (0, 1),
        "xycoords": "axes fraction",
        "textcoords": "offset points",
        "va": "top",
        "in_layout": False,
    }
    axes.annotate(lines[0], xytext=(0, 0), fontsize=7, fontweight="bold", **place)
    axes.annotate("\n".join(lines[1:]), xytext=(0, -11), fontsize=6.5, **place)
