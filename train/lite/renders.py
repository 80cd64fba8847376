"""Renders of rigged characters that differ in one thing: a fault of the rig, an expression or the setting.

A `Scene` is plain data, which renders.js carries out. A fault's strength runs from 0, where it is just plain to see,
to 1, where it is blatant.
"""

import colorsys
import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image

from train.lite.cache import cached
from uvestudy.characters.renderer import Character, Pose, Renderer

_SCRIPT = Path(__file__).with_suffix(".js")
STYLES = 3
LOOKS = ("anime", "toon", "clay", "lifelike", "toon", "anime", "clay")
# No fault is drawn at these strengths, which are left for the benchmark.
_UNUSED_STRENGTHS = (0.36, 0.56)


@dataclass(frozen=True)
class Rig:
    """What one maker calls things. `roles` match the names of meshes, and `shapes` hold a left and a right name."""

    roles: Mapping[str, str]
    shapes: Mapping[str, tuple[str, ...]]


def _sides(pattern: str) -> tuple[str, str]:
    return pattern.format("L"), pattern.format("R")


VALID = Rig(
    {"skin": "HighRes", "eyes": "_eye$", "teeth": "Teeth", "hair": "wig"},
    {
        "smile": _sides("{}smileOpen_h"),
        "closed_smile": _sides("{}smileClose_h"),
        "sad": _sides("{}mouthSad_h"),
        "sneer": _sides("{}disgust_h"),
        "lip_up": _sides("{}lipUp_h"),
        "lip_down": _sides("{}lipDown_h"),
        "jaw_aside": _sides("{}jaw_h"),
        "blink": _sides("{}eyeClose_h"),
        "wide": _sides("{}eyeOpen_h"),
        "squint": _sides("{}squint_h"),
        "brow_up": (*_sides("{}browUp_h"), "LLbrowUp_h", "RRbrowUp_h"),
        "frown": _sides("{}browDown_h"),
        "jaw": ("MouthOpen_h",),
        "shout": ("Shout_h",),
        "kiss": ("Kiss_h",),
        "ah": ("AE_AA_h",),
        "oh": ("AO_a_h",),
    },
)


@dataclass(frozen=True)
class Scene:
    """`shapes` are weights by a Rig's keys, with a tuple for one weight a side. `changes` are for renders.js."""

    shapes: Mapping[str, float | tuple[float, float]] = field(default_factory=dict)
    gaze: tuple[float, float, float, float] = (0, 0, 0, 0)
    turn: tuple[float, float] = (0, 0)
    changes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __add__(self, other: "Scene") -> "Scene":
        roles = dict.fromkeys([*self.changes, *other.changes])
        return Scene(
            {**self.shapes, **other.shapes},
            tuple(np.add(self.gaze, other.gaze).tolist()),
            tuple(np.add(self.turn, other.turn).tolist()),
            {role: {**self.changes.get(role, {}), **other.changes.get(role, {})} for role in roles},
        )


def changed(**changes: Mapping[str, Any]) -> Scene:
    return Scene(changes=changes)


# Half the pixels, which is still more than the tower reads.
_SMALL = changed(picture={"side": 352})


class Studio:
    """Draws scenes. With a `cache`, each is drawn once, and the browser starts only for a new one."""

    def __init__(self, renderer: Renderer, cache: Path | None) -> None:
        self._renderer, self._cache = renderer, cache
        self._open: tuple[Path, Character] | None = None

    def draw(self, path: Path, rig: Rig, scene: Scene) -> Image.Image:
        key = hashlib.sha256(f"{path.name} {scene}".encode()).hexdigest()
        return cached(self._cache, key, lambda: self._draw(path, rig, scene))

    def _draw(self, path: Path, rig: Rig, scene: Scene) -> Image.Image:
        if not self._open or self._open[0] != path:
            self._open = path, self._renderer.open(path)
            self._open[1].evaluate(_SCRIPT.read_text(encoding="utf-8").strip().removesuffix(";"), rig.roles)
        character = self._open[1]
        shapes: dict[str, float] = {}
        for key, weight in scene.shapes.items():
            shapes |= dict(zip(rig.shapes[key], np.resize(weight, len(rig.shapes[key])).tolist(), strict=True))
        character.evaluate("(stage, changes) => stage.change(changes)", scene.changes)
        left, right = scene.gaze[:2], scene.gaze[2:]
        pose = Pose(shapes, left, right, yaw=scene.turn[0], pitch=scene.turn[1])
        return character.draw(pose, **scene.changes.get("picture", {}))


