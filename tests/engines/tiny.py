"""Tiny random models of the four real architectures, with their real processors. Nothing is downloaded."""

import torch
import transformers as tf
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from uvestudy.pcot.queries import FULL

ARCHITECTURES = ("qwen3_vl", "internvl", "llava", "smolvlm")
TEXT = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    # At the usual 0.02 a model this small says the same about every image.
    "initializer_range": 0.3,
}
VISION = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
SQUARE = {"height": 32, "width": 32}


def tiny_model(architecture, folder):
    """Save a model and its processor in `folder`, as the Hub would hold them, and return it."""
    config, processor = {"qwen3_vl": qwen3_vl, "internvl": internvl, "llava": llava, "smolvlm": smolvlm}[architecture]()
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = tf.AutoModelForImageTextToText.from_config(config)
    model.generation_config.eos_token_id = processor.tokenizer.eos_token_id
    model.generation_config.pad_token_id = processor.tokenizer.pad_token_id
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def qwen3_vl():
    tokens = {
        "image_token": "<|image_pad|>",
        "video_token": "<|video_pad|>",
        "vision_start_token": "<|vision_start|>",
        "vision_end_token": "<|vision_end|>",
    }
    tokenizer = _tokenizer("<|im_end|>", tokens, ["<|im_start|>"])
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1], "mrope_interleaved": True}
    config = tf.Qwen3VLConfig(
        text_config=_text(tokenizer) | {"rope_parameters": rope},
        vision_config={
            "depth": 2,
            "hidden_size": 16,
            "intermediate_size": 32,
            "num_heads": 2,
            "out_hidden_size": 32,
            "num_position_embeddings": 16,
            "deepstack_visual_indexes": [0],
            "initializer_range": 0.3,
        },
        **{f"{name}_id": tokenizer.convert_tokens_to_ids(token) for name, token in tokens.items()},
    )
    images = tf.Qwen2VLImageProcessor(patch_size=16, size={"shortest_edge": 32 * 32, "longest_edge": 96 * 96})
    template = _chatml("<|vision_start|><|image_pad|><|vision_end|>")
    return config, tf.Qwen3VLProcessor(images, tokenizer, tf.Qwen3VLVideoProcessor(), chat_template=template)


def internvl():
    tokens = {
        "start_image_token": "<img>",
        "end_image_token": "</img>",
        "context_image_token": "<IMG_CONTEXT>",
        "video_token": "<video>",
    }
    tokenizer = _tokenizer("<|im_end|>", tokens, ["<|im_start|>"])
    config = tf.InternVLConfig(
        text_config=_text(tokenizer) | {"model_type": "qwen3"},
        vision_config=VISION | {"image_size": [32, 32], "patch_size": [8, 8]},
        image_token_id=tokenizer.context_image_token_id,
        image_seq_length=4,
    )
    images, videos = tf.GotOcr2ImageProcessor(size=SQUARE), tf.InternVLVideoProcessor()
    return config, tf.InternVLProcessor(images, tokenizer, videos, 4, chat_template=_chatml("<IMG_CONTEXT>\n"))


def llava():
    tokenizer = _tokenizer("</s>", {"image_token": "<image>"})
    config = tf.LlavaConfig(
        text_config=_text(tokenizer) | {"model_type": "llama"},
        vision_config=VISION | {"model_type": "clip_vision_model", "image_size": 32, "patch_size": 16},
        image_token_index=tokenizer.image_token_id,
        image_seq_length=4,
    )
    images = tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=SQUARE)
    template = _template("USER: ", "<image>\n", " ", "ASSISTANT:", " ", " ")
    return config, tf.LlavaProcessor(images, tokenizer, 16, "default", template, num_additional_image_tokens=1)


def smolvlm():
    tokenizer = _tokenizer("<end_of_utterance>", {}, ["<image>", "<fake_token_around_image>", "<global-img>"])
    config = tf.Idefics3Config(
        text_config=_text(tokenizer) | {"model_type": "llama"},
        vision_config=VISION | {"image_size": 32, "patch_size": 8},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
        scale_factor=2,
    )
    images = tf.Idefics3ImageProcessor(size={"longest_edge": 128}, max_image_size={"longest_edge": 32})
    end = "<end_of_utterance>\n"
    template = _template("User:", "<image>", end, "Assistant:", " ", end)
    return config, tf.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=template)


def _text(tokenizer):
    ids = {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": tokenizer.eos_token_id, "bos_token_id": None}
    return TEXT | ids | {"vocab_size": len(tokenizer)}


def _tokenizer(end, named, others=()):
    """Byte-level BPE that, like Qwen's, keeps digits apart and joins a full stop to the line break after it."""
    core = Tokenizer(models.BPE())
    words = pre_tokenizers.Split(Regex(r" ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+\n*|\s"), "isolated")
    core.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=560,
        special_tokens=["<pad>", end, *named.values(), *others],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator([FULL.prompt, "It is.\n" * 9], trainer)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", eos_token=end, extra_special_tokens=named
    )


def _chatml(image):
    return _template("<|im_start|>user\n", image, "<|im_end|>\n", "<|im_start|>assistant\n", "", "<|im_end|>\n")


def _template(user, image, user_end, assistant, lead, assistant_end):
    def say(text):
        return "{{ " + repr(text) + " }}"

    content = (
        "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
        "{% if part.type == 'image' %}" + say(image) + "{% else %}{{ part.text }}{% endif %}{% endfor %}{% endif %}"
    )
    return (
        "{% for message in messages %}{% if message.role == 'user' %}" + say(user) + content + say(user_end)
        + "{% else %}" + say(assistant + lead) + content + say(assistant_end) + "{% endif %}{% endfor %}"
        + "{% if add_generation_prompt %}" + say(assistant) + "{% endif %}"
    )  # fmt: skip
