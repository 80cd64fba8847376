"""Atomic writes: a file appears complete or not at all, even if its writer is killed."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

_DRAFT = ".partial"


@contextmanager
def whole_file(path: Path, *, private: bool = False) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}{_DRAFT}")
    try:
        draft.touch(0o600 if private else 0o666)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json_lines(path: Path, lines: Iterable[Mapping[str, object]]) -> None:
    with whole_file(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)


def drafts_in(folder: Path) -> list[Path]:
    """The unfinished files in a folder, which are being written or were left by a writer that was killed."""
    return list(folder.glob(f"*{_DRAFT}"))
