"""Two builds of a project's pictures, clips and characters, compared file by file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from PIL.Image import Image

from uvestudy.api import Assessor, Judged, Shape, assessable_files
from uvestudy.comparing import Comparison, compare
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.folders import ImageFile
from uvestudy.files.text import some

_PICTURE_SIDE = 320


@dataclass(frozen=True)
class Pair:
    """What came of one name. It has a `comparison`, or an `error`, or neither if only the new build has the file.

    `pictures` are small copies of what was judged, old then new. `shapes` are a character's blendshapes that got worse
    or are gone.
    """

    name: str
    comparison: Comparison | None = None
    error: str | None = None
    pictures: tuple[Image, ...] = ()
    shapes: tuple["Pair", ...] = ()

    @property
    def worse(self) -> bool:
        return bool(self.shapes or (self.comparison and self.comparison.worse))

    @property
    def fails(self) -> bool:
        return self.worse or self.error is not None

    @property
    def outcome(self) -> str:
        if self.fails:
            return "worse" if self.worse else "error"
        if not self.comparison:
            return "added"
        return "better" if self.comparison.better else "not judged" if self.comparison.change is None else "same"

    @property
    def sentences(self) -> list[str]:
        if not self.comparison:
            return [self.error or "Only the new build has this file."]
        cues = [f"New ({cue.feature}): {cue.phrase}." for cue in self.comparison.new_cues]
        return [self.comparison.reason, *cues]

    def to_json(self) -> dict[str, Any]:
        found = self.comparison
        line = {
            "name": self.name,
            "change": found and found.change,
            "worse": self.worse,
            "new_cues": [cue.to_json() for cue in found.new_cues] if found else [],
            "error" if self.error else "reason": self.sentences[0],
        }
        return line | ({"shapes": [shape.to_json() for shape in self.shapes]} if self.shapes else {})


def compare_builds(
    assessor: Assessor, old: Path, new: Path, *, sweep: bool = False, noise: float | None = None
) -> Iterator[Pair]:
    """A result for each name in either build. With `sweep`, a character's blendshapes are compared too."""
    olds, news = assessable_files(old), assessable_files(new)
    two_files = len(olds) == len(news) == 1 and old.is_file() and new.is_file()
    for before, after in [(olds[0], news[0])] if two_files else paired(olds, news):
        name = next(file.relative for file in (after, before) if file)
        if not after:
            yield Pair(name, error="The new build lacks this file.")
            continue
        try:
            revised = assessor.judge(after, sweep=sweep and before is not None)
            original = before and assessor.judge(before, sweep=[shape.name for shape in revised.shapes or ()])
        except Refusal as refusal:
            yield Pair(name, error=str(refusal))
            continue
        if not original:
            yield Pair(name, pictures=_small(revised))
            continue
        whole = _compared(name, original, revised, noise)
        yield replace(whole, shapes=tuple(_worse_shapes(original, revised, noise))) if sweep else whole


def _worse_shapes(old: Judged, new: Judged, noise: float | None) -> Iterator[Pair]:
    """Among dozens of poses some fall by chance, so a pose must also show something bad that the rest pose does not."""
    if old.contents and new.contents and (lost := [n for n in old.contents.shapes if n not in new.contents.shapes]):
        yield Pair("Blendshapes", error=f"The new build lacks {some(lost)}.")
    earlier = {shape.name: shape for shape in old.shapes or ()}
    at_rest = {cue.key for cue in compare(old.assessment, new.assessment).new_cues}
    for shape in (shape for shape in new.shapes or () if shape.name in earlier):
        pair = _compared(shape.name, earlier[shape.name], shape, noise)
        own = pair.comparison and any(cue.key not in at_rest for cue in pair.comparison.new_cues)
        if pair.worse and (own or shape.assessment.warning != new.assessment.warning):
            yield pair


def paired(olds: Sequence[ImageFile], news: Sequence[ImageFile]) -> list[tuple[ImageFile | None, ImageFile | None]]:
    """By path within each build. A file saved in another format is matched without its ending, if that is clear."""
    stems = [Counter(_stem(file) for file in files) for files in (olds, news)]

    def key(file: ImageFile) -> tuple[str, bool]:
        is_clear = all(counts[_stem(file)] <= 1 for counts in stems)
        return (_stem(file) if is_clear else file.relative), is_clear

    before, after = ({key(file): file for file in files} for files in (olds, news))
    return [(before.get(name), after.get(name)) for name in before | after]


def _stem(file: ImageFile) -> str:
    return str(PurePosixPath(file.relative).with_suffix("")).casefold()


def _compared(name: str, old: Judged | Shape, new: Judged | Shape, noise: float | None) -> Pair:
    comparison = compare(old.assessment, new.assessment, noise)
    if comparison.noise is None and comparison.change is not None:
        unmeasured = f"Nobody has measured how far harmless changes move the scores of {new.assessment.model}. "
        raise Refusal(Remedy(unmeasured, "Use lite, or state that yourself with ", Option("noise", 0.3), "."))
    return Pair(name, comparison, pictures=_small(old, new))


def _small(*results: Judged | Shape) -> tuple[Image, ...]:
    pictures = tuple(result.picture.convert("RGB") for result in results if result.picture)
    for picture in pictures:
        picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    return pictures
