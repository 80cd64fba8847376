"""How a command is declared, and what it is handed when it runs."""

import argparse
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uvestudy import __version__
from uvestudy.cli.terminal import count
from uvestudy.jobs import garbage_collection_paused
from uvestudy.settings import Settings

if TYPE_CHECKING:
    from uvestudy.store.database import Store
    from uvestudy.study.studies import Study

# Who the record says acted.
ACTOR = "command line"
# The commands that build large tables once and then end.
_ON_TABLES = ("stats", "report", "export", "coding status")
GROUPS = {
    "backup": "Make, list and restore backups",
    "codebook": "Read and change the codebook",
    "coding": "Run the blind coding of a study",
    "images": "Replace and remove imported images",
    "instruments": "Add the other instruments' images, and run their measures on a study",
    "measure": "Measure images",
    "practice": "Add or remove the practice study",
    "rationales": "Draft and export UVE-R rationales",
    "staff": "Give and revoke sign-in links",
    "stats": "Compute statistics from a table",
    "study": "Create and run studies",
    "train": "Train, score and publish LoRA adapters",
    "workshop": "Make stimulus sets, and try changes to a face",
}


@dataclass(frozen=True)
class Call:
    """One run of a command."""

    args: argparse.Namespace
    settings: Settings
    json: bool

    @cached_property
    def store(self) -> "Store":
        from uvestudy.store.database import open_store

        return open_store(self.settings)

    @cached_property
    def study(self) -> "Study":
        """The study named by the `study` argument."""
        from uvestudy.study.studies import get_study

        return get_study(self.store, self.args.study)

    def show(self, value: Any, text: str) -> None:
        """Print `value` as one line of JSON under `--json`, and `text` otherwise."""
        print(json.dumps(_plain(value), allow_nan=False) if self.json else text, flush=True)


class Commands:
    """The tree of commands. The shared options are accepted before or after a command's name."""

    def __init__(self) -> None:
        self.parser = argparse.ArgumentParser(
            prog="uvestudy", description="Uncanny-valley assessment, cue studies, blind coding and scoring."
        )
        self.parser.add_argument("--version", action="version", version=f"uvestudy {__version__}")
        _add_shared_options(self.parser)
        self.by_name: dict[str, argparse.ArgumentParser] = {}
        self._branches = {"": self.parser.add_subparsers(required=True, metavar="COMMAND")}

    def add(self, name: str, run: Callable[[Call], int | None]) -> argparse.ArgumentParser:
        """Declare a command such as "stats cues". The first line of `run`'s docstring is its help."""
        group, _, last = name.rpartition(" ")
        if group not in self._branches:
            parent = self._branches[""].add_parser(group, help=GROUPS[group], description=GROUPS[group])
            _add_shared_options(parent)
            self._branches[group] = parent.add_subparsers(required=True, metavar="COMMAND")
        summary = (run.__doc__ or "").partition("\n")[0].rstrip(".").replace("%", "%%")
        parser = self._branches[group].add_parser(last, help=summary, description=run.__doc__)
        parser.set_defaults(run=garbage_collection_paused()(run) if name.startswith(_ON_TABLES) else run)
        _add_shared_options(parser)
        self.by_name[name] = parser
        return parser

    def parse(self, argv: Sequence[str] | None, command: str | None = None) -> Call:
        """With a `command`, `argv` holds only what follows its name."""
        args = self.by_name[command].parse_intermixed_args(argv) if command else self.parser.parse_args(argv)
        overrides = ("home", "model", "base_url", "max_tokens")
        given = {name: getattr(args, name) for name in overrides if hasattr(args, name)}
        return Call(args, replace(Settings.from_environment(), **given), hasattr(args, "json"))


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    # Suppressed defaults let an option given before the command survive the command's own parser.
    shared = parser.add_argument_group("shared options", argument_default=argparse.SUPPRESS)
    shared.add_argument("--home", type=Path, metavar="DIR", help="the folder with the database and images")
    shared.add_argument("--json", action="store_true", help="print JSON alone, unrounded")
    shared.add_argument("--model", metavar="SPEC", help="lite, a Hub id, a folder, or openai:MODEL")
    shared.add_argument("--base-url", metavar="URL", help="the server of an openai:MODEL")
    shared.add_argument(
        "--max-tokens", type=count, metavar="N", help="the most tokens in a remote answer, thinking included (2048)"
    )


def _plain(value: Any) -> Any:
    """Convert to JSON's types. NaN and infinity become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
