"""Fit the lite engine's cue detectors to the `train` rows of a table of labelled faces."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.Image import Image
from safetensors.numpy import save
from sklearn.linear_model import LogisticRegression

from train.calibration.sights import CACHE_HELP, see
from uvestudy.cli import terminal
from uvestudy.engines.lite.cues import DETECTORS_FILE, READINGS, KnownCue, cue_features, known_cues
from uvestudy.engines.lite.sight import Sight
from uvestudy.errors import Refusal
from uvestudy.files.folders import ImageIndex, image_files
from uvestudy.files.tables import read_table
from uvestudy.files.whole import whole_file

# Prior standard deviations, in log odds: of the cue's three readings, of human-likeness, and of the region's view.
_READING_PRIORS = np.array([1.5, 1.5, 1.5, 2.0])
_VIEW_PRIOR = 4.0


@dataclass(frozen=True)
class LabelledFace:
    name: str
    image: Image
    split: str
    cues: frozenset[str]


def read_labels(path: Path, folders: Sequence[Path]) -> list[LabelledFace]:
    """From columns `image`, `split` and `cues`, the keys of the cues that are there, parted by spaces."""
    table = read_table(path, required=("image", "split", "cues"))
    files = {file.name: file for file in image_files(*folders)}
    index = ImageIndex(files)
    return [
        LabelledFace(name, files[index.find(name)].load(), split, frozenset(cues.split()))
        for name, split, cues in zip(table.texts("image"), table.texts("split"), table.texts("cues"), strict=True)
    ]


def fit_detector(cue: KnownCue, sights: Sequence[Sight], present: Sequence[bool]) -> np.ndarray:
    """A logistic regression, as weights on `cue_features` and then an intercept."""
    if len(set(present)) < 2:
        raise Refusal(f"The cue {cue.key} is on all the training faces or on none. Label faces with and without it.")
    rows = np.stack([cue_features(sight, cue) for sight in sights]).astype(float)
    centred = rows - rows.mean(axis=0)
    gains = np.full(rows.shape[1], _VIEW_PRIOR / np.sqrt((centred[:, READINGS:] ** 2).sum(axis=1).mean()))
    gains[:READINGS] = _READING_PRIORS / centred[:, :READINGS].std(axis=0)
    fitted = LogisticRegression(max_iter=1000).fit(centred * gains, present)
    weights = fitted.coef_[0] * gains
    return np.append(weights, fitted.intercept_[0] - rows.mean(axis=0) @ weights).astype("f4")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m train.calibration.cues", description=__doc__)
    parser.add_argument("labels", type=Path, help="a table with the columns image, split and cues")
    parser.add_argument("--images", type=Path, nargs="+", required=True, metavar="DIR")
    parser.add_argument("--cache", type=Path, metavar="DIR", help=CACHE_HELP)
    args = parser.parse_args()
    faces = [face for face in read_labels(args.labels, args.images) if face.split == "train"]
    sights = [see(face.image, args.cache) for face in faces]
    detectors = {
        key: fit_detector(cue, sights, [key in face.cues for face in faces])
        for key, cue in known_cues().items()
        if not cue.kinds
    }
    with whole_file(DETECTORS_FILE) as draft:
        draft.write_bytes(save(detectors))
    print(f"Wrote {len(detectors)} detectors, fitted to {len(faces)} faces, to {DETECTORS_FILE}.")


if __name__ == "__main__":
    terminal.run(main)
