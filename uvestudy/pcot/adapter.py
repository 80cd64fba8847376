"""The file that an adapter ships beside its weights: what it was trained to answer, and on which images."""

import json
import operator
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from uvestudy.errors import Refusal
from uvestudy.files.copies import Hash
from uvestudy.pcot.assessment import PARTS
from uvestudy.pcot.queries import Query

ADAPTER_FILE = "uvestudy.json"
UNMEASURED = "A tuned model that comes with no measurements: how well it agrees with people is unknown."
_FORMAT = 1


@dataclass(frozen=True)
class AdapterInfo:
    """`training_hashes` are perceptual hashes. `standing` says how well the adapter is known to do, if measured.

    `decoding` is the one that it was trained for, where that is not the usual one.
    """

    variant: str
    query: Query
    training_hashes: tuple[Hash, ...] = ()
    standing: str | None = None
    decoding: Literal["expected"] | None = None


def write_adapter_info(folder: Path, info: AdapterInfo) -> None:
    (folder / ADAPTER_FILE).write_text(json.dumps({"format": _FORMAT, **asdict(info)}, indent=2), encoding="utf-8")


def read_adapter_info(folder: Path) -> AdapterInfo | None:
    """None for a model that `uvestudy train finetune` did not make."""
    path = folder / ADAPTER_FILE
    if not path.is_file():
        return None
    try:
        saved = {"decoding": None} | json.loads(path.read_bytes())
        if operator.index(saved["format"]) > _FORMAT:
            raise Refusal(f"{path} was written by a newer uvestudy. Upgrade to use this adapter.")
        # No other key takes its default: without its hashes, the training faces would pass for unseen ones.
        written = {field.name: saved[field.name] for field in fields(AdapterInfo)}
        info = TypeAdapter(AdapterInfo).validate_python(written)
        if not saved["query"]["parts"] or not set(info.query.parts) <= set(PARTS):
            raise ValueError(f"unknown parts {info.query.parts}")
    except (ValueError, KeyError, TypeError) as error:
        cause = (
            f"{error.errors()[0]['loc'][0]} is not as it was written" if isinstance(error, ValidationError) else error
        )
        raise Refusal(f"{path} is damaged ({cause}). Download or train the adapter again.") from None
    return info
