"""Assess pictures, clips and 3D characters from Python: `Assessor().assess("face.png").affinity`."""

import weakref
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from PIL.Image import Image

from uvestudy.characters.contents import Contents
from uvestudy.characters.files import files_in, is_character
from uvestudy.characters.renderer import REST, Character, Pose, Renderer
from uvestudy.engines.base import calls_at_once
from uvestudy.engines.clips import FrameResult, add_result, assess_frames, clip_line, worst_frame
from uvestudy.engines.loading import load_engine, load_lite, with_scores_from
from uvestudy.engines.screened import screened
from uvestudy.errors import Refusal
from uvestudy.files.clips import Footage, open_clip
from uvestudy.files.folders import MEDIA_SUFFIXES, ImageFile
from uvestudy.files.images import load_image
from uvestudy.pcot.advice import NOTHING_SAID, Intent
from uvestudy.pcot.assessment import LOCAL_PARTS, Assessment
from uvestudy.settings import Settings
from uvestudy.sweeps import Shape, shape_of, worst_first
from uvestudy.workshop.advice import Advice, EasedPose, Lite, advise

if TYPE_CHECKING:
    from uvestudy.engines.lite import LiteEngine

__all__ = ["Assessor", "Intent", "Judged", "Pose", "Shape", "assessable_files"]

Picture = Path | str | bytes | Image | ImageFile


@dataclass(frozen=True)
class Judged:
    """The picture that was assessed, with its assessment: a clip's worst frame, or a character's render.

    A clip also has its `frames`. A character has its file's `contents`, the `pose` that was drawn and, after a sweep,
    its `shapes`, worst first. `eased` shows the pose with lower weights, which the advice tries.
    """

    picture: Image
    assessment: Assessment
    frames: tuple[FrameResult, ...] = ()
    contents: Contents | None = None
    pose: Pose = REST
    shapes: tuple[Shape, ...] | None = None
    eased: tuple[EasedPose, ...] = ()

    def advice(self, intent: Intent = NOTHING_SAID, lite: Lite | None = None) -> Advice:
        """The verdict and the hints. With the lite engine, each hint that an edit can act on is tried first."""
        if self.contents:
            intent = replace(intent, character=True, rest_pose=not self.pose.shapes)
        likeness = self.assessment.human_likeness and self.assessment.human_likeness.score
        expected: dict[str, float] = dict.fromkeys(LOCAL_PARTS, likeness) if likeness else {}
        return advise(self.assessment, self.picture, lite, intent, expected, self.eased)

    def to_json(self, intent: Intent = NOTHING_SAID, lite: Lite | None = None) -> dict[str, Any]:
        """A line of `uvestudy assess --json`, less the image."""
        line = clip_line(self.frames) if self.frames else self.assessment.to_json()
        for name, part in self.assessment.parts.items():
            if part.interval:
                line[name]["interval"] = list(part.interval)
        line |= self.advice(intent, lite).to_json()
        if self.contents:
            line["character"] = self.contents.to_json()
        if self.shapes is not None:
            line["shapes"] = [shape.to_json() for shape in self.shapes]
        return line

    def as_character(self) -> Self:
        """Without the note about real people, for someone who knows that the picture shows a character."""
        frames = (
            frame if isinstance(frame.result, Refusal) else replace(frame, result=frame.result.as_character())
            for frame in self.frames
        )
        return replace(self, assessment=self.assessment.as_character(), frames=tuple(frames))


def assessable_files(path: Path | str) -> list[ImageFile]:
    """The pictures, clips and characters in a folder or a ZIP archive. A ZIP of one 3D model is one character."""
    return files_in(path, MEDIA_SUFFIXES)


