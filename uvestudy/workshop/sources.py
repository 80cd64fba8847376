"""The faces that the workshop starts from, with their landmarks: found, or read from a file."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL.Image import Image

from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.faces.edits import edit
from uvestudy.faces.framing import TURNED_AWAY, extent
from uvestudy.faces.geometry import FaceShape
from uvestudy.faces.landmarks import Landmarks
from uvestudy.files.folders import image_key, image_stem
from uvestudy.files.images import MAX_SIDE, file_bytes, load_image, png_bytes

CONSENT = "If this is a real person, alter their face, or show the result, only with their consent."
# In distances between the eyes. Past this, half of one face is squeezed into a sliver of the other.
_MOST_TURN = 0.25
# As a share of the face's radius. Pupils that are any closer lie in one eye.
_CLOSEST_PUPILS = 0.25


@dataclass(frozen=True)
class SourceFace:
    """A loaded picture. `landmarks` is None where the work needs none, and `note` is a doubt about them."""

    name: str
    image: Image
    landmarks: Landmarks | None = None
    note: str = ""

    @property
    def stem(self) -> str:
        return image_stem(self.name)

    @property
    def marked(self) -> tuple[Image, Landmarks]:
        if self.landmarks is None:
            raise Refusal(f"{self.name} has no landmarks.")
        return self.image, self.landmarks


def pixel_hash(image: Image) -> str:
    return hashlib.sha256(str(image.size).encode() + image.tobytes()).hexdigest()


def with_landmarks(faces: Sequence[SourceFace], files: Sequence[Path] = ()) -> list[SourceFace]:
    """Each face with the landmarks of the file of its name, as face.json is for face.png, or else with those found."""
    by_stem = {image_key(file.stem): file for file in files}
    if len(faces) == len(files) == 1:
        by_stem = {image_key(faces[0].stem): files[0]}
    if strays := by_stem.keys() - {image_key(face.stem) for face in faces}:
        raise Refusal(
            f"{by_stem[min(strays)].name} is named like none of the pictures. Name it as its picture is named."
        )
    marked, problems = [], []
    for face in faces:
        try:
            file = by_stem.get(image_key(face.stem))
            marked.append(_read(face, file) if file else _found(face))
        except Refusal as refusal:
            problems.append(refusal.message)
    if problems:
        raise Refusal(problems[0], problems[1:])
    return marked


def edited_at_full_size(content: bytes, landmarks: Landmarks, settings: Mapping[str, float], longest: int) -> bytes:
    """The PNG file of an edited upload, at its own size or `longest` pixels a side, whichever is less.

    The landmarks belong to the picture as it is usually loaded, which may be smaller.
    """
    image = load_image(content, "The picture", max_side=longest)
    return png_bytes(edit(image, landmarks.moved(max(1, max(image.size) / MAX_SIDE)), settings))


def unlike_poses(first: SourceFace, second: SourceFace) -> str | None:
    if abs(FaceShape(first.marked[1]).turn - FaceShape(second.marked[1]).turn) <= _MOST_TURN:
        return None
    return f"{first.name} and {second.name} look in different directions, so a blend of them is distorted."


def _read(face: SourceFace, file: Path) -> SourceFace:
    content = file_bytes(file, file.name)
    try:
        landmarks = Landmarks.from_json(content.decode("utf-8-sig", "replace"))
    except Refusal as refusal:
        raise Refusal(f"{file.name}: {refusal}") from None
    middle = landmarks.points.mean(axis=0)
    if not ((middle > 0) & (middle < face.image.size)).all() or landmarks.pupil_distance > max(face.image.size):
        raise Refusal(f"The landmarks in {file.name} lie outside {face.name}. Give those of this picture.")
    return SourceFace(face.name, face.image, landmarks)


def _found(face: SourceFace) -> SourceFace:
    from uvestudy.faces.finder import find_heads

    heads = find_heads(face.image)
    if heads.turned_away:
        raise Refusal(f"{face.name}: {TURNED_AWAY}")
    found = heads.faces[0] if heads.faces else None
    if not found or found.landmarks.pupil_distance < _CLOSEST_PUPILS * extent(found.landmarks.points)[1]:
        advice = "Place its landmarks on the demo page, download them, and give that file ("
        raise Refusal(Remedy(f"No face with two eyes was found in {face.name}. {advice}", Option("landmarks"), ")."))
    notes = [f"{face.name} shows {len(heads.faces)} faces, and the largest was used."] if len(heads.faces) > 1 else []
    notes += [f"The face in {face.name} is not upright. Framing and morphing turn it."] if found.angle else []
    return SourceFace(face.name, face.image, found.landmarks, " ".join(notes))
