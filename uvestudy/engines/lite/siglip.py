"""SigLIP 2's two towers, each loaded alone. The only part of the lite engine that needs torch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from PIL import Image
from transformers import AutoTokenizer, SiglipTextModel, SiglipVisionModel
from transformers.utils import logging

from uvestudy.errors import Refusal

BACKBONE = "google/siglip2-base-patch16-224"
SIDE = 224
TEXT_TOKENS = 64


class VisionTower:
    """Turns images into unit vectors."""

    def __init__(self, backbone: str = BACKBONE) -> None:
        with _loading(backbone):
            self.model = SiglipVisionModel.from_pretrained(backbone, dtype=torch.float32)
        self.model.requires_grad_(False).to(_best_device())

    def pixels(self, images: Sequence[Image.Image]) -> torch.Tensor:
        """Whole images, squeezed square and scaled to −1..1, as SigLIP was trained."""
        squares = [np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)) for image in images]
        return torch.from_numpy(np.stack(squares)).to(self.model.device).permute(0, 3, 1, 2) / 127.5 - 1

    def embed(self, images: Sequence[Image.Image]) -> np.ndarray:
        with torch.inference_mode():
            return _unit(self.model(self.pixels(images)).pooler_output)


class TextTower:
    """Turns phrases into unit vectors. Three times the vision tower's size, and no assessment needs it."""

    def __init__(self, backbone: str = BACKBONE) -> None:
        with _loading(backbone):
            self.tokenizer = AutoTokenizer.from_pretrained(backbone)
            self.model = SiglipTextModel.from_pretrained(backbone, dtype=torch.float32)

    def embed(self, phrases: Sequence[str]) -> np.ndarray:
        # SigLIP 2 was trained on lower-case text padded to a fixed length, and does poorly on anything else.
        lowered = [phrase.lower() for phrase in phrases]
        tokens = self.tokenizer(
            lowered, padding="max_length", max_length=TEXT_TOKENS, truncation=True, return_tensors="pt"
        )
        with torch.inference_mode():
            return np.concatenate([_unit(self.model(ids).pooler_output) for ids in tokens.input_ids.split(32)])


@cache
def vision_tower() -> VisionTower:
    return VisionTower()


@cache
def text_tower() -> TextTower:
    return TextTower()


def _unit(vectors: torch.Tensor) -> np.ndarray:
    return torch.nn.functional.normalize(vectors, dim=-1).cpu().numpy()


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def _loading(backbone: str) -> Iterator[None]:
    # The checkpoint holds both towers, and transformers would list every weight of the other one as unexpected.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except OSError as error:
        raise Refusal(
            f"The lite engine needs {backbone} (1.5 GB, downloaded once from the Hugging Face Hub), which could not "
            "be loaded. Check the network connection and the free disk space, and try again. For a machine with no "
            f"network, run `hf download {backbone}` elsewhere and copy its Hugging Face cache folder over.",
            [str(error).strip().splitlines()[0]],
        ) from error
    finally:
        logging.set_verbosity(verbosity)
