"""The two figures of the cue scores."""

import textwrap
from typing import TYPE_CHECKING

import pandas as pd

from uvestudy.report.document import Figure
from uvestudy.report.figures import COLOURS, series_style
from uvestudy.stats.cues import LEVELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

PEOPLE = "People"


def score_figure(scores: pd.DataFrame) -> Figure:
    models = list(scores.model[scores.kind == "model"].unique())

    def draw(canvas: "Canvas") -> None:
        panels = canvas.subplots(1, len(LEVELS), sharex=True, sharey=True)
        for axes, level in zip(panels, LEVELS, strict=True):
            _score_panel(axes, scores[scores.level == level])
            axes.set(title=f"{level.capitalize()} level", xlabel="F1")
        panels[0].set_yticks(range(len(models)), [textwrap.fill(model, 24) for model in models])
        panels[0].set(ylim=(len(models) - 0.4, -0.6), xlim=(0, min(1.02, 1.08 * panels[0].get_xlim()[1])))
        canvas.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)

    caption = (
        "F1 of each model against the people's cues, with 95% intervals, beside two yardsticks: one participant "
        "scored against the others, and the model's cues for other images (chance)."
    )
    return Figure("cues-f1", caption, draw, size=(6.5, 1.45 + 0.36 * len(models)))


def _score_panel(axes: "Axes", scores: pd.DataFrame) -> None:
    people = scores[scores.kind == "people"].iloc[0]
    if people.images:
        axes.axvline(people.f1, color="0.2", linestyle="--", linewidth=0.9, label=PEOPLE)
    if pd.notna(people.f1_low):
        axes.axvspan(people.f1_low, people.f1_high, color="0.88", linewidth=0, zorder=0)
    for kind, offset, colour, face in [("model", -0.1, COLOURS[0], COLOURS[0]), ("chance", 0.18, "0.45", "white")]:
        rows = scores[scores.kind == kind]
        places = [place + offset for place in range(len(rows))]
        axes.hlines(places, rows.f1_low, rows.f1_high, color=colour, linewidth=1.1)
        axes.plot(rows.f1, places, "o", color=colour, markerfacecolor=face, label=kind.capitalize(), clip_on=False)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")


def support_figure(support: pd.DataFrame) -> Figure:
    models = sorted(set(support.model) - {""})

    def draw(canvas: "Canvas") -> None:
        panels = canvas.subplots(1, len(LEVELS), sharex=True, sharey=True)
        for axes, level in zip(panels, LEVELS, strict=True):
            rows = support[support.level == level]
            for number, model in enumerate(models):
                own = rows[rows.model == model]
                axes.plot(own.min_support, own.f1, label=textwrap.fill(model, 32), **series_style(number))
            if (people := rows[rows.model == ""]).f1.notna().any():
                axes.plot(people.min_support, people.f1, "--x", color="0.2", linewidth=0.9, label=PEOPLE)
            axes.set(title=f"{level.capitalize()} level")
            axes.locator_params(axis="x", integer=True, min_n_ticks=1)
            axes.grid(axis="y")
        panels[0].set(ylabel="F1", ylim=(0, min(1.02, 1.05 * panels[0].get_ylim()[1])))
        panels[1].set(xlabel="Participants who must name a cue for it to enter the reference")
        canvas.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)

    caption = (
        "F1 as the reference narrows from every cue that anyone named to the cues that many share. The union, at 1, "
        "favours a model that says much. Points further right may rest on fewer images."
    )
    return Figure("cues-support-curve", caption, draw, size=(6.5, 2.7 + 0.18 * (len(models) // 3)))
