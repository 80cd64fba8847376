"""A starter set: training lines that lite writes about a researcher's own faces, before she has any experts.

Each face is shown as it is, cut out, with another expression and with a fault. Every label is marked as a model's.
"""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL.Image import Image

from uvestudy.engines.lite.engine import LiteEngine
from uvestudy.errors import Refusal
from uvestudy.files.copies import copied_in
from uvestudy.files.images import png_bytes
from uvestudy.files.whole import whole_file, write_json_lines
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
_CUTOUTS = 2
_EXPRESSION = ("smile", "brow-tilt")
_FAULTS = ("eye-size", "eye-opening", "eye-symmetry", "black-eyes", "plastic-skin", "pale-skin")
_SIDE = 768


def write_starter_set(store: Store, folder: Path, teacher: LiteEngine, report: Reporter) -> None:
    """Write the lines and their pictures into `folder`. The test lines hold people's ratings and no text."""
    learnt, tested = starter_split(store, teacher.training_hashes)
    lines: list[dict[str, Any]] = []
    for done, stimulus in enumerate(learnt):
        report.progress("Labelling your faces with lite", done, len(learnt))
        lines += starter_lines(open_image(store, stimulus), stimulus.sha256, folder, teacher)
    if not lines:
        raise Refusal("lite found no clear face among your images. Import pictures that each show one face.")
    for stimulus in tested:
        ratings = {name: {"score": stimulus.ratings[name]} for name in SCORED_PARTS if name in stimulus.ratings}
        lines.append({"image": _saved(open_image(store, stimulus), stimulus.sha256, folder), "split": "test"} | ratings)
    write_json_lines(folder / LINES_FILE, lines)


def starter_lines(image: Image, name: str, folder: Path, teacher: LiteEngine) -> Iterator[dict[str, Any]]:
    """The lines of one face and of its copies. `name` names their pictures in `folder`, and seeds the copies."""
    for number, (picture, answer) in enumerate(_labelled(image, name, teacher)):
        parts: dict[str, dict] = {part: {"text": answer.parts[part].text} for part in PARTS}
        for part in SCORED_PARTS:
            parts[part] |= {"score": answer.parts[part].score, "score_source": "model"}
        path = _saved(picture, f"{name}-{number}", folder)
        yield {"image": path, "split": "train", "model": teacher.name, "review": "unreviewed", **parts}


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
    learnt = [stimulus for stimulus in stimuli if not copied_in(stimulus.phash, (s.phash for s in held_out))]
    unseen = [s for s in held_out if s in rated and not copied_in(s.phash, teachers_hashes)]
    return learnt, unseen


def _saved(picture: Image, name: str, folder: Path) -> str:
    path = f"images/{name}.png"
    with whole_file(folder / path) as draft:
        draft.write_bytes(png_bytes(picture))
    return path


def _labelled(image: Image, name: str, teacher: LiteEngine) -> Iterator[tuple[Image, Assessment]]:
    """The picture and its copies, each with the teacher's answer. Doubtful pictures are left out."""
    from uvestudy.faces.edits import edit
    from uvestudy.training.cutouts import cut_out, head_mask

    image.thumbnail((_SIDE, _SIDE))
    (answer,) = teacher.assess_many([image])
    if isinstance(answer, Refusal) or answer.warning:
        return
    yield image, answer
    for face in teacher.faces(image)[:1]:
        mask, chance = head_mask(image, face), random.Random(name)
        # The setting should move nothing, so a cut-out keeps the answer of its picture.
        for _ in range(_CUTOUTS):
            yield cut_out(image, face, mask, chance), answer
        # A real person has not agreed to be altered.
        changes = [] if REAL_PERSON in (answer.note or "") else [_EXPRESSION, [chance.choice(_FAULTS)]]
        edited = [edit(image, face.landmarks, {key: _amount(key, chance) for key in keys}) for keys in changes]
        for picture, label in zip(edited, teacher.assess_many(edited), strict=True):
            if not (isinstance(label, Refusal) or label.warning):
                yield cut_out(picture, face, mask, chance), label


def _amount(name: str, chance: random.Random) -> float:
    """At least halfway to one end of an edit's range."""
    from uvestudy.faces.edits import EDITS

    chosen = EDITS[name]
    end = chance.choice([end for end in (chosen.low, chosen.high) if end != chosen.neutral])
    return chosen.neutral + (end - chosen.neutral) * chance.uniform(0.5, 1)
