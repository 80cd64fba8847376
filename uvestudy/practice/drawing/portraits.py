"""Draw a face from its list of parts in `portraits.toml`."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

from uvestudy.practice.drawing import eyes, hair, hardware, head
from uvestudy.practice.drawing.canvas import Canvas
from uvestudy.practice.drawing.light import photograph

_PLANS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
PORTRAITS = _PLANS["portraits"]
_PARTS: list[Callable[..., None]] = [
    *(hardware.shell, hardware.tube, hardware.lens, hardware.blush, hardware.wear, hardware.crack),
    *(head.head, head.bust, eyes.eyeball, eyes.brows, hair.hair, hair.curls),
]


def draw(name: str, size: int) -> Image.Image:
    canvas = Canvas(size, PORTRAITS[name]["wall"])
    painters = {painter.__name__: painter for painter in _PARTS}
    for part in PORTRAITS[name]["parts"]:
        options = {key: value for key, value in part.items() if key not in ("draw", "pair", "style")}
        if "style" in part:
            options["sheets"] = _PLANS["hairstyles"][part["style"]]
        painters[part["draw"]](canvas, **options)
        if part.get("pair"):
            painters[part["draw"]](canvas, **_mirrored(options))
    return photograph(canvas)


def _mirrored(options: dict[str, Any]) -> dict[str, Any]:
    def flip(points: list) -> list:
        return [flip(inner) for inner in points] if isinstance(points[0], list) else [-points[0], points[1]]

    flipped = {key: flip(options[key]) for key in ("at", "path", "sheets") if key in options}
    return options | flipped | ({"turn": -options["turn"]} if "turn" in options else {})
