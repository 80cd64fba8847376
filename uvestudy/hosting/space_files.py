"""The files of a Space: this package as it is installed, and the three files that run it. Never any data."""

import json
import re
import tomllib
from importlib import metadata
from pathlib import Path
from string import Template

import uvestudy

_PACKAGE = Path(uvestudy.__file__).resolve().parent
_TEMPLATES = Path(__file__).with_name("space")
# ZeroGPU runs only the releases of torch that it lists.
_ZEROGPU_TORCH = "torch<2.12"


def space_files(space: str, home: Path, measures: bool = False) -> dict[str, bytes]:
    header = Template((_TEMPLATES / "README.md.template").read_text()).substitute(
        title=json.dumps(space.partition("/")[2]),
        gradio=metadata.version("gradio"),
        version=uvestudy.__version__,
        space=space,
    )
    return {
        "README.md": header.encode(),
        "app.py": (_TEMPLATES / "app.py.template").read_bytes(),
        "requirements.txt": "\n".join([*_requirements(measures), _ZEROGPU_TORCH, ""]).encode(),
        **{path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes() for path in _package_files(home.resolve())},
    }


def _package_files(home: Path) -> list[Path]:
    def is_code(path: Path) -> bool:
        generated = any(part.startswith((".", "__pycache__")) for part in path.relative_to(_PACKAGE).parts)
        data = home.is_relative_to(_PACKAGE) and path.is_relative_to(home)
        return path.is_file() and not path.is_symlink() and not generated and not data

    return sorted(filter(is_code, _PACKAGE.rglob("*")))


def _requirements(measures: bool) -> list[str]:
    """A clone's own list where there is one, since its installed metadata is only as new as the last install."""
    clone = _PACKAGE.with_name("pyproject.toml")
    project = tomllib.loads(clone.read_text()).get("project", {}) if clone.exists() else {}
    if project.get("name") == "uvestudy":
        return project["dependencies"] + (project["optional-dependencies"]["measures"] if measures else [])
    lines = [re.split(r"\s*;\s*extra == ", line) for line in metadata.requires("uvestudy") or []]
    return [line[0] for line in lines if len(line) == 1 or (measures and line[1].strip("'\"") == "measures")]
