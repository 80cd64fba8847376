"""The format of a packed study: a ZIP archive of `study.json`, which `Pack` describes, and of `files/`.

It holds nothing about participants or staff.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from uvestudy.codebook.revision import MAX_ENTRIES
from uvestudy.dimensions import DIMENSIONS
from uvestudy.files.text import visible
from uvestudy.study.analysis_plan import AnalysisPlan
from uvestudy.study.blocks import MOST_CONDITIONS, Block, Condition
from uvestudy.study.creation import checked_name
from uvestudy.study.recruiting import Recruiting
from uvestudy.study.sampling import CELLS, Cuts
from uvestudy.study.tasks.base import Form
from uvestudy.study.words import MAX_WORDING
from uvestudy.workshop.recipes import Recipe

FORMAT = 1
MOST_STIMULI = 5000
MOST_BLOCKS = 100
# Every arm is planned once while other writers wait, and a block may have a trial for each stimulus.
MOST_TRIALS = 500_000


def collection_name(name: str) -> str:
    return name and checked_name(name, "a collection")


def _stimulus_name(name: str) -> str:
    """Exports use it as a file's name, so it must not lead out of their folder."""
    if name != visible(name) or {"", ".", ".."} & set(re.split(r"[/\\]", name)) or re.match(r"\w:", name):
        raise ValueError("this cannot name a file")
    return name


_F = TypeVar("_F", bound=Form)
_Text = Annotated[str, Field(max_length=MAX_WORDING)]
_CollectionName = Annotated[str, AfterValidator(collection_name)]
_Label = Annotated[str, Field(max_length=500)]
_Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
_Time = Annotated[float, Field(ge=0, le=2**33)]
_Rating = Annotated[str, Field(pattern=f"^({'|'.join(DIMENSIONS)})$")]
_Cell = Annotated[str, Field(pattern=f"^({'|'.join(CELLS)})$")]


class Sampling(Form):
    """How the sample was drawn: `Study.sampling`."""

    bins: Literal["paper", "tertiles", "custom", "none"]
    cuts: tuple[Cuts, Cuts] | None = None
    per_cell: _Count | None = None
    available: dict[_Cell, _Count] | None = None
    ratings_from: _Label | None = None
    test_split: bool = False
    balanced: bool = False
    axes: tuple[_Label, _Label] | None = None
    collection: _CollectionName = ""
    collections: list[_CollectionName] = Field([], max_length=MOST_STIMULI)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        grid = {"cuts", "per_cell", "available", "ratings_from"}
        if self.bins == "none" and grid & self.model_fields_set:
            raise ValueError("a sample without bins has no cuts")
        has_grid = grid <= self.model_fields_set and self.cuts and self.per_cell and self.available
        if self.bins != "none" and not has_grid:
            raise ValueError(f"a sample with bins needs {', '.join(sorted(grid))}")
        return self


class PlanVersion(Form):
    """A locked plan's text, unchanged, so that it keeps the hash under which it may have been registered."""

    text: _Text
    reason: _Text
    at: _Time

    @model_validator(mode="after")
    def _holds_a_plan(self) -> Self:
        content = json.loads(self.text)
        AnalysisPlan.model_validate(content.get("plan") if isinstance(content, dict) else None)
        return self


class Swap(Form):
    removed: _Label
    added: _Label
    drawn: bool
    reason: _Text


class Entry(Form):
    """A row of the codebook."""

    path: tuple[str, ...]
    id: _Label
    definition: str
    example: str
    synonyms: tuple[str, ...]


class Design(Form):
    """All that a copy of a study keeps, apart from its stimuli."""

    name: str
    practice: bool
    seed: _Count
    sampling: Sampling
    blocks: list[Block] = Field(max_length=MOST_BLOCKS)
    conditions: list[Condition] = Field(max_length=MOST_CONDITIONS)
    words: dict[str, str]
    recruiting: Recruiting
    plans: list[PlanVersion] = Field(max_length=1000)
    swaps: list[Swap] = Field(max_length=MOST_STIMULI)
    codebook: list[Entry] = Field(max_length=MAX_ENTRIES)


class PackedStimulus(Form):
    """`file` is its picture or its clip in the archive. `sampled` is false if only a block's collection holds it."""

    collection: _CollectionName
    name: Annotated[_Label, AfterValidator(_stimulus_name)]
    file: str = Field(pattern=r"^files/[0-9a-f]{64}\.(png|mp4)$")
    ratings: dict[_Rating, Annotated[float, Field(ge=0.999, le=5.001)]]
    levels: dict[_Label, float] = Field(max_length=200)
    category: _Label | None
    split: Literal["train", "test"] | None
    sampled: bool
    cell: _Cell | None


class Pack(Form):
    """`study.json`. `recipes` say, by collection, how the workshop made its pictures."""

    format: Literal[1]
    made_by: _Label
    study: Design
    stimuli: list[PackedStimulus] = Field(max_length=MOST_STIMULI)
    recipes: dict[_CollectionName, list[Recipe]]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        design, sample = self.study, [one for one in self.stimuli if one.sampled]
        if len(design.blocks) * len(self.stimuli) * max(1, len(design.conditions)) > MOST_TRIALS:
            raise ValueError(f"its blocks, stimuli and conditions come to over {MOST_TRIALS:,} trials")
        if len({one.name for one in sample}) < len(sample):
            raise ValueError("two stimuli of the sample have one name")
        if any((one.cell is None) != (design.sampling.bins == "none") for one in sample):
            raise ValueError("the stimuli's cells do not fit the study's bins")
        # Otherwise a block would show whatever this installation happens to hold under that name.
        if absent := block_collections(design.blocks) - {one.collection for one in self.stimuli}:
            raise ValueError(f"a block shows the collection {min(absent)}, which it lacks")
        return self


class Version(Form, extra="ignore"):
    format: int


def block_collections(blocks: Sequence[Block]) -> set[str]:
    return {str(name) for block in blocks if (name := block.options.get("collection"))}


def changed(form: _F, **changes: Any) -> _F:
    return form.model_copy(update=changes)


def fields_of(form: type[_F], values: Mapping[str, Any]) -> _F:
    return form.model_validate({name: values[name] for name in form.model_fields})
