"""A starter set: training lines that lite writes about a researcher's own faces, before she has any experts.

Each face is labelled as it is, cut out on another background, and with a few edits. Every label is marked as a model's.
"""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL.Image import Image

from uvestudy.engines.base import Engine
from uvestudy.errors import Refusal
from uvestudy.files.copies import near_copy
from uvestudy.files.images import png_bytes
from uvestudy.files.whole import write_json_lines
from uvestudy.jobs import Reporter
from uvestudy.library import list_stimuli, open_image
from uvestudy.pcot.assessment import PARTS, REAL_PERSON, SCORED_PARTS, Assessment
from uvestudy.rationales.export import LINES_FILE
from uvestudy.rationales.splitting import PAPER_SEED, PAPER_TEST_SHARE, split_stimuli
from uvestudy.store.database import Store
from uvestudy.store.stimuli import Stimulus

# A few hundred lines teach little with the paper's loss and rate, which were set for people's reviewed rationales.
RECIPE_CHANGES = ("epochs=3", "loss.score_weight=5", "loss.score_spread=0.4")
LEAST_RATE = 1e-4
_EDITS = ("eye-size", "eye-opening", "eye-symmetry", "black-eyes", "smile", "brow-tilt", "plastic-skin", "pale-skin")
_EDITS_EACH = 2
_SIDE = 768


def write_starter_set(store: Store, folder: Path, teacher: Engine, report: Reporter) -> None:
    """Write the lines and their pictures into `folder`. The test lines hold people's ratings and no text."""
    learnt, tested = starter_split(store, teacher.training_hashes)
    (folder / "images").mkdir(parents=True)
    lines: list[dict[str, Any]] = []

    def add(picture: Image, split: str, fields: dict[str, Any]) -> None:
        name = f"images/{len(lines)}.png"
        (folder / name).write_bytes(png_bytes(picture))
        lines.append({"image": name, "split": split, **fields})

    for done, stimulus in enumerate(learnt):
        report.progress("Labelling your faces with lite", done, len(learnt))
        for picture, answer in _labelled(open_image(store, stimulus), teacher, random.Random(stimulus.sha256)):
            parts = {name: {"text": answer.parts[name].text} for name in PARTS}
            scores = {name: {"score": answer.parts[name].score, "score_source": "model"} for name in SCORED_PARTS}
            fields = {name: part | scores.get(name, {}) for name, part in parts.items()}
            add(picture, "train", {"model": teacher.name, "review": "unreviewed", **fields})
    if not lines:
        raise Refusal("lite found no clear face among your images. Import pictures that each show one face.")
    for stimulus in tested:
        ratings = {name: {"score": stimulus.ratings[name]} for name in SCORED_PARTS if name in stimulus.ratings}
        add(open_image(store, stimulus), "test", ratings)
    write_json_lines(folder / LINES_FILE, lines)


def starter_split(store: Store, teachers_hashes: tuple[str, ...]) -> tuple[list[Stimulus], list[Stimulus]]:
    """The faces to learn from, and the rated ones to test on.

    The test side is that of the UVE-R export, less any face whose rating the teacher learnt and could pass on.
    """
    stimuli = list_stimuli(store, None)
    if not stimuli:
        raise Refusal("There are no faces to learn from yet. Import some first; they need no ratings.")
    rated = [stimulus for stimulus in stimuli if "affinity" in stimulus.ratings]
    sides = split_stimuli(rated, PAPER_TEST_SHARE, PAPER_SEED) if rated else {}
    held_out = [stimulus for stimulus in stimuli if sides.get(stimulus.id, stimulus.split) == "test"]
    learnt = [stimulus for stimulus in stimuli if not any(near_copy(stimulus.phash, s.phash) for s in held_out)]
    unseen = [s for s in held_out if s in rated and not any(near_copy(s.phash, seen) for seen in teachers_hashes)]
    return learnt, unseen


def _labelled(image: Image, teacher: Engine, chance: random.Random) -> Iterator[tuple[Image, Assessment]]:
    """The picture and its variants, each with the teacher's answer. Doubtful pictures are left out."""
    image.thumbnail((_SIDE, _SIDE))
    (answer,) = teacher.assess_many([image])
    if isinstance(answer, Refusal) or answer.warning:
        return
    yield image, answer
    # A real person has not agreed to be altered.
    variants = list(_variants(image, chance, edits=0 if REAL_PERSON in (answer.note or "") else _EDITS_EACH))
    for variant, label in zip(variants, teacher.assess_many(variants), strict=True):
        if not (isinstance(label, Refusal) or label.warning):
            yield variant, label


def _variants(image: Image, chance: random.Random, edits: int) -> Iterator[Image]:
    from uvestudy.faces.edits import EDITS, edit
    from uvestudy.faces.finder import find_faces
    from uvestudy.training.cutouts import cut_out

    for face in find_faces(image)[:1]:
        yield cut_out(image, face, chance)
        for chosen in (EDITS[name] for name in chance.sample(_EDITS, edits)):
            end = chance.choice([end for end in (chosen.low, chosen.high) if end != chosen.neutral])
            amount = chosen.neutral + (end - chosen.neutral) * chance.uniform(0.5, 1)
            yield edit(image, face.landmarks, {chosen.name: amount})
