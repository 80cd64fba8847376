"""Check a machine: every way of answering and of training, with a model of Qwen3-VL-4B's size.

Where the real weights cannot be fetched they are random, and only the times mean anything. TRL is compared if it is
installed. Any failure ends the check with a status above 0.
"""

import faulthandler
import gc
import importlib
import importlib.util
import statistics
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from PIL.Image import Image

from benchmarks import random_qwen
from benchmarks.decoding import against_loop
from train.mathur2016 import rationales
from uvestudy.cli import terminal
from uvestudy.engines import guide
from uvestudy.engines.backbones import choose_device, choose_dtype, load_backbone, load_processor
from uvestudy.engines.download import fetch
from uvestudy.engines.loading import load_engine
from uvestudy.engines.specs import GPU_DEFAULT
from uvestudy.engines.vlm import VlmEngine
from uvestudy.errors import Refusal
from uvestudy.files.folders import image_files
from uvestudy.files.images import load_image
from uvestudy.files.whole import write_json_lines
from uvestudy.pcot.assessment import PARTS, Assessment
from uvestudy.pcot.queries import query_for
from uvestudy.practice.faces import FOLDER
from uvestudy.settings import Settings
from uvestudy.training.lines import Line, read_lines
from uvestudy.training.recipe import RECIPES, Recipe, read_recipe
from uvestudy.training.record import finished_adapter
from uvestudy.training.run import Run, train

STALLED_SECONDS = 150
STEPS = 4
# Random weights never end a sentence.
TEXT_TOKENS, FREE_TOKENS = 12, 32
_ONE_AT_A_TIME = ("speed.device_batch=1", "speed.gradient_checkpointing=true")


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Prints the stage as it starts, and every thread's stack if it stalls."""
    print(f"{name}…", flush=True)
    faulthandler.dump_traceback_later(STALLED_SECONDS, repeat=True, file=sys.__stderr__ or sys.stderr)
    started = time.perf_counter()
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
    say(f"done in {time.perf_counter() - started:.1f} s")


def say(result: str) -> None:
    print(f"  {result}", flush=True)


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Refusal(f"The check failed: {otherwise}.")


def release_memory() -> None:
    if torch.cuda.is_available():
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def weights(args: Namespace, scratch: Path) -> Path:
    if args.tiny:
        say("a tiny model with random weights, so these times say nothing of a real one")
        return Path(importlib.import_module("tests.engines.tiny").tiny_model("qwen3_vl", scratch / "model"))
    if not args.random_weights:
        try:
            return fetch(GPU_DEFAULT.name)
        except Refusal as refusal:
            say(str(refusal))
    say("random weights")
    random_qwen.main(str(scratch / "model"))
    return scratch / "model"


def check_answers(folder: Path, faces: Sequence[Image]) -> None:
    device, query = choose_device(), query_for("full", tuned=True)
    with stage("Loading"):
        model, processor = load_backbone(folder, choose_dtype(device)).to(device), load_processor(folder)
        engine = VlmEngine(model, processor, "check", query=query, decoding="guided")
        card = torch.cuda.get_device_name() if device == "cuda" else device
        say(f"{model.num_parameters() / 1e9:.2f}B weights in {model.dtype} on {card}, torch {torch.__version__}")
    with stage("Guided decoding"):
        answer = engine.assess(faces[0])
        require(tuple(answer.parts) == PARTS, "a guided answer lacks a part")
    with stage("Streaming"):
        steps = list(engine.stream(faces[0]))
        require(tuple(steps[-1].parts) == PARTS, "a stream did not end in a whole answer")
        say(f"{len(steps)} updates")
    with stage("Free decoding"):
        free = VlmEngine(model, processor, "check", decoding="free", max_new_tokens=FREE_TOKENS)
        require(free.complete(faces[:1], query.prompt).answer_tokens > 0, "free decoding wrote nothing")
    with stage(f"{len(faces)} visitors at once"), ThreadPoolExecutor(len(faces)) as visitors:
        require(all(isinstance(found, Assessment) for found in visitors.map(engine.assess, faces)), "one had no answer")
    with stage(f"{len(faces)} faces in a batch, against a generate loop"):
        say(str(against_loop(engine, model, processor, faces)))


def training_lines(count: int, scratch: Path) -> list[Line]:
    """Drawn faces with other faces' rationales, which serves for timing alone."""
    rows = [
        {"image": file.path, "split": "train"} | {part: {"score": 3.0} | texts[part] for part in PARTS}
        for file, texts in zip(image_files(FOLDER)[:count], rationales(), strict=False)
    ]
    write_json_lines(scratch / "lines.jsonl", rows)
    return read_lines(scratch / "lines.jsonl")


