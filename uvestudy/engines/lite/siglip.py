"""SigLIP 2's two towers, each loaded alone. The only part of the lite engine that needs torch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from PIL import Image
from transformers import AutoTokenizer, SiglipTextModel, SiglipVisionModel
from transformers.utils import logging

from uvestudy.engines.lite.sight import BACKBONE, Sight
from uvestudy.errors import Refusal

SIDE = 224
TEXT_TOKENS = 64


class VisionTower:
    """Turns images into Sights. It stays on the CPU, which leaves a GPU, or ZeroGPU's quota, to a VLM."""

    def __init__(self) -> None:
        with _loading():
            self.model = SiglipVisionModel.from_pretrained(BACKBONE, dtype=torch.float32)

    def pixels(self, images: Sequence[Image.Image]) -> torch.Tensor:
        """Whole images, squeezed square and scaled to −1..1, as SigLIP was trained."""
        squares = [np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)) for image in images]
        return torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2) / 127.5 - 1

    def see(self, image: Image.Image) -> Sight:
        with torch.inference_mode():
            output = self.model(self.pixels([image]))
            return Sight(_unit(output.pooler_output[0]), _unit(self._pooled_alone(output.last_hidden_state[0])))

    def _pooled_alone(self, tokens: torch.Tensor) -> torch.Tensor:
        """What the pooling head would give if it attended to one patch only, which can be compared with phrases."""
        head = self.model.head
        weight, bias = head.attention.in_proj_weight.chunk(3)[2], head.attention.in_proj_bias.chunk(3)[2]
        values = head.attention.out_proj(torch.nn.functional.linear(tokens, weight, bias))
        return values + head.mlp(head.layernorm(values))


class TextTower:
    """Turns phrases into unit vectors. Three times the vision tower's size, and no assessment needs it."""

    def __init__(self) -> None:
        with _loading():
            self.tokenizer = AutoTokenizer.from_pretrained(BACKBONE)
            self.model = SiglipTextModel.from_pretrained(BACKBONE, dtype=torch.float32)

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


def _unit(vectors: torch.Tensor) -> np.ndarray:
    return torch.nn.functional.normalize(vectors, dim=-1).numpy()


@contextmanager
def _loading() -> Iterator[None]:
    # The checkpoint holds both towers, and transformers would list every weight of the other one as unexpected.
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except OSError as error:
        raise Refusal(
            f"The lite engine needs {BACKBONE} (1.5 GB, downloaded once from the Hugging Face Hub), which could not "
            "be loaded. Check the network connection and the free disk space, and try again. For a machine with no "
            f"network, run `hf download {BACKBONE}` elsewhere and copy its Hugging Face cache folder over.",
            [str(error).strip().splitlines()[0]],
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
