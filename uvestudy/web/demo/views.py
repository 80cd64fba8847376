"""An assessment as the demo's script draws it. Pictures travel inside the messages, so none is written to disk."""

import base64
import binascii
import io
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from PIL.Image import Image
from pydantic import BaseModel

from uvestudy.engines.base import Engine
from uvestudy.errors import Refusal
from uvestudy.files.images import load_image
from uvestudy.pcot.advice import hints, lagging_feature
from uvestudy.pcot.assessment import Assessment
from uvestudy.study.demo import is_open
from uvestudy.study.landscape import Landscape, landscape
from uvestudy.web.site import Site

CLOSED = "The demo is closed for now by the researchers who run this site."
MOST_BYTES = 25_000_000
_PREVIEW_SIDE = 768

View = dict[str, Any]


class Picture(BaseModel):
    """A file from the page, in base64. One that is too large comes without its data."""

    name: str
    size: int = 0
    data: str

    def load(self) -> Image:
        if self.size > MOST_BYTES:
            raise Refusal(
                f"{self.name} is {self.size / 1e6:.0f} MB, past this page's limit of {MOST_BYTES / 1e6:.0f} MB. "
                "Save it as a JPEG, or at a smaller size."
            )
        try:
            return load_image(base64.b64decode(self.data), self.name)
        except (binascii.Error, ValueError):
            raise Refusal(f"{self.name} did not arrive whole. Choose it again.") from None


def require_open(site: Site) -> None:
    if not is_open(site.store):
        raise Refusal(CLOSED)


def growing_views(site: Site, pictures: Sequence[Picture]) -> Iterator[list[View]]:
    """A view of each picture, again whenever one has grown. The last are all `done`, with an answer or an error."""
    views: list[View] = [{"name": picture.name, "done": False} for picture in pictures]
    try:
        require_open(site)
        images = _load(pictures, views)
        yield views
        if images:
            setting = landscape(site.store)
            for index, result, done in _results(site.host.engine(), images):
                views[index] = views[index] | _view(result, views[index]["name"], setting, done)
                yield views
    except Refusal as refusal:
        yield [view if view["done"] else view | _failure(refusal) for view in views]


def data_url(image: Image) -> str:
    preview, buffer = image.convert("RGB"), io.BytesIO()
    preview.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    preview.save(buffer, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _load(pictures: Sequence[Picture], views: list[View]) -> dict[int, Image]:
    images = {}
    for index, picture in enumerate(pictures):
        try:
            images[index] = picture.load()
            views[index]["picture"] = data_url(images[index])
        except Refusal as refusal:
            views[index] |= _failure(refusal)
    return images


def _results(engine: Engine, images: dict[int, Image]) -> Iterator[tuple[int, Assessment | Refusal, bool]]:
    """One picture streams; several are asked about together, which is faster."""
    if len(images) > 1:
        for index, result in zip(images, engine.assess_many(images.values()), strict=True):
            yield index, result, True
        return
    ((index, image),) = images.items()
    for assessment in engine.stream(image):
        yield index, assessment, False
    yield index, assessment, True


def _view(result: Assessment | Refusal, name: str, setting: Landscape, done: bool) -> View:
    if isinstance(result, Refusal):
        return _failure(result)
    view: View = {
        "done": done,
        "parts": {key: asdict(part) for key, part in result.parts.items()},
        "cues": [asdict(cue) for cue in result.cues] if done else [],
        "warning": result.warning,
        "note": result.note,
    }
    if not done:
        return view
    likeness = result.human_likeness and result.human_likeness.score
    expected = setting.expected(likeness) if likeness else {}
    return view | {
        "expected": expected,
        "lagging": lagging_feature(result, expected),
        "hints": [asdict(hint) for hint in hints(result, expected)],
        "line": {"image": name, **result.to_json()},
    }


def _failure(refusal: Refusal) -> View:
    """What was streamed before the failure is withdrawn, since half an answer could pass for a whole one."""
    return {"done": True, "error": str(refusal), "parts": None}