def _between(low: float, high: float, strength: float) -> float:
    return low + (high - low) * strength


def _sign(random: Generator) -> int:
    return int(random.choice([-1, 1]))


def _one_side(weight: float, random: Generator, other: float = 0) -> tuple[float, float]:
    return (weight, other) if random.random() < 0.5 else (other, weight)


def style(random: Generator) -> Scene:
    """Other proportions and materials, from painted textures to flat cel shading, as other makers' rigs have."""
    stylised = random.uniform(0, 1)
    proportions = [random.uniform(0.92, 1.18), stylised * random.uniform(0, 0.6), stylised * random.uniform(0, 0.3)]
    surface = {
        "relief": 1 - stylised,
        "roughness": random.uniform(0.5, 1),
        "unlit": random.choice([0, 0.4, 0.9]).item(),
    }
    skin = {"blur": 2.5 * stylised * random.random(), "tone": random.uniform(0.6, 1.15)}
    return changed(all={"proportions": proportions, **surface}, skin=skin)


def _light(random: Generator) -> Scene:
    """The key light from anywhere in front, in another colour, and more or less of it."""
    across, up = random.uniform(-1.35, 1.35), random.uniform(-0.2, 0.9)
    warmth, exposure = random.uniform(-0.22, 0.4), random.uniform(0.7, 1.25)
    colour = [min(1, 1 + warmth), 1 - abs(warmth) / 2, min(1, 1 - 1.3 * warmth)]
    position = [math.sin(across) * math.cos(up), math.sin(up), math.cos(across) * math.cos(up)]
    return changed(
        key={"gain": exposure * random.uniform(0.7, 1.8), "colour": colour, "position": position},
        sky={"gain": exposure * random.uniform(0.4, 1.2), "colour": colour if random.random() < 0.6 else [1, 1, 1]},
        fill={"gain": exposure * random.uniform(0, 1.5)},
    )


def _background(random: Generator) -> Scene:
    side, spread = [(1, 0), (1, 0), (2, 40), (7, 45)][random.integers(4)]
    colour = random.uniform(0, 255) + random.normal(0, 35, 3)
    colours = np.clip(colour + random.normal(0, spread, (side * side, 3)), 0, 255)
    return changed(backdrop={"colours": colours.astype(int).tolist()})


def _framing(random: Generator) -> Scene:
    span = math.exp(random.uniform(-0.2, 0.8))
    x, y = random.uniform(-0.12, 0.12) * span, random.uniform(-0.35, 0.1) * max(span - 0.8, 0)
    return changed(lens={"span": span, "x": x, "y": y, "fov": random.uniform(10, 42)})


def _turn(random: Generator) -> Scene:
    return Scene(turn=(random.uniform(-18, 18), random.uniform(-8, 8)))


def setting(random: Generator, chance: float) -> Scene:
    """Changes of the light, the background, the lens and the angle, each made with that chance."""
    return sum(
        (change(random) for change in (_light, _background, _framing, _turn) if random.random() < chance), Scene()
    )


def skin_tone(random: Generator) -> Scene:
    return changed(skin={"tone": math.exp(_sign(random) * random.uniform(0.25, 0.5))})


def deep_tone(random: Generator) -> Scene:
    """Any character with dark or very dark skin, which few of them have."""
    gain = math.exp(random.uniform(-2.6, -1.2))
    return changed(skin={"tone": 0.7, "seam": [0, 0, -1], "patchColour": [gain, 0.9 * gain, 0.8 * gain, 1]})


