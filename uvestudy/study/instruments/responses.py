"""The counted participants' answers to the other instruments, as the tidy tables that `stats` takes."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pandas as pd

from uvestudy.files.checks import ONE_GROUP
from uvestudy.store.database import Store
from uvestudy.study.answers import Answer, answers_of
from uvestudy.study.instruments.collections import entity_of
from uvestudy.study.instruments.rankers import set_label
from uvestudy.study.stimuli import Stimulus, list_stimuli
from uvestudy.study.studies import Study
from uvestudy.study.tasks import task_of
from uvestudy.study.tasks.indices import ITEMS, index_of

_KINDS = ("choice", "indices", "comfort", "ranking", "questionnaire")


@dataclass(frozen=True)
class Responses:
    """Each has `participant`, and is empty if nobody has answered such a block.

    choices: every attempt but the practice; `real` is empty where the trial ran out or was paused.
    indices: the items, and each index as the mean of its three.
    scales: questionnaire items named like dti_1, dti_2…, with `share` the score's place on its scale, 0–1.
    """

    choices: pd.DataFrame
    indices: pd.DataFrame
    comfort: pd.DataFrame
    ranks: pd.DataFrame
    scales: pd.DataFrame


def responses_of(store: Store, study: Study) -> Responses:
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    if any(block.kind in _KINDS for block in study.blocks):
        library = {stimulus.id: stimulus for stimulus in list_stimuli(store, None, None)}
        for answer in answers_of(store, study):
            if answer.trial.kind in _KINDS:
                found = _rows(study, answer, library)
                rows[answer.trial.kind] += [{"participant": str(answer.participant.id), **row} for row in found]
    choices, indices, comfort, ranks, scales = (pd.DataFrame(rows[kind]) for kind in _KINDS)
    for index in dict.fromkeys(index_of(item) for item in ITEMS if item in indices):
        indices[index] = indices[[item for item in ITEMS if index_of(item) == index]].mean(axis=1)
    return Responses(choices.astype({"real": float}) if len(choices) else choices, indices, comfort, ranks, scales)


def sensitivity_of(study: Study, scales: pd.DataFrame) -> pd.Series:
    """Each participant's k for Moore's model, 0–1; empty if the study does not ask the scale that its block names."""
    names = [block.options["sensitivity_scale"] for block in study.blocks if block.kind == "indices"]
    if scales.empty:
        return pd.Series(dtype=float)
    return scales[scales["scale"].isin(names)].groupby("participant")["share"].mean().dropna()


def _rows(study: Study, answer: Answer, library: dict[int, Stimulus]) -> list[dict[str, Any]]:
    trial = answer.trial
    rows = task_of(trial.kind).rows(trial, answer.response)
    if trial.kind == "questionnaire":
        return _scale_rows(answer, rows, library)
    if trial.kind == "ranking":
        name = set_label(study, trial.block, trial.secret["set"])
        shown = [library[row["stimulus"]] for row in rows]
        return [
            {"set": name, "image": image.name, "level": image.levels.get("level"), "rank": row["rank"]}
            for row, image in zip(rows, shown, strict=True)
        ]
    image = library[trial.stimuli[0]]
    if trial.kind == "comfort":
        return [{"collection": image.collection, "image": image.name, **rows[0]}]
    about = {"group": image.category or ONE_GROUP, "entity": entity_of(image), "image": image.name, **image.levels}
    if trial.kind == "indices":
        return [about | {row["item"]: row["rating"] for row in rows}]
    timed = {"real": rows[0]["real"], "milliseconds": answer.milliseconds, "ended": rows[0]["ended"]}
    return [] if trial.detail["practice"] else [about | timed]


def _scale_rows(answer: Answer, rows: list[dict[str, Any]], library: dict[int, Stimulus]) -> list[dict[str, Any]]:
    about = {"block": answer.trial.block + 1, "image": "".join(library[one].name for one in answer.trial.stimuli)}
    return [
        about
        | {"scale": numbered[1], "item": row["item"], "score": row["score"]}
        | {"share": (row["score"] - item["low"]) / (item["high"] - item["low"])}
        for item, row in zip(answer.trial.detail["items"], rows, strict=True)
        if item["type"] == "scale"
        and row["score"] is not None
        and (numbered := re.fullmatch(r"(.+?)[_ .-]?\d+", item["name"]))
    ]
