"""The versions that are timed, and the made-up inputs that they are given."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance

from benchmarks.worlds import VALLEYS, index_ratings, rated_images
from tests.files.made import video_bytes
from uvestudy.practice.faces import practice_faces
from uvestudy.settings import Settings
from uvestudy.store.database import open_store

SCALES = (1, 10)
# What one piece of work gives: the name of each row, and its milliseconds or bytes, or None if the version lacks it.
Rows = Iterator[tuple[str, float | None]]
# Run inside either version, so it uses only what the simulation has in both. It copies the home at each stage.
_HOMES = """
import shutil, sys
from pathlib import Path
from PIL import Image
from benchmarks.simulated_study import Block, NewStimulus, Simulation, Size, add_stimuli, invite
from uvestudy.settings import Settings
from uvestudy.store.database import open_store

scale, seed = map(int, sys.argv[1:])

def begun(home, blocks=None):
    simulation = Simulation(open_store(Settings(home=Path(home))), Size(participants=30 * scale), blocks)
    simulation.rng.seed(seed)
    simulation.collect()
    return simulation

collecting = begun("collecting", [Block("rating"), Block("cues")])
for letter in "AB":
    invite(collecting.store, f"Scripted coder {letter}", "coder")
coded = begun("done")
coded.open_desk()
shutil.copytree("done", "first pass")
coded.code()
shutil.copytree("done", "reconciliation")
coded.reconcile()

def noise(number, rng=coded.rng):
    ratings = {"human_likeness": rng.uniform(1, 5), "affinity": rng.uniform(1, 5)}
    return NewStimulus(f"{number}.png", Image.frombytes("RGB", (16, 16), rng.randbytes(768)), ratings)

add_stimuli(open_store(Settings(home=Path("library"))), map(noise, range(1000 * scale)))
open_store(Settings(home=Path("empty")))
"""


@dataclass(frozen=True)
class Version:
    name: str
    root: Path

    def run(self, *arguments: str, cwd: Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run Python with this version's package."""
        environment = os.environ | {"PYTHONPATH": str(self.root), "UVESTUDY_MODEL": "lite"}
        command, errors = [sys.executable, *arguments], None if check else subprocess.PIPE
        return subprocess.run(
            command, cwd=cwd, env=environment, check=check, text=True, stdout=subprocess.PIPE, stderr=errors
        )


class Inputs:
    """A folder of files, and of homes at each stage of a study.

    At scale 1 there is one face of 512² pixels, a second of video, 24 rated images, a library of 1,000 images, and
    studies of 45 images, 30 participants and 6 models. At scale 10 there are ten times the faces, pixels, seconds,
    images and participants.
    """

    def __init__(self, folder: Path, scale: int, seed: int, maker: Version, avatar: Path | None) -> None:
        self.folder, self._rng = folder, np.random.default_rng([seed, scale])
        if not (folder / "tables").exists():
            print(f"Making the inputs at scale {scale}, with seed {seed}…", flush=True)
            (folder / "homes").mkdir(parents=True)
            self._write_files(scale)
            maker.run("-c", _HOMES, str(scale), str(seed), cwd=folder / "homes")
            export = ["export", "simulated", "--home", "homes/done", "--format", "bundle", "--out", "tables"]
            maker.run("-m", "uvestudy", *export, cwd=folder)
        if avatar:
            (folder / "avatars").mkdir(exist_ok=True)
            for number in range(scale):
                shutil.copy(avatar, folder / "avatars" / f"{number}{avatar.suffix}")

    @contextmanager
    def home(self, stage: str, version: Version) -> Iterator[Path]:
        """A copy of the home at that stage, which that version has opened before."""
        with TemporaryDirectory() as scratch:
            home = shutil.copytree(self.folder / "homes" / stage, Path(scratch, "home"))
            if version.name == "now":
                open_store(Settings(home=home)).close()
            yield home

    def _write_files(self, scale: int) -> None:
        folder, rng = self.folder, self._rng
        for name in ("face.jpg", "other.jpg"):
            self._face(round(524 * scale**0.5), "waxwork" if name == "face.jpg" else "bob").save(folder / name)
        for name, count in (("faces", scale), ("revised", scale), ("rated", 24 * scale)):
            (folder / name).mkdir()
            for number in range(count):
                # Blotches keep the rated images from being taken for copies of each other.
                blotches = Image.frombytes("RGB", (6, 6), rng.bytes(108)).resize((512, 512))
                Image.blend(self._face(512), blotches, 0.6 * (name == "rated")).save(folder / name / f"{number}.jpg")
        likeness, affinity = np.clip(rated_images(rng, VALLEYS["wide"], 24 * scale), 1, 5)
        names = [f"{number}.jpg" for number in range(24 * scale)]
        rated = pd.DataFrame({"image": names, "human_likeness": likeness, "affinity": affinity})
        rated.to_csv(folder / "rated.csv", index=False)
        index_ratings(rng, 30 * scale, 0.3).to_csv(folder / "indices.csv", index=False)
        still = self._face(512)
        frames = [np.asarray(still.rotate(8 * np.sin(number / 7))) for number in range(10 * scale)]
        (folder / "clip.mp4").write_bytes(video_bytes(frames))

    def _face(self, side: int, key: str | None = None) -> Image.Image:
        """A practice face, turned and lit at random."""
        faces = [face for face in practice_faces() if key in (None, face.key)]
        with Image.open(faces[self._rng.integers(len(faces))].path) as face:
            angle, ground = self._rng.uniform(-4, 4), face.getpixel((0, 0))
            turned = face.resize((side, side)).rotate(angle, Image.Resampling.BICUBIC, fillcolor=ground)
        return ImageEnhance.Brightness(turned).enhance(self._rng.uniform(0.85, 1.15))