def samples_a_second(ends: Sequence[float], batch: int) -> float:
    """The first step, which warms up and encodes the images, is not counted."""
    return batch / statistics.median(later - earlier for earlier, later in pairwise(ends))


def ours(recipe: Recipe, lines: Sequence[Line], output: Path) -> float:
    release_memory()
    ends: list[float] = []
    train(Run(recipe, output, max_steps=STEPS), lines, lambda losses, steps: ends.append(time.perf_counter()))
    rate, losses = samples_a_second(ends, len(lines)), finished_adapter(output)[0].losses
    peak = f", {torch.cuda.max_memory_allocated() / 1e9:.1f} GB at the peak" if torch.cuda.is_available() else ""
    say(f"{rate:.2f} samples a second{peak}; the loss went from {losses[0]:.3f} to {losses[-1]:.3f}")
    return rate


def best_of_trl(recipe: Recipe, lines: Sequence[Line], output: Path) -> float:
    """The faster of its largest batch with checkpointing and its largest without."""
    from transformers import TrainerCallback

    from benchmarks.training_speed import trl_rows, trl_trainer

    def rate(samples: int, checkpointing: bool) -> float:
        ends: list[float] = []

        class Clock(TrainerCallback):
            def on_log(self, *args: Any, **kwargs: Any) -> None:
                ends.append(time.perf_counter())

        speed = recipe.speed.model_copy(update={"device_batch": samples, "gradient_checkpointing": checkpointing})
        tried = recipe.model_copy(update={"speed": speed, "epochs": STEPS})
        trainer = trl_trainer(tried, trl_rows(lines, tried), output)
        trainer.add_callback(Clock())
        trainer.train()
        return samples_a_second(ends[:STEPS], len(lines))

    rates = []
    for checkpointing in (False, True):
        for samples in (size for size in (16, 8, 4, 2, 1) if len(lines) % size == 0):
            release_memory()
            try:
                rates.append(rate(samples, checkpointing))
            except torch.OutOfMemoryError:
                continue
            say(f"{samples} at a time, checkpointing {checkpointing}: {rates[-1]:.2f} samples a second")
            break
    require(bool(rates), "TRL ran out of memory at every batch")
    return max(rates)


def check_training(folder: Path, lines: Sequence[Line], scratch: Path) -> Path:
    def recipe(*changes: str) -> Recipe:
        return read_recipe(RECIPES / "qwen3-vl-4b.toml", [f"backbone={folder}", f"batch={len(lines)}", *changes])

    with stage("Training one sample at a time, with checkpointing"):
        plain = ours(recipe(*_ONE_AT_A_TIME), lines, scratch / "plain")
    with stage("Training fitted to the card"):
        fitted = ours(recipe(), lines, scratch / "adapter")
        first, second = (finished_adapter(scratch / name)[0].losses[0] for name in ("plain", "adapter"))
        require(abs(first - second) < 0.02 * first, "the two trainings began at different losses")
        say(f"{fitted / plain:.2f}× one at a time")
    with stage("Training with TRL"):
        if importlib.util.find_spec("trl"):
            say(f"ours is {fitted / best_of_trl(recipe(), lines, scratch / 'trl'):.2f}× TRL at its best")
        else:
            say("skipped: TRL is not installed (it is in the benchmarks extra)")
    return scratch / "adapter"


def main(argv: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--random-weights", action="store_true", help="do not try to download the real ones")
    parser.add_argument("--tiny", action="store_true", help="a tiny model and two faces, which any CPU can run")
    args = parser.parse_args(argv)
    if not args.tiny and choose_device() == "cpu":
        raise Refusal("There is no GPU here, and the full size would take hours. Add --tiny to check the paths alone.")
    with tempfile.TemporaryDirectory() as name, mock.patch.object(guide, "HARD_TEXT_TOKENS", TEXT_TOKENS):
        scratch = Path(name)
        with stage("Getting the model"):
            folder, lines = weights(args, scratch), training_lines(2 if args.tiny else 16, scratch)
        faces = [load_image(line.image) for line in lines]
        check_answers(folder, faces)
        adapter = check_training(folder, lines, scratch)
        with stage("Answering with the adapter, merged"):
            release_memory()
            require(tuple(load_engine(str(adapter), Settings()).assess(faces[0]).parts) == PARTS, "it lacks a part")
    print("The check passed.")


if __name__ == "__main__":
    terminal.run(main)