def smile(random: Generator) -> Scene:
    weight = random.uniform(0.5, 1)
    shapes: list[dict[str, Any]] = [
        {"smile": weight},
        {"closed_smile": weight},
        {"smile": weight, "squint": 0.3},
        {"smile": weight, "jaw": 0.25},
    ]
    return Scene(shapes[random.integers(len(shapes))])


def expression(random: Generator) -> Scene:
    """Any sound movement but a smile: a blink, a frown, speech, or both eyes turned together."""
    across, up = random.uniform(-22, 22), random.uniform(-10, 10)
    if random.random() < 0.25:
        return Scene(gaze=(across, up, across, up))
    keys = ("blink", "blink", "frown", "sad", "sneer", "wide", "squint", "brow_up", "jaw", "jaw", "ah", "oh", "kiss")
    return Scene({str(key): random.uniform(0.5, 1) for key in random.choice(keys, random.integers(1, 3))})


def _overdriven_mouth(strength: float, random: Generator) -> Scene:
    weight = _between(1.9, 3.2, strength)
    ways: list[dict[str, Any]] = [
        *[{"smile": weight}] * 3,
        {"smile": _one_side(1.1 * weight, random)},
        {"closed_smile": 1.3 * weight},
        *[{"jaw": weight}] * 2,
        {"shout": weight},
        {"jaw_aside": _one_side(1.3 * weight, random), "jaw": random.uniform(0, 1)},
        {"lip_up": 1.2 * weight, "lip_down": 1.2 * weight},
        {str(random.choice(["sad", "sneer", "kiss"])): 1.4 * weight},
    ]
    return Scene(ways[random.integers(len(ways))])


def _overdriven_eyes(strength: float, random: Generator) -> Scene:
    weight = _between(1.9, 3.2, strength)
    ways: list[dict[str, Any]] = [
        {"blink": weight},
        {"blink": _one_side(weight, random)},
        {"wide": 1.6 * weight},
        {"wide": 1.3 * weight, "brow_up": 1.3 * weight},
        {"frown": 1.5 * weight, "squint": weight},
    ]
    return Scene(ways[random.integers(len(ways))])


def _torn(strength: float, random: Generator) -> Scene:
    """Spikes, a crumpled patch, or a piece that has been dragged away."""
    size = _between(0.5, 1, strength)
    tear = [[1.4 * size, 0, 0, 9], [0, 0.3 * size, 0, 7], [0, 0, 0.45 * size, 1]][random.integers(3)]
    at = [random.uniform(-0.6, 0.6), random.uniform(-1.3, 0.2), random.uniform(0.5, 0.9), random.uniform(0, math.tau)]
    return changed(skin={"tear": tear, "tearAt": at})


def _crossed(strength: float, random: Generator) -> Scene:
    angle = _between(14, 30, strength)
    left, right = (angle, angle) if random.random() < 0.7 else _one_side(1.4 * angle, random)
    return Scene(gaze=(-left, 0, right, 0))


def _wandering(strength: float, random: Generator) -> Scene:
    angle = _between(20, 36, strength)
    left, right = _one_side(angle, random) if random.random() < 0.7 else (0.7 * angle, 0.7 * angle)
    if random.random() < 0.2:
        return Scene(gaze=(0, left, 0, right if right != left else -right))
    return Scene(gaze=(left, 0, -right, 0))


def _hollow(random: Generator) -> dict[str, Any]:
    """Hidden, or dark red, since other makers leave the inside of a head dark."""
    dark = {"flatColour": [random.uniform(0.02, 0.12), 0.01, 0.01, 1], "roughness": 1}
    return {"hidden": True} if random.random() < 0.7 else dark


def _missing_teeth(strength: float, random: Generator) -> Scene:
    opened = {"smile": _between(0.8, 1, strength), "jaw": random.uniform(0, 0.6)}
    return Scene(opened, changes={"teeth": _hollow(random)})


