"""What the lite engine is fitted to: labelled faces, people's ratings of some of them, and edited copies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from PIL import Image
from tqdm import tqdm

from train.lite import faults, renders, repainted
from train.lite.cache import cached
from uvestudy.characters.renderer import Renderer
from uvestudy.dimensions import DIMENSIONS
from uvestudy.engines.lite.cues import cue_entries
from uvestudy.engines.lite.embedding import embed
from uvestudy.engines.lite.features import Features, digest
from uvestudy.engines.lite.gaze import measure_gaze
from uvestudy.errors import Refusal
from uvestudy.faces import landmarks as lm
from uvestudy.faces.finder import find_faces
from uvestudy.faces.framing import Face
from uvestudy.files.copies import perceptual_hash
from uvestudy.files.images import load_image

LABELS = Path(__file__).parents[1] / "data" / "lite_labels.csv"
RENDERS = "avatars"
DATA_HELP = "the folder with pool, characters, mathur2016, open-faces and avatars; docs/lite.md names their sources"
# The range of each set's ratings.
SCALES = {
    "characters": {"human_likeness": (1, 7), "affinity": (1, 7)},
    "mathur2016": {"human_likeness": (0, 100), "affinity": (-100, 100)},
}
_COPIES_OF_A_FAULT = 48
_COPIES_OF_A_CONTROL = 28
_REPAINTED_COPIES, _STYLISED_COPIES, _SOUND_COPIES = 30, 18, 45
_RESHOOTS, _RESHOT_COPIES = 3, 400
_Picture = tuple[Image.Image, lm.Landmarks]
_SOUND = ("setting", *repainted.SOUND)
_CONTROLS = (*faults.HARMLESS, "smaller")
# These look the same on any kind of face, so they are also made on cartoons and dolls.
_FAULTS_OF_ANY_FACE = ("black_eyes", "blank_eyes", "uneven_eyes")


@dataclass(frozen=True, eq=False)
class Example:
    """A face with its labels, and its ratings mapped linearly to 1–5.

    An edited copy has no scores of its own. It has its `original`, the `change`, and for a fault its `strength`. A
    render has no labels either, and its original is the same character at rest.
    """

    path: Path
    source: str
    identity: str
    kind: str
    skin_tone: str
    cues: frozenset[str]
    features: Features
    hash: str
    labels: Mapping[str, float] = field(default_factory=dict)
    ratings: Mapping[str, float] = field(default_factory=dict)
    original: "Example | None" = None
    change: str | None = None
    strength: float = 0.0

    @property
    def fault(self) -> str | None:
        return self.change if self.strength else None

    @property
    def is_harmless(self) -> bool:
        """Whether this is a copy that should score as its original does. An expression may score otherwise."""
        return self.original is not None and not self.fault and self.change not in ("smile", "expression")

    def copy(self, features: Features, change: str, strength: float = 0.0) -> "Example":
        return replace(self, features=features, labels={}, ratings={}, original=self, change=change, strength=strength)


def features(image: Image.Image, cache: Path | None, faces: Sequence[Face] | None = None) -> Features:
    """The gaze is measured anew, since its network may have been fitted again."""
    found = cached(cache, digest(image), lambda: embed(image, faces))
    return replace(found, gaze=measure_gaze(image.convert("RGB"), found.faces[0].landmarks)) if found.faces else found


def all_examples(data: Path, cache: Path | None = None) -> list[Example]:
    faces = labelled_faces(data, cache)
    return faces + edited_copies(faces, cache) + repainted_copies(faces, cache) + rendered(data, faces, cache)


def labelled_faces(data: Path, cache: Path | None = None) -> list[Example]:
    if absent := [name for name in ("pool", "open-faces", RENDERS, *SCALES) if not (data / name).is_dir()]:
        raise Refusal(f"{data} has no folder {', '.join(absent)}. Give {DATA_HELP}.")
    ratings = {source: _ratings(data / source / "faces.csv", ranges) for source, ranges in SCALES.items()}
    examples = []
    for row in tqdm(label_rows(data), "Reading faces", disable=None, leave=False):
        source, path, image = row["set"], row["path"], load_image(row["path"])
        examples.append(
            Example(
                path,
                source,
                row["identity"],
                row["kind"],
                row["skin_tone"],
                cues=frozenset(row["cues"]),
                features=features(image, cache),
                hash=perceptual_hash(image),
                labels={name: row[name] for name in (*DIMENSIONS, "warmth")},
                ratings=ratings.get(source, {}).get(row["image"], {}),
            )
        )
    return examples


def label_rows(data: Path) -> list[dict]:
    """What a model said of each picture, with the picture's `path`. No rating has a part in it."""
    table = pd.read_csv(LABELS, keep_default_na=False)
    first_pass = pd.read_csv(data / "pool" / "model_labels.csv", index_col="image")
    for name in first_pass:
        table[name] = _averaged(table[name], table["image"].map(first_pass[name]))
    rows = table.to_dict("records")
    for row in rows:
        row["path"] = data / row["set"] / ("" if row["set"] == "open-faces" else "images") / row["image"]
        row["cues"] = [cue.lstrip("+-") for cue in row["cues"].split()]
    return rows


