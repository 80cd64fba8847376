"""Turns a Hub id or a folder, holding a VLM or a LoRA adapter over one, into an engine."""

import hashlib
import json
from pathlib import Path

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForImageTextToText
from transformers.utils import logging

from uvestudy.engines.backbones import choose_device, choose_dtype, load_backbone, load_processor
from uvestudy.engines.download import Progress, fetch
from uvestudy.engines.machine import memory_bytes
from uvestudy.engines.vlm import UNTUNED, VlmEngine
from uvestudy.errors import Refusal
from uvestudy.pcot.adapter import UNMEASURED, read_adapter_info
from uvestudy.pcot.queries import FULL, Query

_HEADROOM = 1.1


def load_vlm(
    spec: str,
    folder: Path,
    *,
    decoding: str | None,
    query: Query | None,
    batch_size: int | None,
    progress: Progress | None,
) -> VlmEngine:
    """Load a VLM whose config files are in `folder`. The weights are downloaded only if the model fits in memory."""
    logging.disable_progress_bar()
    info = read_adapter_info(folder)
    try:
        base = _base_of(folder)
        device = choose_device()
        dtype = choose_dtype(device)
        _require_fit(base or spec, device, dtype)
        base_folder = fetch(base or spec, progress)
        model = load_backbone(base_folder, dtype)
        if base:
            from uvestudy.engines.merging import merged

            model = merged(model, fetch(spec, progress))
        processor = load_processor(folder if any(folder.glob("*processor_config.json")) else base_folder)
        model.to(device)
    except torch.OutOfMemoryError:
        raise Refusal(f"{spec} does not fit in the GPU's free memory. Choose a smaller model, or lite.") from None
    except (OSError, ValueError, KeyError, ImportError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise Refusal(
            f"{spec} cannot be loaded as a vision-language model ({cause}). Give a Qwen3-VL, InternVL (an -HF "
            "release), LLaVA or SmolVLM model with safetensors weights, or an adapter over one."
        ) from None
    query = query or (info.query if info else FULL)
    return VlmEngine(
        model,
        processor,
        _name_of(folder) if Path(spec).expanduser().is_dir() else spec,
        query=query,
        decoding=decoding or (info.decoding if info and query.headed else None),
        batch_size=batch_size,
        standing=(info and info.standing) or (UNMEASURED if info or base else UNTUNED),
        training_hashes=info.training_hashes if info else (),
        is_tuned=bool(info or base),
    )


def _name_of(folder: Path) -> str:
    """The engine's name. An adapter's includes a hash, so that retraining it gives a new name."""
    weights = folder / "adapter_model.safetensors"
    if not weights.is_file():
        return folder.resolve().name
    with weights.open("rb") as file:
        return f"{folder.resolve().name}-{hashlib.file_digest(file, 'sha256').hexdigest()[:6]}"


def _base_of(folder: Path) -> str | None:
    config = folder / "adapter_config.json"
    return json.loads(config.read_text(encoding="utf-8"))["base_model_name_or_path"] if config.is_file() else None


def _require_fit(source: str, device: str, dtype: torch.dtype) -> None:
    """Estimate the model's size from its config, and refuse one that is too large before downloading it."""
    config = AutoConfig.from_pretrained(fetch(source, weights=False), trust_remote_code=False)
    with torch.device("meta"):
        needed = AutoModelForImageTextToText.from_config(config).num_parameters() * dtype.itemsize * _HEADROOM
    present = torch.cuda.get_device_properties(0).total_memory if device == "cuda" else memory_bytes()
    if needed > present:
        raise Refusal(
            f"{source} needs about {needed / 1e9:.1f} GB, and the {'GPU' if device == 'cuda' else 'machine'} has "
            f"{present / 1e9:.1f} GB. Choose a smaller model, lite, or a remote one."
        )