def _protruding_teeth(strength: float, random: Generator) -> Scene:
    shift = [0, random.uniform(-0.15, 0.05), _between(0.14, 0.34, strength)]
    return Scene({"jaw": random.choice([0, 0.3]).item()}, changes={"teeth": {"shift": shift}})


def _lost_texture(strength: float, random: Generator) -> Scene:
    """What engines draw in place of a texture: white, grey, clay or magenta."""
    colours = ([1, 1, 1], [1, 1, 1], [0.8, 0.8, 0.8], [0.35, 0.35, 0.35], [0.48, 0.41, 0.36], [1, 0, 1])
    role = str(random.choice(["all", "skin"]))
    return changed(**{role: {"flatColour": [*colours[random.integers(len(colours))], 1]}})


def _mismatched_texture(strength: float, random: Generator) -> Scene:
    """A texture that has slipped, is flipped or tiled, or changes its colour at a seam."""
    slip, angle = _between(0.02, 0.06, strength), random.uniform(0, math.tau)
    tint = (np.array([1, 1, 1]) * _between(0.4, 0.2, strength) ** random.choice([1, -0.7])) * random.uniform(
        0.8, 1.2, 3
    )
    ways: list[dict[str, Any]] = [
        *[{"uvChange": [1, 1, slip * math.cos(angle), slip * math.sin(angle)]}] * 2,
        {"uvChange": [[1, -1, 0, 1], [-1, 1, 1, 0], [2, 2, 0, 0]][random.integers(3)]},
        {"seam": [[1, 0, 0], [-1, 0, 0], [0, -1, 0.1]][random.integers(3)], "patchColour": [*tint.tolist(), 1]},
    ]
    return changed(skin=ways[random.integers(len(ways))])


def _wet(strength: float, random: Generator) -> Scene:
    shine = {"roughness": _between(0.28, 0.16, strength), "metalness": random.uniform(0, 0.4), "unlit": 0}
    return changed(skin=shine | {"relief": random.uniform(0.3, 1.5)})


RIG_FAULTS: dict[str, Callable[[float, Generator], Scene]] = {
    "overdriven_mouth": _overdriven_mouth,
    "overdriven_eyes": _overdriven_eyes,
    "torn_mesh": _torn,
    "crossed_eyes": _crossed,
    "wandering_eye": _wandering,
    "stuck_lid": lambda strength, random: Scene({"blink": _one_side(_between(0.6, 1, strength), random)}),
    "missing_eyes": lambda strength, random: changed(eyes=_hollow(random)),
    "missing_teeth": _missing_teeth,
    "protruding_eyes": lambda strength, random: changed(eyeballs={"forward": _between(0.09, 0.2, strength)}),
    "protruding_teeth": _protruding_teeth,
    "untextured": _lost_texture,
    "mismatched_texture": _mismatched_texture,
    "plastic_skin": _wet,
    "blank_eyes": lambda strength, random: changed(eyes={"flatColour": [random.uniform(0.6, 1)] * 3 + [1]}),
    "black_eyes": lambda strength, random: changed(eyes={"flatColour": [0, 0, 0, 1]}),
}
# Some faults can be made in more ways than others, and two have painted copies too.
_SHARES = {"overdriven_mouth": 3, "torn_mesh": 1.5, "mismatched_texture": 1.5, "blank_eyes": 0.4, "black_eyes": 0.4}
# The faults that a head without textures can show.
_OF_SHAPE = (
    "overdriven_mouth", "overdriven_eyes", "torn_mesh", "stuck_lid",
    "missing_eyes", "protruding_eyes", "protruding_teeth",
)  # fmt: skip