def edited_copies(faces: Sequence[Example], cache: Path | None = None) -> list[Example]:
    """Each fault at random strengths, made in several ways, and harmless changes as controls."""
    copies = []
    for number, (face, change) in enumerate(tqdm(list(_plan(faces)), "Editing faces", disable=None, leave=False)):
        random, image = np.random.default_rng(number), load_image(face.path)
        points = face.features.faces[0].landmarks
        if change in faults.FAULTS:
            strength = random.uniform(0.4, 1)
            edited = faults.with_fault(image, points, change, strength, random)
            copies.append(face.copy(_embed_fault(edited, face, change, cache), change, strength))
        elif change == "smaller":
            shrunk = round(image.width * random.uniform(22, 40) / points.pupil_distance)
            copies.append(
                face.copy(features(image.resize((shrunk, shrunk * image.height // image.width)), cache), change)
            )
        else:
            copies.append(face.copy(features(faults.harmless(image, points, change, random), cache), change))
    return copies


def repainted_copies(faces: Sequence[Example], cache: Path | None = None) -> list[Example]:
    """The faults of rigs, parts of unlike realism, and other settings, on faces of every style."""
    planned = tqdm(_repainted(faces), "Repainting faces", disable=None, leave=False)
    return [face.copy(features(image, cache), change, float(change not in _SOUND)) for face, change, image in planned]


def _repainted(faces: Sequence[Example]) -> Iterator[tuple[Example, str, Image.Image]]:
    def drawn(among: Sequence[Example], count: int, seed: str) -> Iterator[tuple[Example, _Picture, Generator]]:
        for index in np.random.default_rng(list(seed.encode())).permutation(len(among))[:count]:
            yield among[index], _picture(among[index]), np.random.default_rng([index, *seed.encode()])

    plain = [face for face in faces if may_be_altered(face) and shows_faults(face) and "stone" not in face.cues]
    lifelike = [face for face in plain if face.labels["geometry"] >= 2.4]
    stylised = [face for face in plain if 1.5 <= face.labels["geometry"] < 2.4]
    for fault in repainted.WAYS:
        for hosts, copies in ((lifelike, _REPAINTED_COPIES), (stylised, _STYLISED_COPIES)):
            among = [face for face in hosts if fault not in face.cues]
            if fault == "missing_teeth":
                among = [face for face in among if "broad_smile" in face.cues]
            for face, picture, random in drawn(among, copies * len(repainted.WAYS[fault]), fault):
                yield face, fault, repainted.with_fault(*picture, fault, random.uniform(0, 1), random)
    for change, ways in repainted.SOUND.items():
        among = [face for face in lifelike + stylised if change == "skin tone" or "broad_smile" not in face.cues]
        for face, picture, random in drawn(among, _SOUND_COPIES * len(ways), change):
            yield face, change, repainted.with_sound_change(*picture, change, random)

    photographs = [face for face in plain if face.kind in ("person", "generated")]
    flat = [face for face in plain if face.kind in ("cartoon", "cg") and face.labels["texture"] <= 2.2]
    for fault in repainted.GRAFTS:
        hosts, donors = (flat, [face for face in photographs if face.kind == "generated"])
        if fault == "drawn_eyes":
            hosts, donors = photographs, [face for face in flat if "clean_lines" in face.cues]
        for face, picture, random in drawn(hosts, _REPAINTED_COPIES, fault):
            yield (
                face,
                fault,
                repainted.grafted(*picture, fault, _picture(donors[random.integers(len(donors))]), random),
            )
    for face, picture, random in drawn(photographs, _REPAINTED_COPIES // 2, "flattened"):
        yield face, "lifelike_eyes", repainted.flattened(*picture, "lifelike_eyes", random)

    robots = [face for face in faces if face.source == "mathur2016" and face.features.faces]
    for turn in range(_RESHOOTS):
        for face, picture, random in drawn([*filter(may_be_altered, faces), *robots], _RESHOT_COPIES, f"shot {turn}"):
            yield face, "setting", repainted.reshot(*picture, random)


def rendered(data: Path, faces: Sequence[Example], cache: Path | None = None) -> list[Example]:
    """Each rigged character in several styles, at rest and then with faults, expressions and other settings."""
    examples = []
    with Renderer() as renderer:
        studio = renders.Studio(renderer, cache)
        for seed, (path, face) in enumerate(tqdm(avatars(data, faces).items(), "Rendering", disable=None, leave=False)):
            for look, scenes in renders.every_style(seed):
                (_, first), *changes = (
                    (name, features(studio.draw(path, renders.VALID, s), cache)) for name, s in scenes
                )
                cues = frozenset({"untextured", "blank_eyes"} if look == "clay" else ())
                rest = Example(path, RENDERS, face.identity, "cg", face.skin_tone, cues, first, "")
                examples += [
                    rest,
                    *(rest.copy(seen, name, float(name not in _SOUND)) for name, seen in changes),
                ]
    return examples


def avatars(data: Path, faces: Sequence[Example]) -> dict[Path, Example]:
    """The rigged characters that the engine learns from, each with the pool's picture of the same identity."""
    credits = pd.read_csv(data / "pool" / "credits.csv", index_col=0).iloc[:, 2]
    pool = {credits[face.path.name]: face for face in faces if face.source == "pool"}
    return {
        path: next(
            face for name, face in pool.items() if name.startswith(f"images/{path.stem.removeprefix('valid_')}_")
        )
        for path in sorted((data / RENDERS).glob("valid_*.glb"))
    }


def _picture(face: Example) -> _Picture:
    return load_image(face.path), face.features.faces[0].landmarks


def may_be_altered(face: Example) -> bool:
    """Of the real people, only those of the London set agreed to have their pictures altered."""
    return face.source == "pool" and bool(face.features.faces) and (face.kind != "person" or "london" in face.path.name)


def shows_faults(face: Example) -> bool:
    """Whether an edit would be plain to see: the face is seen from the front, well lit, and has no such fault yet."""
    points = face.features.faces[0].landmarks
    left, right = np.linalg.norm(points[lm.PUPILS] - points[lm.NOSE_BRIDGE[1]], axis=1)
    hiding = {"hidden_eyes", "glowing_eyes", "harsh_light", "black_eyes", "blank_eyes", "uneven_eyes", "mask"}
    return min(left, right) > 0.7 * max(left, right) and not face.cues & hiding


def _embed_fault(edited: Image.Image, original: Example, fault: str, cache: Path | None) -> Features:
    """Cropped as the original was, so that only the fault differs. Features that it moved are located again."""

    seen = features(edited, cache, original.features.faces)
    if cue_entries()["natural_proportions"].contradicts(cue_entries()[fault]):
        return replace(
            seen, faces=tuple(cached(cache, f"{digest(edited)}-faces", lambda: find_faces(edited))) or seen.faces
        )
    return seen


def _plan(faces: Sequence[Example]) -> Iterator[tuple[Example, str]]:
    random, alterable = np.random.default_rng(0), [face for face in faces if may_be_altered(face)]

    def drawn(among: Sequence[Example], count: int) -> list[Example]:
        return [among[index] for index in random.permutation(len(among))[:count]]

    for fault in faults.FAULTS:
        suitable = [face for face in alterable if shows_faults(face) and fault not in face.cues]
        lifelike = [face for face in suitable if face.labels["geometry"] >= 3.3 and "painterly" not in face.cues]
        if cue_entries()[fault].feature == "skin":
            lifelike = [face for face in lifelike if face.labels["texture"] >= 3]
        for kinds in (("person", "generated"), ("cg",)):
            among = [face for face in lifelike if face.kind in kinds]
            yield from ((face, fault) for face in drawn(among, _COPIES_OF_A_FAULT // 2))
        if fault in _FAULTS_OF_ANY_FACE:
            among = [face for face in suitable if face.kind in ("cartoon", "doll")]
            yield from ((face, fault) for face in drawn(among, _COPIES_OF_A_FAULT // 4))
    for change in _CONTROLS:
        among = [
            face for face in alterable if change != "smaller" or face.features.faces[0].landmarks.pupil_distance > 55
        ]
        yield from ((face, change) for face in drawn(among, _COPIES_OF_A_CONTROL))


def _averaged(ours: pd.Series, other: pd.Series) -> pd.Series:
    """The mean of two passes of labels, once the other has our mean and spread. Ours stands where it is alone."""
    shared = ours[other.notna()]
    equated = (other - other.mean()) / other.std() * shared.std() + shared.mean()
    return ((ours + equated) / 2).fillna(ours).clip(1, 5)


def _ratings(path: Path, ranges: Mapping[str, tuple[int, int]]) -> dict[str, dict[str, float]]:
    table = pd.read_csv(path, index_col="image")
    mapped = {name: 1 + 4 * (table[name] - low) / (high - low) for name, (low, high) in ranges.items()}
    return pd.DataFrame(mapped).to_dict("index")
