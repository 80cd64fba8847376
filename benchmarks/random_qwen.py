"""Save a model of Qwen3-VL-4B's shape with random weights, to time the engine where the real one cannot be fetched.

python -m benchmarks.random_qwen DIR
"""

import importlib
import sys

import torch
from transformers import AutoModelForImageTextToText, Qwen3VLConfig

from uvestudy.engines.backbones import choose_device

TEXT = {
    "vocab_size": 151_936,
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "rope_parameters": {"rope_type": "default", "rope_theta": 5e6, "mrope_section": [24, 20, 20]},
}
VISION = {
    "depth": 24,
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_heads": 16,
    "out_hidden_size": 2560,
    "deepstack_visual_indexes": [5, 11, 17],
}


def main(folder: str) -> None:
    # The tests' tokenizer and processor stand in for the real ones. The output layer keeps its full size.
    tiny, processor = importlib.import_module("tests.engines.tiny").qwen3_vl()
    pictures = processor.image_processor
    pictures.size = type(pictures.size)(shortest_edge=3_136, longest_edge=200_704)
    tokens = {
        f"{name}_token_id": getattr(tiny, f"{name}_token_id")
        for name in ("image", "video", "vision_start", "vision_end")
    }
    config = Qwen3VLConfig(text_config=TEXT, vision_config=VISION, tie_word_embeddings=True, **tokens)
    torch.manual_seed(0)
    with torch.device(choose_device()):
        model = AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    model.generation_config.eos_token_id = processor.tokenizer.eos_token_id
    model.generation_config.pad_token_id = processor.tokenizer.pad_token_id
    model.save_pretrained(folder)
    processor.save_pretrained(folder)


if __name__ == "__main__":
    main(sys.argv[1])