def scenes(seed: int, number: int) -> Iterator[tuple[str, Scene]]:
    """One style of a character at rest, and then its changes by name. Style 0 is the file's own."""
    random = np.random.default_rng([seed, number])
    base = style(random) if number else Scene()
    yield "rest", base
    for chance in (0.4, 0.6, 0.8, 1):
        yield "setting", base + setting(random, chance)
    yield "skin tone", base + skin_tone(random)
    for name, change in [("smile", smile)] * 2 + [("expression", expression)] * 3:
        yield name, base + change(random) + setting(random, 0.2)
    shares = np.array([_SHARES.get(fault, 1) for fault in RIG_FAULTS])
    for fault in random.choice(list(RIG_FAULTS), 10, p=shares / shares.sum()).tolist():
        strength = _strength(random)
        # Or a fault of the eyes or the skin would go with a straight face.
        smiles = not any(part in fault for part in ("mouth", "teeth")) and random.random() < 0.15
        mood = smile(random) if smiles else Scene()
        yield fault, base + mood + RIG_FAULTS[fault](strength, random) + setting(random, 0.25)
    for sign in (-1, 1):
        yield "skin tone", base + changed(skin={"tone": math.exp(sign * random.uniform(0.25, 0.5))})
    yield from _lookalikes(base + _SMALL, random)
    yield from (("skin tone", base + _SMALL + deep_tone(random)) for _ in range(2))


def _lookalikes(base: Scene, random: Generator) -> Iterator[tuple[str, Scene]]:
    """A sound movement, and a fault that is easily taken for it."""
    if random.random() < 0.6:
        toothless = _missing_teeth(_strength(random), random)
        if base.changes.get("all", {}).get("oneSided"):
            # Or the pale background would show through the mouth, and look like teeth.
            toothless += changed(skin={"oneSided": False})
        yield "smile", base + Scene(toothless.shapes)
        yield "missing_teeth", base + toothless
    if random.random() < 0.6:
        yield "expression", base + Scene({"blink": random.uniform(0.85, 1)})
        yield "missing_eyes", base + changed(eyes={"hidden": True})
        yield "overdriven_eyes", base + Scene({"blink": _between(1.9, 3.2, _strength(random))})


def _faint_eyes(base: Scene, random: Generator) -> Iterator[tuple[str, Scene]]:
    """Without textures only shading shows a stuck lid, so this takes more examples."""
    for _ in range(2):
        lit = base + setting(random, 0.3) + changed(all={"relief": 0})
        yield "expression", lit + Scene({str(random.choice(["blink", "wide", "squint"])): random.uniform(0.2, 1)})
        yield "stuck_lid", lit + RIG_FAULTS["stuck_lid"](_strength(random), random)


def _hue(random: Generator, saturation: float, value: float) -> list[float]:
    return list(colorsys.hsv_to_rgb(random.random(), saturation, value))


def other_make(look: str, random: Generator) -> Scene:
    """A character as another maker might build it: one of LOOKS, with other eyes, hair, teeth and proportions."""
    stylised = random.uniform(*{"anime": (0.7, 1), "toon": (0.25, 0.7)}.get(look, (0, 0.25)))
    shape = [random.uniform(0.88, 1.15), stylised * random.uniform(0.4, 0.8), stylised * random.uniform(0.1, 0.35)]
    features = (stylised * random.uniform((0.2, 0.1, 0.2), (0.9, 0.5, 0.6))).tolist()
    every = {"proportions": shape, "features": features, "oneSided": random.random() < 0.6}
    every |= {"relief": (1 - stylised) * random.random(), "roughness": random.uniform(0.55, 1)}
    base = Scene({"wide": stylised * random.random()}) + changed(all=every) + _SMALL
    if look == "clay":
        clay = random.uniform(0.25, 0.75) * np.array([1, 0.88, 0.78]) ** random.uniform(0, 1.5)
        return base + changed(all={"flatColour": [*clay.tolist(), 1]}, hair={"hidden": random.random() < 0.6})
    skin = np.array([0.85, 0.56, 0.44]) ** random.uniform(0.7, 2.2) * random.uniform(0.55, 1) ** (look != "anime")
    lines = [stylised * random.uniform(0.015, 0.05), stylised * random.uniform(0.03, 0.07), random.uniform(0.27, 0.36)]
    iris = [*_hue(random, random.uniform(0.4, 0.95), random.uniform(0.08, 0.5)), 0.095 + 0.045 * stylised]
    cel = {"unlit": random.choice([0, 0.5, 0.9]).item(), "outline": random.choice([0, 0, 0.3]).item()}
    return base + changed(
        all=cel if look == "anime" else {},
        skin={"paint": [*skin.tolist(), min(1, 0.25 + stylised)], "lines": [*lines, 0], "blur": 2 * stylised},
        eyes={"iris": iris, "lines": [0, 0, 0, random.choice([0, 0.2]).item()]} if random.random() < 0.85 else {},
        teeth={"tone": random.uniform(0.4, 1.3), "blur": random.uniform(0, 4)},
        hair={"flatColour": [*_hue(random, random.uniform(0.3, 0.9), random.uniform(0.02, 0.6)), 0.9 * stylised]},
    )


