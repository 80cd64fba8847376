"""A feature vector for each image, from a named network."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL.Image import Image

from uvestudy.errors import Refusal
from uvestudy.measures import DEFAULT_NETWORK

_BATCH = 16


class FeatureNetwork:
    """The pooled last layer of any transformers or timm vision model, given by its Hub id or folder."""

    def __init__(self, name: str = DEFAULT_NETWORK, use_gpu: bool = True) -> None:
        import torch
        import transformers

        self.name = name
        transformers.logging.disable_progress_bar()
        verbosity = transformers.logging.get_verbosity()
        # Loading a classifier without its head is the intent, and would be reported as if it were a fault.
        transformers.logging.set_verbosity_error()
        try:
            self._processor = transformers.AutoImageProcessor.from_pretrained(name)
            model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
        except (OSError, ValueError, ImportError) as error:
            raise Refusal(
                f"The feature network {name} could not be loaded: {str(error).strip().splitlines()[0]} "
                f"Give the Hub id or folder of a vision model, such as {DEFAULT_NETWORK}."
            ) from error
        finally:
            transformers.logging.set_verbosity(verbosity)
        device = "cuda" if use_gpu and torch.cuda.is_available() else "cpu"
        self._model = getattr(model, "vision_model", model).eval().to(device)

    def embed(self, images: Iterable[Image]) -> np.ndarray:
        """A row for each image. Images are read a batch at a time, so a large set need not fit in memory."""
        import torch

        rows, remaining = [], iter(images)
        while batch := list(itertools.islice(remaining, _BATCH)):
            pixels = self._processor(batch, return_tensors="pt")["pixel_values"].to(self._model.device)
            with torch.inference_mode():
                rows.append(self._pooled(self._model(pixel_values=pixels)).flatten(1).cpu().numpy())
        return np.concatenate(rows)

    def _pooled(self, output: Any) -> Any:
        # A ViT classifier ships no weights for its pooler, which would then be random.
        if self._model.config.model_type in ("vit", "deit") or output.get("pooler_output") is None:
            return output.last_hidden_state[:, 0]
        return output.pooler_output
