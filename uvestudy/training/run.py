"""One training run. Started again, it resumes if it was stopped and does nothing if it has finished."""

import hashlib
import pickle
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import torch
from accelerate import PartialState
from peft import PeftModel
from tqdm import tqdm
from transformers import PreTrainedModel, ProcessorMixin
from transformers.utils import logging

from uvestudy import __version__
from uvestudy.engines.backbones import choose_device, choose_dtype, load_backbone
from uvestudy.engines.download import fetch
from uvestudy.errors import Refusal
from uvestudy.files.copies import copied_in
from uvestudy.files.whole import drafts_in, whole_file
from uvestudy.pcot.adapter import AdapterInfo, write_adapter_info
from uvestudy.pcot.queries import query_for
from uvestudy.training.lines import Line, split_of
from uvestudy.training.loop import Loop, steps_in
from uvestudy.training.lora import with_adapter
from uvestudy.training.recipe import Recipe
from uvestudy.training.record import (
    AFRESH,
    CURVE_FILE,
    RECORD_FILE,
    Record,
    count_lines,
    read_record,
    write_card,
    write_record,
)
from uvestudy.training.samples import Sample, make_samples, recipe_processor
from uvestudy.training.tower import Tower

_OWN_CACHE = ".features"
# Signs of a project or a model, whose files the adapter's would overwrite.
_OTHERS_FILES = ("README.md", "config.json", "adapter_config.json")
_OnStep = Callable[[Sequence[float], int], None]
_CHECKPOINT = "checkpoint.pt"


@dataclass(frozen=True)
class Run:
    """The settings of a run.

    `max_steps` replaces the recipe's length. With a `cache` folder, image features are kept for other runs.
    """

    recipe: Recipe
    output: Path
    variant: str = "full"
    max_steps: int | None = None
    checkpoint_seconds: float = 120
    cache: Path | None = None
    restart: bool = False


def processes() -> PartialState:
    """This process's rank among those that `accelerate launch` started, or a group of one."""
    return PartialState(cpu=choose_device() == "cpu")


def leave_group() -> bool:
    """End the group, and say whether this is the one process that goes on. Left waiting, the others would time out."""
    main = processes().is_main_process
    processes().destroy_process_group()
    return bool(main)


def say(news: str) -> None:
    if processes().is_main_process:
        tqdm.write(news, file=sys.stderr)


def train(run: Run, lines: Sequence[Line], on_step: _OnStep = lambda losses, steps: None) -> None:
    """`on_step` is told the losses so far and the number of steps in all, after each."""
    recipe, learnt = run.recipe, split_of(lines, "train")
    processor = _processor(recipe)
    samples = make_samples(learnt, run.variant, recipe, processor)
    steps = run.max_steps or steps_in(recipe, len(samples))
    fingerprint = _fingerprint(run, samples, steps)
    finished, checkpoint = _earlier_work(run, fingerprint)
    if finished:
        say(f"{run.output} already holds this run's adapter.")
        return
    _warn_of_copies(lines)

    base = load_base(recipe)
    torch.manual_seed(recipe.seed)
    model = with_adapter(base, recipe.lora, gradient_checkpointing=recipe.speed.gradient_checkpointing)
    try:
        model.to(processes().device)
        cache = (run.cache or run.output / _OWN_CACHE) if recipe.speed.cache_features else None
        loop = Loop(model, Tower(base, processor, cache), recipe, processes())
        if checkpoint:
            loop.restore(checkpoint)
            say(f"Resuming after step {len(loop.losses)} of {steps}.")
        _take_steps(run, loop, samples, steps, fingerprint, on_step)
    except torch.OutOfMemoryError:
        raise Refusal(
            f"{recipe.backbone} ran out of GPU memory, even with one sample at a time. Close other programs on the "
            "card, or choose a smaller backbone."
        ) from None

    if processes().is_main_process:
        versions = {"uvestudy": __version__} | {name: version(name) for name in ("torch", "transformers", "peft")}
        settings = recipe.model_dump(mode="json") | ({"backbone": None} if _is_folder(recipe.backbone) else {})
        record = Record(fingerprint, run.variant, settings, count_lines(learnt), loop.losses, _hardware(base), versions)
        _save(run, model, processor, learnt, record)
    processes().wait_for_everyone()


def load_base(recipe: Recipe) -> PreTrainedModel:
    """Load the base model in bfloat16 where the hardware has it, else float32. Float16 gradients underflow."""
    logging.disable_progress_bar()
    dtype = torch.bfloat16 if choose_dtype(choose_device()) == torch.bfloat16 else torch.float32
    with processes().local_main_process_first():
        base = load_backbone(fetch(recipe.backbone), dtype)
    # PEFT writes this name into the adapter, which must find its base from anywhere.
    base.name_or_path = str(fetch(recipe.backbone).resolve()) if _is_folder(recipe.backbone) else recipe.backbone
    return base


def _is_folder(backbone: str) -> bool:
    return Path(backbone).expanduser().is_dir()


