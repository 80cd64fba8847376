"""The file in which a batch run keeps each answer as it comes, so that the run can resume."""

import json
from pathlib import Path
from typing import Any

from uvestudy.errors import Refusal


class Journal:
    """JSON lines, each with the `run` that made it and the `sha256` of the picture's pixels. Failures are not kept."""

    def __init__(self, path: Path, run: dict[str, str]) -> None:
        self._path, self._run = path, run
        self._lines: dict[str, dict[str, Any]] = {}
        content = path.read_bytes() if path.exists() else b""
        *whole, last = content.split(b"\n")
        # A run that was killed may have left half a line.
        torn = last.startswith(b'{"image"') and _line_in(last) is None
        for number, text in enumerate(whole if torn else [*whole, last], 1):
            if text.strip():
                self._remember(number, _line_in(text))
        self._rewrite()

    def find(self, image: str, sha256: str) -> dict[str, Any] | None:
        line = self._lines.get(image)
        return line if line and line["sha256"] == sha256 else None

    def add(self, line: dict[str, Any], sha256: str) -> dict[str, Any]:
        line = line | self._run | {"sha256": sha256}
        changed = line["image"] in self._lines
        self._lines[line["image"]] = line
        if changed:
            self._rewrite()
        else:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(line) + "\n")
        return line

    def _remember(self, number: int, line: dict[str, Any] | None) -> None:
        if line is None:
            raise Refusal(f"{self._path}, line {number} was not written by assess --output. Choose another file.")
        for name, value in self._run.items():
            if line.get(name) != value:
                raise Refusal(
                    f"{self._path} holds answers whose {name} is {line.get(name)}, not {value}. Choose another file, "
                    "or resume with the same options."
                )
        self._lines[line["image"]] = line

    def _rewrite(self) -> None:
        draft = self._path.with_name(f"{self._path.name}.partial")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text("".join(json.dumps(line) + "\n" for line in self._lines.values()), encoding="utf-8")
        draft.replace(self._path)


def _line_in(text: bytes) -> dict[str, Any] | None:
    try:
        line = json.loads(text)
    except ValueError:
        return None
    return line if isinstance(line, dict) and isinstance(line.get("image"), str) and "sha256" in line else None
