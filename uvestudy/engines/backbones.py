"""How a transformers VLM is loaded and shown its input. Serving and training share this, so they cannot drift apart."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from torch.nn.attention import SDPBackend
from transformers import AutoModelForImageTextToText, AutoProcessor

from uvestudy.pcot.adapter import ADAPTER_FILE

# The paper's range for Qwen3-VL, whose own default spends thousands of tokens on a large picture.
_FEWEST_PIXELS, _MOST_PIXELS = 3_136, 200_704
# Not cuDNN's, which builds a plan for each new length, and in decoding every step has one.
ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def choose_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def choose_dtype(device: str) -> torch.dtype:
    """bfloat16 where the hardware computes in it; emulated, it is several times slower than the alternative."""
    if device.startswith("cuda"):
        return torch.bfloat16 if torch.cuda.get_device_capability()[0] >= 8 else torch.float16
    if device == "mps":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def load_processor(source: str | Path) -> Any:
    """A processor that pads on the left and shows a face as one tile: tiling costs up to 20 times as much."""
    processor = AutoProcessor.from_pretrained(source)
    processor.tokenizer.padding_side = "left"
    if processor.tokenizer.pad_token is None:
        processor.tokenizer.pad_token = processor.tokenizer.eos_token
    # An adapter is shown pictures as it was in training.
    if not (Path(source) / ADAPTER_FILE).is_file():
        _limit_pictures(processor.image_processor)
    return processor


def _limit_pictures(images: Any) -> None:
    if hasattr(images, "do_image_splitting"):
        images.do_image_splitting = False
        images.size = type(images.size)(longest_edge=images.max_image_size["longest_edge"])
    if hasattr(images, "crop_to_patches"):
        images.crop_to_patches = False
    if hasattr(images, "merge_size") and images.size["longest_edge"] > _MOST_PIXELS:
        images.size = type(images.size)(shortest_edge=_FEWEST_PIXELS, longest_edge=_MOST_PIXELS)


def load_backbone(source: str | Path, dtype: torch.dtype) -> Any:
    """The model, on the CPU. Code that comes with a model, or from the Hub's kernels, is never run."""
    return AutoModelForImageTextToText.from_pretrained(source, dtype=dtype, trust_remote_code=False, use_kernels=False)


def chat_prompt(processor: Any, prompt: str, n_images: int = 1) -> str:
    """The conversation up to the point where the model's answer begins."""
    content = [*({"type": "image"} for _ in range(n_images)), {"type": "text", "text": prompt}]
    return processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
    )


def answer_lead(chat: str) -> str:
    """What separates an answer from its chat prompt: a space after "Assistant:", nothing after a line break."""
    return "" if chat[-1].isspace() else " "


def encode(processor: Any, chats: Sequence[str], images: Sequence[Sequence[Image]]) -> Any:
    """The model's input for a batch; `images` holds those of each chat."""
    bos = processor.tokenizer.bos_token
    options = {"add_special_tokens": not (bos and chats[0].startswith(bos))}
    if hasattr(processor.image_processor, "crop_to_patches"):
        # InternVL's processor overrides its image processor's setting unless it is told at each call.
        options["crop_to_patches"] = processor.image_processor.crop_to_patches
    shown = [list(group) for group in images] if any(images) else None
    return processor(text=list(chats), images=shown, padding=True, return_tensors="pt", **options)
