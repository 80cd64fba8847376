"""An assessment as the demo's script draws it. Pictures travel inside the messages, so none is written to disk."""

import base64
import binascii
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Literal

from fastapi import Request
from PIL import ImageOps
from PIL.Image import Image
from pydantic import BaseModel, Field

from uvestudy.api import Judged
from uvestudy.characters.contents import Contents
from uvestudy.demo.landscape import landscape
from uvestudy.demo.policy import hashes_in_use, is_open
from uvestudy.engines.base import Engine
from uvestudy.engines.clips import FRAME_BY_FRAME, FrameResult, add_result, assess_frames, frames_to_judge, worst_frame
from uvestudy.errors import Refusal
from uvestudy.files.clips import Footage, open_clip
from uvestudy.files.copies import copied_in, perceptual_hash
from uvestudy.files.images import data_url
from uvestudy.files.isolation import load_upload
from uvestudy.pcot.advice import lagging_feature, no_verdict, shows_a_face, verdict, weightiest
from uvestudy.pcot.assessment import Assessment
from uvestudy.web.access import signed_in
from uvestudy.web.site import Site

CLOSED = "The demo is closed for now by the researchers who run this site."
IN_A_STUDY = (
    "This picture is part of a study that is running here, so the demo does not assess it. If you are taking part, "
    "please give your own impression. Researchers can sign in to assess it."
)
MOST_BYTES = 25_000_000
LONGEST_NAME = 255
_THUMBNAIL = (112, 112)

View = dict[str, Any]
# What the page asks for. One face also gets the lite engine's answer beside a VLM's, and a sweep gets only lite's.
Task = Literal["single", "batch", "sweep"]
# What to add to the view of the picture at each index.
_News = Iterator[tuple[int, View]]


class Picture(BaseModel):
    """A file from the page, in base64. One that is too large comes without its data.

    A 3D character never leaves the browser: the page sends its render, and `character` says what the file holds.
    """

    name: str = Field(max_length=LONGEST_NAME)
    size: int = Field(default=0, ge=0, le=2**53)
    data: str
    character: Contents | None = None

    def load(self) -> Image:
        return load_upload(self.content(), self.name)

    def load_any(self) -> Image | Footage:
        """A clip as a clip, where `load` gives an animation's first frame."""
        return open_clip(self.content(), self.name) or self.load()

    def content(self) -> bytes:
        if self.size > MOST_BYTES:
            raise Refusal(
                f"{self.name} is {self.size / 1e6:.0f} MB, past this page's limit of {MOST_BYTES / 1e6:.0f} MB. "
                "Save a picture as a JPEG or at a smaller size, and shorten a clip."
            )
        try:
            return base64.b64decode(self.data)
        except (binascii.Error, ValueError):
            raise Refusal(f"{self.name} did not arrive whole. Choose it again.") from None


def require_open(site: Site) -> None:
    if not is_open(site.store):
        raise Refusal(CLOSED)


def require_model(site: Site) -> None:
    """Refuse before any picture is decoded for an answer that cannot come."""
    require_open(site)
    if (status := site.host.status()).state in ("off", "failed"):
        raise Refusal(status.message)


def require_not_in_study(site: Site, request: Request, image: Image) -> None:
    """Refuse a near copy of an image that participants are being shown, unless a researcher asks."""
    if hashes := hashes_in_use(site.store):
        own = perceptual_hash(image)
        if copied_in(own, hashes) and not signed_in(site, request, "researcher"):
            raise Refusal(IN_A_STUDY)