def _pulled_corners(weight: float, random: Generator) -> Scene:
    """A smile as most makers sculpt it: the corners move up, out and back, and the lips hardly part."""
    pull = weight * random.uniform((0.03, 0.06, 0.02), (0.1, 0.13, 0.08))
    shapes = {"closed_smile": weight * random.uniform(0, 0.5), "smile": weight * random.choice([0, 0.2, 0.45]).item()}
    return Scene(shapes) + changed(skin={"corners": [*pull.tolist(), random.uniform(0.25, 0.5)]})


def _strength(random: Generator) -> float:
    low, high = _UNUSED_STRENGTHS
    strength = random.uniform(0, 1 - (high - low))
    return strength + (high - low) * (strength > low)


def remade_scenes(seed: int, number: int) -> Iterator[tuple[str, Scene]]:
    """As `scenes`, in the look of another make. Each has few changes, so that there can be many of them."""
    random, look = np.random.default_rng([seed, number, 1]), LOOKS[number]
    base = other_make(look, random)
    yield "rest", base
    yield ("setting", base + setting(random, 0.7)) if look == "clay" else ("skin tone", base + skin_tone(random))
    yield "smile", base + (_pulled_corners(random.uniform(0.5, 1), random) if number % 3 else smile(random))
    moved = [expression(random), Scene({"blink": 1}), Scene({"jaw": random.uniform(0.5, 1)})][random.integers(3)]
    yield "expression", base + moved + setting(random, 0.2)
    if random.random() < 0.6:
        yield "overdriven_mouth", base + _pulled_corners(_between(1.9, 3.2, _strength(random)), random)
    faults = [fault for fault in RIG_FAULTS if look != "clay" or fault in _OF_SHAPE]
    shares = np.array([min(_SHARES.get(fault, 1), 1.5) + (fault in _OF_SHAPE) for fault in faults])
    for fault in random.choice(faults, 5, replace=False, p=shares / shares.sum()).tolist():
        yield fault, base + RIG_FAULTS[fault](_strength(random), random) + setting(random, 0.1)
    if look in ("anime", "toon"):
        # Large eyes are often built with their irises set a little towards the nose.
        inwards = random.uniform(4, 9)
        yield "expression", base + Scene(gaze=(-inwards, 0, inwards, 0))
    if look == "clay":
        yield from _faint_eyes(base, random)
    else:
        yield from _lookalikes(base, random)
        yield "skin tone", base + deep_tone(random)
    if look in ("anime", "toon"):
        # Only these have lashes apart from the skin's texture.
        yield "missing_lashes", base + changed(skin={"lines": [0, *base.changes["skin"]["lines"][1:]]})
        # Their flat eyes lose the iris altogether when they turn too far inwards.
        across = _sign(random) * random.uniform(44, 54)
        yield "wandering_eye" if across > 0 else "blank_eyes", base + Scene(gaze=(across, 0, -across, 0))


def every_style(seed: int) -> Iterator[tuple[str, Iterator[tuple[str, Scene]]]]:
    """Each style of one character: its look, which is "own" or one of LOOKS, and its scenes."""
    yield from (("own", scenes(seed, number)) for number in range(STYLES))
    yield from ((look, remade_scenes(seed, number)) for number, look in enumerate(LOOKS))
