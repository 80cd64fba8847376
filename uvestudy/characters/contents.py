"""What a character's file holds, and what its state means for an assessment of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from uvestudy.files.text import some
from uvestudy.pcot.assessment import Assessment

_WHOLE = (0.0, 0.0, 1.0, 1.0)
_GUESSED = (
    "Neither the rig nor a look at the model showed where its face is, so the picture shows its top from the front. "
    "Turn the view, or name the head's bone Head."
)


@dataclass(frozen=True)
class Contents:
    """The names of a character's meshes and blendshapes, and what it lacks.

    `missing_textures` are named by the file but are not in it. `bare_materials` cover the face and have no colour.
    `has_gaze` says whether the eyes have bones, and `found_by` how the head was found.
    """

    meshes: Sequence[str] = ()
    shapes: Sequence[str] = ()
    missing_textures: Sequence[str] = ()
    bare_materials: Sequence[str] = ()
    has_gaze: bool = False
    found_by: Literal["rig", "looking", "guess"] = "rig"

    @property
    def warning(self) -> str | None:
        """Why the picture is not the design, when the face has lost its colour."""
        if not self.bare_materials:
            return None
        return (
            f"The skin's texture is missing: the material {some(self.bare_materials)} has no colour. Unless that is "
            f"meant, the scores describe the state of the file and not the design. {self._lacking()}"
        ).strip()

    @property
    def note(self) -> str | None:
        notes = ["" if self.bare_materials else self._lacking(), _GUESSED if self.found_by == "guess" else ""]
        return " ".join(filter(None, notes)) or None

    def applied_to(self, assessment: Assessment) -> Assessment:
        """The assessment of a render, with the file's warning and note, and no note about real people."""
        found = assessment.as_character()
        warning = " ".join(filter(None, [self.warning, found.warning])) or None
        note = " ".join(filter(None, [self.note, found.note])) or None
        # A warning without a face's place would say that there is no face.
        face = found.face or (_WHOLE if self.warning and not found.warning else None)
        return replace(found, warning=warning, note=note, face=face)

    def to_json(self) -> dict[str, Any]:
        return {
            "meshes": list(self.meshes),
            "blendshapes": list(self.shapes),
            "missing_textures": list(self.missing_textures),
            "head_found_by": self.found_by,
        }

    def _lacking(self) -> str:
        if not self.missing_textures:
            return ""
        return (
            f"These textures are missing from the file: {some(self.missing_textures)}. "
            "Embed them when you export, or put them in one ZIP with the model."
        )