def growing_views(site: Site, request: Request, pictures: Sequence[Picture], task: Task | None) -> Iterator[list[View]]:
    """A view of each picture, again whenever one has grown. The last are all `done`, with an answer or an error."""
    views: list[View] = [{"name": picture.name, "done": False} for picture in pictures]
    check = partial(require_not_in_study, site, request)
    try:
        require_model(site)
        stills, clips = _load(pictures, views, check)
        yield views
        if stills or clips:
            bulk = task == "batch" or bool(clips)
            engine = site.host.lite() if task == "sweep" else site.host.engine(bulk=bulk)
            for index, news in chain(
                _lite_views(site, engine, stills) if task == "single" else (),
                _still_views(site, engine, stills),
                _clip_views(site, engine, clips, check),
            ):
                views[index] = views[index] | _made_by(engine) | news
                yield views
    except Refusal as refusal:
        yield [view if view["done"] else view | _failure(refusal) for view in views]


def whole_view(site: Site, engine: Engine, assessment: Assessment, name: str, image: Image) -> View:
    return _whole(site, engine, Judged(image, assessment), name)


def thumbnail(image: Image, face: Sequence[float] | None = None) -> str:
    """A small square of the face, which is given as fractions of the picture, or else of the picture's middle."""
    left, top, right, bottom = (
        round(share * side) for share, side in zip(face or (0, 0, 1, 1), image.size * 2, strict=True)
    )
    return data_url(ImageOps.fit(image.crop((left, top, max(right, left + 1), max(bottom, top + 1))), _THUMBNAIL))


@dataclass(frozen=True)
class _Still:
    picture: Picture
    image: Image

    def judged(self, assessment: Assessment) -> Judged:
        contents = self.picture.character
        return Judged(self.image, contents.applied_to(assessment) if contents else assessment, contents=contents)


def _load(
    pictures: Sequence[Picture], views: list[View], check: Callable[[Image], None]
) -> tuple[dict[int, _Still], dict[int, Footage]]:
    stills, clips = {}, {}
    for index, picture in enumerate(pictures):
        try:
            loaded = picture.load_any()
            if isinstance(loaded, Footage):
                clips[index] = loaded
            else:
                check(loaded)
                stills[index] = _Still(picture, loaded)
                views[index] |= _shown(loaded)
        except Refusal as refusal:
            views[index] |= _failure(refusal)
    return stills, clips


def _shown(image: Image) -> View:
    return {"picture": data_url(image), "size": image.size}


def _made_by(engine: Engine) -> View:
    return {"engine": f"{engine.name} {engine.version}".strip(), "model": engine.name, "standing": engine.standing}


def _lite_views(site: Site, engine: Engine, stills: dict[int, _Still]) -> _News:
    """They cost nothing, since the lite engine looks at each picture anyway, to check it for a face."""
    with suppress(Refusal):
        if (lite := site.host.lite()).name != engine.name and not engine.name.endswith(f"{lite.name} scores"):
            for index, still in stills.items():
                yield index, {"beside": _whole(site, lite, still.judged(lite.assess(still.image)), still.picture.name)}


def _still_views(site: Site, engine: Engine, stills: dict[int, _Still]) -> _News:
    """One picture streams; several are asked about together, which is faster."""
    results: Iterable[Assessment | Refusal]
    if len(stills) == 1:
        ((index, still),) = stills.items()
        for assessment in engine.stream(still.image):
            yield index, _growing(still.judged(assessment).assessment)
        results = [assessment]
    else:
        results = engine.assess_many(still.image for still in stills.values())
    for (index, still), result in zip(stills.items(), results, strict=True):
        if isinstance(result, Refusal):
            yield index, _failure(result)
        else:
            yield index, _whole(site, engine, still.judged(result), still.picture.name)


def _clip_views(site: Site, engine: Engine, clips: dict[int, Footage], check: Callable[[Image], None]) -> _News:
    """Each clip's timeline as it grows, and then the answer for its worst frame."""
    for index, clip in clips.items():
        results: list[FrameResult] = []
        timeline: View = {"frames": [], "count": clip.count, "judged": frames_to_judge(clip), "caveat": FRAME_BY_FRAME}
        try:
            for result in assess_frames(engine, clip):
                check(result.image)
                timeline = timeline | {"frames": [*timeline["frames"], _moment(result)]}
                yield index, {"timeline": timeline} | ({} if results else _shown(result.image))
                add_result(results, result)
            worst = worst_frame(results)
        except Refusal as refusal:
            yield index, _failure(refusal)
            continue
        assert isinstance(worst.result, Assessment)
        view = _whole(site, engine, Judged(worst.image, worst.result, tuple(results)), clip.name)
        yield index, view | _shown(worst.image) | {"timeline": timeline | {"worst": worst.frame}}


