"""A recipe says how a set of stimuli is made, fully enough to make it again from the same source pictures."""

import itertools
import json
import math
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from uvestudy import __version__
from uvestudy.errors import Refusal
from uvestudy.faces.edits import EDITS, checked, usual_levels
from uvestudy.files.checks import ONE_GROUP
from uvestudy.files.images import MAX_SIDE, file_bytes
from uvestudy.files.text import counted, listed
from uvestudy.measures.realism import POINTS
from uvestudy.study.forms import filled
from uvestudy.study.tasks.base import Form
from uvestudy.workshop.generators import MAX_SEED

Kind = Literal["graded", "morph", "blends", "framed", "generated", "cartoon"]

MOST_PICTURES = 500
MOST_STEPS = 101
USUAL_SIDE = 512
# Raised whenever framing or morphing changes, so that an older recipe can say that it would now give other pictures.
METHOD = 2
_SMALLEST_SIDE = 64


class Source(Form):
    """A picture that the set is made from. `sha256` is of its pixels."""

    # It becomes the start of files' names, so it names no folder.
    name: str = Field(pattern=r"^[^/\\\x00]+$")
    sha256: str
    landmarks: list[tuple[float, float]] | None = None


class Product(Form):
    """A picture of the set. A generated one has its model, prompt and seed."""

    name: str
    sha256: str
    model: str | None = None
    prompt: str | None = None
    seed: int | None = None
    strength: float | None = None


class Recipe(Form):
    """`frame` is the side to which faces are cropped, or 0. `products` is filled in once the set is made.

    `anyway` makes a morph even of a pair that would be refused as too unlike.
    `method` numbers the way in which the pictures were framed and morphed. The first recipes did not record it.
    """

    kind: Kind
    vary: dict[str, list[float]] = Field({}, title="Features")
    steps: int = Field(7, ge=2, le=MOST_STEPS, title="Steps")
    frame: int = Field(0, ge=0, le=MAX_SIDE, title="Frame")
    oval: bool = False
    anyway: bool = False
    group: str = ONE_GROUP
    subject: str = Field("a person", min_length=1, max_length=200, title="Subject")
    image_model: str = ""
    seed: int = Field(1, ge=1, le=MAX_SEED - MOST_PICTURES, title="Seed")
    version: str = __version__
    method: int = 1
    sources: list[Source] = Field([])
    products: list[Product] = Field([])

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.kind == "graded" and not 1 <= len(self.vary) <= 2:
            raise ValueError("A graded set varies one feature, or crosses two.")
        for name, levels in self.vary.items():
            for level in levels:
                checked({name: level})
            if len({f"{level:g}" for level in levels}) < max(len(levels), 2):
                raise ValueError(f"{name} needs two or more levels, each given once, such as {usual_levels(name)}.")
        if 0 < self.frame < _SMALLEST_SIDE:
            raise ValueError(f"A frame is {_SMALLEST_SIDE} to {MAX_SIDE:,} pixels a side, not {self.frame}.")
        return self

    @property
    def side(self) -> int:
        """The side of the set's square pictures, or 0 where each keeps its source's size."""
        return self.frame or (USUAL_SIDE if self.oval or self.kind in ("framed", "generated") else 0)

    @property
    def generates(self) -> bool:
        return self.kind == "generated" or (self.kind == "cartoon" and bool(self.image_model))

    @property
    def levels(self) -> list[dict[str, float]]:
        """The levels of each picture of a graded face or of a morph, in order. Other kinds have fixed levels."""
        if self.kind == "morph":
            return [{"morph": round(step / (self.steps - 1), 4)} for step in range(self.steps)]
        crossed = itertools.product(*map(sorted, self.vary.values())) if self.kind == "graded" else ()
        return [dict(zip(self.vary, levels, strict=True)) for levels in crossed]

    @property
    def outdated(self) -> str | None:
        """How the pictures would differ if they were made now, or None if they would not."""
        changes = [
            *(["hair and clothes now change by degrees"] if self.kind in ("morph", "blends") else []),
            *(["the frame is wider and no longer stretches a neck to fill it"] if self._is_framed else []),
        ]
        if self.method >= METHOD or not changes:
            return None
        return f"An earlier version made this set. Its pictures would be made differently now: {listed(changes)}."

    @property
    def _is_framed(self) -> bool:
        return bool(self.side) and not self.generates

    def count(self, faces: int) -> int:
        """How many pictures it makes of that many faces. A number of faces that it cannot use is refused."""
        if self.kind in ("morph", "blends"):
            if faces != 2:
                raise Refusal(f"This set is made from two faces, not {faces}.")
            return self.steps if self.kind == "morph" else len(POINTS)
        each = {"graded": math.prod(map(len, self.vary.values())), "framed": 1, "generated": 5, "cartoon": 2}[self.kind]
        if not 0 < faces * each <= MOST_PICTURES:
            raise Refusal(f"That would be {faces * each:,} pictures, and a set may have 1 to {MOST_PICTURES}.")
        return faces * each

    def in_words(self) -> str:
        """How the set was made, in a few sentences for a methods section."""
        names = [source.name for source in self.sources]
        faces = listed(names) if len(names) <= 2 else counted(len(names), "face")
        levels = [f"{EDITS[name].label.lower()} at {listed([f'{v:g}' for v in at])}" for name, at in self.vary.items()]
        how = f"the image model {self.image_model} (seed {self.seed})" if self.generates else "a stylising filter"
        made = {
            "graded": f"Versions of {faces} were made with {', crossed with '.join(levels)}.",
            "morph": f"A morph in shape and colour ran between {faces}, in {self.steps} equal steps.",
            "blends": f"The second of {faces} was warped to the shape of the first, and they were blended by sixths, "
            "the eyes and mouth apart from the rest.",
            "framed": f"The set was made from {faces}.",
            "generated": f"Four pictures of {self.subject} were set beside {faces}, made by {how}.",
            "cartoon": f"A cartoon version of {faces} was made by {how}.",
        }[self.kind]
        if self.kind == "morph" and self.method == 1:
            made += " Hair, clothes and backgrounds that did not match changed all at once, after the halfway step."
        if self._is_framed:
            places = "in the same places" if self.method == 1 else "level and at the same height"
            made += f" Faces were cropped to {self.side} pixels a side, with the eyes {places}"
            made += ", and shown in an oval on grey." if self.oval else "."
        if self.products and (removed := self.count(len(self.sources)) - len(self.products)):
            made += f" Of these pictures, {removed} {'was' if removed == 1 else 'were'} left out."
        return made


def read_recipes(path: Path) -> list[Recipe]:
    """Read the recipes.json of an exported set."""
    try:
        entries = json.loads(file_bytes(path, path.name))
    except (ValueError, RecursionError):
        entries = None
    if not (isinstance(entries, list) and entries):
        raise Refusal(f"{path.name} holds no recipes. Give the recipes.json of an exported set.")
    return [filled(Recipe, entry, f"A recipe in {path.name}") for entry in entries]