class Assessor:
    """A loaded model. The arguments are those of `uvestudy assess`, and so are their defaults.

    `name` is the model's, and `standing` says how well it is known to do. The first 3D character starts a headless
    browser, which stays until the Assessor is dropped.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        base_url: str | None = None,
        decoding: str | None = None,
        batch_size: int | None = None,
        face_check: bool = True,
        scores_from: str | None = None,
        max_tokens: int | None = None,
    ) -> None:
        settings = Settings.from_environment()
        settings = replace(settings, base_url=base_url or settings.base_url, max_tokens=max_tokens)
        engine = load_engine(str(model) if model else None, settings, decoding=decoding, batch_size=batch_size)
        self._unscreened = engine = with_scores_from(engine, scores_from)
        self._engine = screened(engine, self.lite) if face_check else engine
        self.name, self.standing, self.calls_at_once = engine.name, engine.standing, calls_at_once(engine)

    @property
    def version(self) -> str:
        """Tells apart models of one name. A remote server's is known only once it has answered."""
        return self._unscreened.version

    def assess(self, picture: Picture) -> Assessment:
        """Assess a picture, or a character's rest pose. Raises `uvestudy.errors.Refusal` when that cannot be done."""
        (result,) = self.assess_many([picture])
        if isinstance(result, Refusal):
            raise result
        return result

    def assess_many(self, pictures: Iterable[Picture]) -> Iterator[Assessment | Refusal]:
        """One result for each picture, in order and in batches. A failure is yielded, not raised."""
        return (result if isinstance(result, Refusal) else result.assessment for result in self.judge_stills(pictures))

    def assess_clip(self, clip: Path | str | Footage, every: int | None = None) -> Iterator[FrameResult]:
        """The result for each `every`th frame of a video or animation; by default, for up to 24 spread over it."""
        footage = clip if isinstance(clip, Footage) else open_clip(Path(clip), Path(clip).name)
        if footage is None:
            raise Refusal(f"{clip} is no video or animation. Assess it as a picture.")
        return assess_frames(self._engine, footage, every)

    def judge(
        self,
        file: Path | str | ImageFile,
        sweep: bool | Collection[str] = False,
        every: int | None = None,
        pose: Pose | None = None,
    ) -> Judged:
        """Assess a picture, a clip or a character, whichever the file is.

        `sweep` adds a character's views and expressions, less those that look alike, or else the ones that it names.
        """
        if is_character(file):
            return self._judge_character(self._renderer.open(file), pose or REST, sweep)
        if footage := _footage(file):
            frames: list[FrameResult] = []
            for frame in self.assess_clip(footage, every):
                add_result(frames, frame)
            worst = worst_frame(frames)
            assert isinstance(worst.result, Assessment)
            return Judged(worst.image, worst.result, tuple(frames))
        picture = _load(file)
        return Judged(picture, self._engine.assess(picture))

    def judge_stills(self, pictures: Iterable[Picture]) -> Iterator[Judged | Refusal]:
        """As `assess_many`, with each picture. They are read only as the engine asks, so any number fits in memory."""
        turns: deque[tuple[Image, Contents | None] | Refusal] = deque()

        def readable() -> Iterator[Image]:
            for picture in pictures:
                try:
                    turns.append(turn := self._still(picture))
                except Refusal as refusal:
                    turns.append(refusal)
                else:
                    yield turn[0]

        for result in self._engine.assess_many(readable()):
            while isinstance(turn := turns.popleft(), Refusal):
                yield turn
            image, contents = turn
            if isinstance(result, Refusal):
                yield result
            else:
                yield Judged(image, contents.applied_to(result) if contents else result, contents=contents)
        yield from (turn for turn in turns if isinstance(turn, Refusal))

    def lite(self) -> "LiteEngine":
        """The lite engine, which checks pictures for a face and tries hints: the model itself, if it is one."""
        if isinstance(self._lite_or_refusal, Refusal):
            raise self._lite_or_refusal
        return self._lite_or_refusal

    @cached_property
    def _lite_or_refusal(self) -> "LiteEngine | Refusal":
        from uvestudy.engines.lite import LiteEngine

        try:
            return self._unscreened if isinstance(self._unscreened, LiteEngine) else load_lite()
        except Refusal as refusal:
            return refusal

    @cached_property
    def _renderer(self) -> Renderer:
        renderer = Renderer()
        weakref.finalize(self, renderer.close)
        return renderer

    def _still(self, picture: Picture) -> tuple[Image, Contents | None]:
        if isinstance(picture, Path | str | ImageFile) and is_character(picture):
            character = self._renderer.open(picture)
            return character.draw(), character
        return _load(picture), None

    def _judge_character(self, character: Character, pose: Pose, sweep: bool | Collection[str]) -> Judged:
        picture = character.draw(pose)
        rest = character.applied_to(self._engine.assess(picture))
        eased = tuple(EasedPose(s.name, s.pose.shapes, character.draw(s.pose)) for s in character.eased(pose))
        if sweep is False:
            return Judged(picture, rest, contents=character, pose=pose, eased=eased)
        shots = character.sweep_poses(pose)
        chosen = list(character.distinct(shots, pose)) if sweep is True else [s for s in shots if s.name in sweep]
        pictures = [character.draw(shot.pose) for shot in chosen]
        shapes = []
        for shot, drawn, result in zip(chosen, pictures, self._engine.assess_many(pictures), strict=True):
            if isinstance(result, Refusal):
                raise Refusal(f"{character.name}, {shot.name}: {result}")
            shapes.append(shape_of(shot.name, character.applied_to(result), rest, drawn))
        return Judged(picture, rest, contents=character, pose=pose, shapes=tuple(worst_first(shapes)), eased=eased)


def _footage(file: Path | str | ImageFile) -> Footage | None:
    if isinstance(file, ImageFile):
        return open_clip(file.read(), file.relative) if file.read else None
    return open_clip(Path(file), Path(file).name)


def _load(picture: Picture) -> Image:
    return picture.load() if isinstance(picture, ImageFile) else load_image(picture)
