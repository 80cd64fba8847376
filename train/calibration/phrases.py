"""Embed the lite engine's prompts, so that it never has to load the text tower."""

import json
from collections.abc import Iterator
from typing import Any

from safetensors.numpy import save

from uvestudy.cli import terminal
from uvestudy.engines.lite.phrases import EMBEDDINGS_FILE, prompts
from uvestudy.files.whole import whole_file


def all_phrases() -> list[str]:
    return sorted(set(_phrases_in(prompts())))


def _phrases_in(table: dict[str, Any]) -> Iterator[str]:
    for value in table.values():
        yield from _phrases_in(value) if isinstance(value, dict) else value


def main() -> None:
    from uvestudy.engines.lite.siglip import TextTower

    phrases = all_phrases()
    vectors = TextTower().embed(phrases).astype("f2")
    with whole_file(EMBEDDINGS_FILE) as draft:
        draft.write_bytes(save({"vectors": vectors}, {"phrases": json.dumps(phrases)}))
    print(f"Wrote {len(phrases)} phrases to {EMBEDDINGS_FILE}.")


if __name__ == "__main__":
    terminal.run(main)
