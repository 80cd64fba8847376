"""The file in which a batch run keeps each answer as it comes, so that the run can resume."""

import json
from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from typing import Any

from pydantic import BaseModel, Field

from uvestudy.errors import Refusal
from uvestudy.files.text import numbered_lines
from uvestudy.files.whole import write_json_lines
from uvestudy.pcot.assessment import PARTS

# 0.1.0 recorded no versions. Its lite engine has this one now.
_FIRST_LITE = "1"


class Journal:
    """JSON lines, each with the `run` that made it and the `sha256` of the picture's pixels. Failures are not kept.

    All lines that record the engine's `version` have the same one.
    """

    def __init__(self, path: Path, run: dict[str, str]) -> None:
        self._path, self._run, self._version, self._writing = path, run, "", Lock()
        self._lines: dict[str, dict[str, Any]] = {}
        lines = numbered_lines(path) if path.exists() else []
        # A run that was killed may have left half a line.
        if lines and lines[-1][1].startswith('{"image"') and _line_in(lines[-1][1]) is None and _ends_mid_line(path):
            lines.pop()
        for number, text in lines:
            self._remember(number, _line_in(text))
        self._rewrite()

    def find(self, image: str, sha256: str) -> dict[str, Any] | None:
        line = self._lines.get(image)
        return line if line and line["sha256"] == sha256 else None

    def require_version(self, version: str) -> None:
        """Refuse an engine of another version than the file's. An empty version is an unknown one."""
        if version and self._version not in ("", version):
            raise Refusal(
                f"{self._path} holds answers of version {self._version} of the model, which is now version {version}. "
                "Choose another file, so that the two are not mixed."
            )
        self._version = self._version or version

    def add(self, line: dict[str, Any], sha256: str, version: str = "") -> dict[str, Any]:
        self.require_version(version)
        line = line | self._run | ({"version": version} if version else {}) | {"sha256": sha256}
        with self._writing:
            changed = line["image"] in self._lines
            self._lines[line["image"]] = line
            if changed:
                self._rewrite()
            else:
                with self._path.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(line) + "\n")
        return line

    def put_in_order(self, images: Iterable[str]) -> None:
        """Put these images' lines last, in this order. They were added as their answers arrived."""
        for image in filter(self._lines.__contains__, images):
            self._lines[image] = self._lines.pop(image)
        self._rewrite()

    def _remember(self, number: int, line: dict[str, Any] | None) -> None:
        if line is None:
            raise Refusal(
                f"{self._path}, line {number} was not written by `uvestudy assess --output`. "
                "Remove it, or choose another file."
            )
        for name, value in self._run.items():
            if line.get(name) != value:
                raise Refusal(
                    f"{self._path} holds answers whose {name} is {line.get(name)}, not {value}. "
                    "Choose another file, or resume with the same model and options."
                )
        self.require_version(_version_of(line))
        self._lines[line["image"]] = line

    def _rewrite(self) -> None:
        write_json_lines(self._path, self._lines.values())


def _version_of(line: dict[str, Any]) -> str:
    return str(line.get("version") or (_FIRST_LITE if line.get("model") == "lite" else ""))


class _Picture(BaseModel, strict=True):
    image: str
    sha256: str


class _Cue(BaseModel, strict=True):
    polarity: str
    text: str
    effect: float | None


class _Frame(BaseModel, strict=True):
    frame: int
    affinity: float | None
    human_likeness: float | None


class _Lists(BaseModel):
    cues: list[_Cue] = []
    frames: list[_Frame] = []


class _Part(BaseModel, strict=True):
    text: str
    score: float | None = Field(None, ge=1, le=5)


def _ends_mid_line(path: Path) -> bool:
    # In UTF-16 a zero byte follows the newline.
    return not path.read_bytes().endswith((b"\n", b"\n\0"))


def _line_in(text: str) -> dict[str, Any] | None:
    try:
        line = json.loads(text)
        _Picture.model_validate(line)
        _Lists.model_validate(line)
        for name in line.keys() & PARTS:
            _Part.model_validate(line[name])
    except ValueError:
        return None
    return line
