"""Faults and harmless changes of rigged characters, at strengths and in settings that the lite engine never saw."""

from collections.abc import Iterator
from pathlib import Path

from train.lite.renders import VALID, Rig, Scene, changed

VROID = Rig(
    {"skin": "_SKIN", "eyes": "Eye(Iris|White|Highlight)", "teeth": "FaceMouth", "lashes": "Eyeline|Eyelash"},
    {
        "smile": ("mouthSmileLeft", "mouthSmileRight"),
        "jaw": ("Fcl_MTH_A",),
        "blink": ("eyeBlinkLeft", "eyeBlinkRight"),
        "frown": ("browDownLeft", "browDownRight"),
    },
)
ROCKETBOX = Rig(
    {"skin": ""},
    {
        "smile": ("AK_44_MouthSmileLeft", "AK_45_MouthSmileRight"),
        "jaw": ("AK_25_JawOpen",),
        "blink": ("AK_09_EyeBlinkLeft", "AK_10_EyeBlinkRight"),
        "frown": ("AK_01_BrowDownLeft", "AK_02_BrowDownRight"),
    },
)
MANNEQUIN, FACELESS = Rig({"skin": ""}, {}), "cryptovoxels.vrm"

# Each with the feature that it spoils.
FAULTS = {
    "smile at 2.5": ("mouth", Scene({"smile": 2.5})),
    "jaw at 2.5": ("mouth", Scene({"jaw": 2.5})),
    "lids at 2.5": ("eyes", Scene({"blink": 2.5})),
    "torn": ("face", changed(skin={"tear": [1.02, 0, 0, 8], "tearAt": [0.3, -0.7, 0.75, 0]})),
    "crossed eyes": ("eyes", Scene(gaze=(-21, 0, 21, 0))),
    "one eye out": ("eyes", Scene(gaze=(27, 0, 0, 0))),
    "stuck lid": ("eyes", Scene({"blink": (0.8, 0)})),
    "no eyeballs": ("eyes", changed(eyes={"hidden": True}, eyeballs={"size": 0.01})),
    "no teeth": ("mouth", Scene({"smile": 0.9, "jaw": 0.3}, changes={"teeth": {"hidden": True}})),
    "no lashes": ("eyes", changed(lashes={"hidden": True})),
    "eyes poke out": ("eyes", changed(eyeballs={"forward": 0.14})),
    "teeth poke out": ("mouth", changed(teeth={"shift": [0, 0, 0.23]})),
    "texture lost": ("skin", changed(skin={"flatColour": [0.9, 0.9, 0.9, 1]})),
    "texture slipped": ("skin", changed(skin={"uvChange": [1, 1, 0.03, 0.025]})),
    "wet plastic": ("skin", changed(skin={"roughness": 0.22})),
}
_WARM = {"colour": [1, 0.82, 0.6]}
HARMLESS = {
    "side light": changed(key={"position": [1, 0.2, 0.35], "gain": 1.5}, fill={"gain": 0.2}, sky={"gain": 0.7}),
    "warm light": changed(key=_WARM, sky=_WARM, fill=_WARM),
    "dark background": changed(backdrop={"colours": [[25, 30, 45]]}),
    "wide lens": changed(lens={"fov": 38}),
    "wider shot": changed(lens={"span": 1.9, "y": -0.3}),
    "slight turn": Scene(turn=(12, -4)),
}
SMILE = Scene({"smile": 0.8})
EXPRESSIONS = {"blink": Scene({"blink": 1}), "open jaw": Scene({"jaw": 0.7}), "frown": Scene({"frown": 0.8})}
TONES = {"lighter skin": changed(skin={"tone": 0.72}), "darker skin": changed(skin={"tone": 1.4})}

_OF_TEXTURES = {"texture lost", "texture slipped", "wet plastic", "crossed eyes", "one eye out"}
# Each file with its rig and the changes that it cannot show. Rocketbox's is one mesh, without its textures, and
# the VRM file is a mannequin without a face.
OTHER_MAKERS: dict[str, tuple[Rig, set[str]]] = {
    "vroid.glb": (VROID, {"torn", "no teeth", "eyes poke out", "wet plastic"}),
    "rocketbox_male_03.fbx": (ROCKETBOX, {"no teeth", "no lashes", "teeth poke out", *_OF_TEXTURES, *TONES}),
    FACELESS: (MANNEQUIN, {*FAULTS, "smile", *EXPRESSIONS, *TONES}),
}


def scenes(path: Path) -> Iterator[tuple[str, Rig, Scene]]:
    # VALID paints the lashes onto the skin.
    rig, impossible = OTHER_MAKERS.get(path.name, (VALID, {"no lashes"}))
    faults = {name: scene for name, (_, scene) in FAULTS.items()}
    every = {"rest": Scene(), "smile": SMILE, **faults, **HARMLESS, **EXPRESSIONS, **TONES}
    return ((name, rig, scene) for name, scene in every.items() if name not in impossible)