def _moment(frame: FrameResult) -> View:
    """One frame of a timeline. `doubt` says why its scores are missing or not to be trusted."""
    moment = {"frame": frame.frame, "seconds": frame.seconds, "affinity": frame.score("affinity")}
    if isinstance(frame.result, Refusal):
        return moment | {"thumbnail": thumbnail(frame.image), "doubt": str(frame.result), "cues": []}
    cues = [cue.to_json() for cue in weightiest(frame.result, 3)]
    return moment | {
        "affinity": frame.score("affinity") if shows_a_face(frame.result) else None,
        "thumbnail": thumbnail(frame.image, frame.result.face),
        "doubt": frame.result.warning,
        "cues": cues,
    }


def _shown_scores(assessment: Assessment) -> Assessment:
    """What is no face keeps the model's words, but has no score to show or to be ranked by."""
    if shows_a_face(assessment):
        return assessment
    parts: dict[str, Any] = {name: replace(part, score=None, interval=None) for name, part in assessment.parts.items()}
    return replace(assessment, **parts, cues=(), breakdown=None)


def _growing(assessment: Assessment) -> View:
    parts = {key: asdict(part) for key, part in _shown_scores(assessment).parts.items()}
    return {"done": False, "parts": parts, "cues": [], "warning": assessment.warning, "note": assessment.note}


def _whole(site: Site, engine: Engine, judged: Judged, name: str) -> View:
    """`as_character` holds what to replace if the visitor says that the picture shows a character."""
    assessment, character = _shown_scores(judged.assessment), judged.as_character()
    likeness = assessment.human_likeness and assessment.human_likeness.score
    expected = landscape(site.store).expected(likeness) if likeness else {}
    # A visitor whose ZeroGPU quota is spent is answered by the lite engine.
    fell_back = assessment.model != engine.name and assessment.model.partition(":")[0] == "lite"

    def said(judged: Judged) -> View:
        return {
            "note": judged.assessment.note,
            "verdict": verdict(judged.assessment),
            "no_verdict": no_verdict(judged.assessment),
            "line": {"image": name, **judged.to_json()},
        }

    return {
        **_growing(assessment),
        **_made_by(site.host.lite() if fell_back else engine),
        **said(judged),
        "done": True,
        "cues": [asdict(cue) for cue in weightiest(assessment)],
        "breakdown": assessment.breakdown and asdict(assessment.breakdown),
        "face": assessment.face,
        "thumbnail": thumbnail(judged.picture, assessment.face),
        "expected": expected,
        "lagging": lagging_feature(assessment, expected),
        "evidence": _evidence(assessment),
        "as_character": None if character.assessment == judged.assessment else said(character),
    }


def _evidence(assessment: Assessment) -> View:
    """As much of the assessment as a comparison needs. The page sends it back, since the server keeps nothing."""
    return {
        **{name: getattr(assessment, name) for name in ("model", "warning", "face", "noise")},
        "affinity": assessment.affinity and {"text": "", "score": assessment.affinity.score},
        "cues": [asdict(replace(cue, hint=None)) for cue in assessment.cues],
        "strengths": {key: round(strength, 3) for key, strength in assessment.strengths.items()},
    }


def _failure(refusal: Refusal) -> View:
    """What was streamed before the failure is withdrawn, since half an answer could pass for a whole one."""
    return {"done": True, "error": str(refusal), "parts": None, "timeline": None}
