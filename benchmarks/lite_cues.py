"""The lite engine's cues and highlights on the 40 model-labelled faces that no detector was fitted to."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageStat
from scipy.stats import binomtest, fisher_exact
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from train.calibrate import calibrate, rated_faces, read_model_labels
from train.calibration.cues import LabelledFace, read_labels
from train.calibration.sights import CACHE_HELP, see
from uvestudy.engines.lite.calibration import Calibration
from uvestudy.engines.lite.cues import THRESHOLD, evidence, known_cues, shipped_detectors
from uvestudy.engines.lite.engine import assess_sight
from uvestudy.engines.lite.highlight import cue_highlight
from uvestudy.engines.lite.sight import GRID
from uvestudy.files.options import TableOptions
from uvestudy.files.ratings import read_rated_images

LABELS = Path(__file__).with_name("lite_cue_labels.csv")
LOCAL_LABELS = Path(__file__).parents[1] / "train/data/mathur2016-rationales.jsonl"


def calibration_without(test: Sequence[LabelledFace], folder: Path, cache: Path | None) -> Calibration:
    """The scores decide which cues may be named, so they too must not have seen the test faces."""
    options = TableOptions.parse(scales=["human_likeness=0:100", "affinity=-100:100"])
    images = read_rated_images(folder / "faces.csv", folder / "images", options).images
    seen = [image for image in images if image.name not in {face.name for face in test}]
    return calibrate(rated_faces(seen, cache), folder.name, labels=read_model_labels(LOCAL_LABELS))


def decisions(faces: Sequence[LabelledFace], calibration: Calibration, cache: Path | None) -> pd.DataFrame:
    """A row for each test face and cue: whether it is `there`, was `named`, and was `guessed` from human-likeness."""
    answers = [assess_sight(see(face.image, cache), calibration) for face in faces]
    likeness = np.array([[answer.parts["human_likeness"].score] for answer in answers]) - 3
    train, tables = np.array([face.split == "train" for face in faces]), []
    for key in known_cues():
        there = np.array([key in face.cues for face in faces])
        guess = make_pipeline(PolynomialFeatures(2), LogisticRegression(C=10)).fit(likeness[train], there[train])
        columns = {
            "image": [face.name for face in faces],
            "cue": key,
            "there": there,
            "named": [any(cue.key == key for cue in answer.cues) for answer in answers],
            "guessed": guess.predict_proba(likeness)[:, 1] > THRESHOLD,
        }
        tables.append(pd.DataFrame(columns)[~train])
    return pd.concat(tables, ignore_index=True)


def show_cues(table: pd.DataFrame) -> None:
    print(f"{'cue':18} there  lite right/named  guess right/named  p against chance")
    for key, rows in table.groupby("cue", sort=False):
        counts = [[(named & there).sum() for there in (rows.there, ~rows.there)] for named in (rows.named, ~rows.named)]
        tallies = [f"{(rows[by] & rows.there).sum()}/{rows[by].sum()}" for by in ("named", "guessed")]
        p = fisher_exact(counts, alternative="greater").pvalue
        print(f"{key:18} {rows.there.sum():5} {tallies[0]:>17} {tallies[1]:>18} {p:17.3f}")
    faces = table.image.nunique()
    for label, by in (("lite", "named"), ("human-likeness alone", "guessed")):
        per_face = table.assign(right=table[by] & table.there).groupby("image")[["right", by]].sum().to_numpy()
        resampled = per_face[np.random.default_rng(0).integers(faces, size=(2000, faces))].sum(axis=1)
        low, high = np.quantile(resampled[:, 0] / resampled[:, 1], (0.025, 0.975))
        right, named = per_face.sum(axis=0)
        print(
            f"{label}: precision {right / named:.3f} ({low:.2f}–{high:.2f}), recall {right / table.there.sum():.2f}, "
            f"{named / faces:.1f} cues a face; {(per_face[:, 1] >= 2).sum()} of {faces} faces have two or more"
        )


def masked(image: Image.Image, mask: np.ndarray) -> Image.Image:
    """With the region painted in the picture's mean colour."""
    plain = Image.new("RGB", image.size, tuple(round(level) for level in ImageStat.Stat(image).mean))
    return Image.composite(plain, image, Image.fromarray(mask).resize(image.size, Image.Resampling.NEAREST))


def show_masking(table: pd.DataFrame, faces: Sequence[LabelledFace], each: int, cache: Path | None) -> None:
    """The random region is the highlight's own shape, moved at random and wrapping at the edges."""
    images, changes, areas = {face.name: face.image for face in faces}, [], []
    cases = table[table.named].sample(frac=1, random_state=0).groupby("image").head(each)
    for number, (name, key) in enumerate(zip(cases.image, cases.cue, strict=True)):
        image, cue = images[name], known_cues()[key]
        mask = cue_highlight(see(image, cache), cue).mask
        shift = divmod(int(np.random.default_rng(number).integers(1, GRID * GRID)), GRID)
        pictures = (image, masked(image, mask), masked(image, np.roll(mask, shift, axis=(0, 1))))
        before, *after = (evidence(see(picture, cache), cue, shipped_detectors()) for picture in pictures)
        changes.append(np.array(after) - before)
        areas.append(mask.mean())
    lit, random = np.array(changes).T
    for label, wins in (("moves", abs(lit) > abs(random)), ("lowers", lit < random)):
        low, high = binomtest(int(wins.sum()), len(wins)).proportion_ci(method="wilson")
        print(f"masking the highlight {label} its cue more: {wins.sum()} of {len(wins)} ({low:.0%}–{high:.0%})")
    print(f"a highlight covers {np.mean(areas):.0%} of the picture on average")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds mathur2016 and open-faces")
    parser.add_argument("--masked", type=int, default=len(known_cues()), metavar="N", help="cues to mask a face (all)")
    parser.add_argument("--cache", type=Path, metavar="DIR", help=CACHE_HELP)
    args = parser.parse_args()
    faces = read_labels(LABELS, [args.data / "mathur2016/images", args.data / "open-faces"])
    test = [face for face in faces if face.split == "test"]
    table = decisions(faces, calibration_without(test, args.data / "mathur2016", args.cache), args.cache)
    show_cues(table)
    if args.masked:
        show_masking(table, test, args.masked, args.cache)


if __name__ == "__main__":
    main()