def _processor(recipe: Recipe) -> ProcessorMixin:
    with processes().local_main_process_first():
        folder = fetch(recipe.backbone, weights=False)
    try:
        processor = recipe_processor(folder, recipe.image)
    except (OSError, ValueError, AttributeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise Refusal(f"{recipe.backbone} has no image processor ({cause}). Give a vision-language model.") from None
    return processor


def _fingerprint(run: Run, samples: Sequence[Sample], steps: int) -> str:
    data = [(sample.digest, sample.prompt.tolist(), sample.answer.tolist()) for sample in samples]
    settings = run.recipe.model_dump_json(exclude={"speed", "max_length"}, exclude_defaults=True)
    return hashlib.sha256(repr((settings, run.variant, steps, data)).encode()).hexdigest()


def _earlier_work(run: Run, fingerprint: str) -> tuple[bool, dict | None]:
    """Whether the run has finished before, and its checkpoint if it was stopped."""
    if processes().is_main_process:
        run.output.mkdir(parents=True, exist_ok=True)
        if run.restart:
            (run.output / RECORD_FILE).unlink(missing_ok=True)
            remove_checkpoint(run.output)
    processes().wait_for_everyone()
    record = read_record(run.output)
    checkpoint = None if record else load_checkpoint(run.output)
    earlier = record.fingerprint if record else checkpoint["fingerprint"] if checkpoint else fingerprint
    if earlier != fingerprint:
        raise Refusal(
            f"{run.output} holds a run with another recipe, variant, length or data. "
            "Choose another folder, or replace that run. " + AFRESH
        )
    if not (record or checkpoint or run.restart) and (found := [n for n in _OTHERS_FILES if (run.output / n).exists()]):
        raise Refusal(f"{run.output} already holds a {found[0]} that is not from a run. Give an empty folder.")
    return record is not None, checkpoint


def _warn_of_copies(lines: Sequence[Line]) -> None:
    learnt = [line.phash for line in lines if line.split == "train"]
    tested = (line for line in lines if line.split == "test")
    if copies := [line.name for line in tested if copied_in(line.phash, learnt)]:
        say(f"Warning: these test images have near copies among the training images: {', '.join(copies)}.")


def _take_steps(
    run: Run, loop: Loop, samples: Sequence[Sample], steps: int, fingerprint: str, on_step: _OnStep
) -> None:
    main, saved = processes().is_main_process, time.monotonic()
    with tqdm(desc=run.variant, total=steps, initial=len(loop.losses), unit="step", disable=not main) as bar:
        for loss in loop.run(samples, steps):
            bar.set_postfix(loss=f"{loss:.3f}", samples=loop.passes, refresh=False)
            bar.update()
            if main and len(loop.losses) < steps and time.monotonic() - saved >= run.checkpoint_seconds:
                save_checkpoint(run.output, fingerprint, loop.state())
                draw_curve(run.output, loop.losses, steps)
                saved = time.monotonic()
            on_step(loop.losses, steps)


def _hardware(base: PreTrainedModel) -> str:
    name = torch.cuda.get_device_name() if base.device.type == "cuda" else base.device.type.upper()
    return f"{processes().num_processes} × {name}, {str(base.dtype).removeprefix('torch.')}"


def _save(run: Run, model: PeftModel, processor: ProcessorMixin, learnt: Sequence[Line], record: Record) -> None:
    model.save_pretrained(run.output, save_embedding_layers=False)
    processor.save_pretrained(run.output)
    hashes = tuple(sorted(line.phash for line in learnt))
    query = query_for(run.variant, tuned=True)
    # Soft labels spread a score over its neighbours, so the likeliest digits are a poor reading of it.
    is_soft = run.recipe.loss.score_spread and query.headed
    write_adapter_info(run.output, AdapterInfo(run.variant, query, hashes, decoding="expected" if is_soft else None))
    draw_curve(run.output, record.losses, len(record.losses))
    write_card(run.output, record)
    write_record(run.output, record)
    remove_checkpoint(run.output)
    shutil.rmtree(run.output / _OWN_CACHE, ignore_errors=True)


def save_checkpoint(folder: Path, fingerprint: str, state: dict) -> None:
    with whole_file(folder / _CHECKPOINT) as draft, draft.open("wb") as file:
        torch.save(state | {"fingerprint": fingerprint}, file)


def load_checkpoint(folder: Path) -> dict | None:
    path = folder / _CHECKPOINT
    if not path.is_file():
        return None
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
        raise Refusal(f"{path} is damaged, so this run cannot be resumed. " + AFRESH) from None


def remove_checkpoint(folder: Path) -> None:
    for path in (folder / _CHECKPOINT, *drafts_in(folder)):
        path.unlink(missing_ok=True)


def draw_curve(folder: Path, losses: Sequence[float], steps: int) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(6, 3.2), layout="tight")
    axes = figure.subplots()
    axes.plot(range(1, len(losses) + 1), losses, marker=".", markersize=3, linewidth=1)
    axes.set(xlabel="Step", ylabel="Training loss per answer token", xlim=(0, steps + 0.5), ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    with whole_file(folder / CURVE_FILE) as draft:
        figure.savefig(draft, format="png", dpi=130)
