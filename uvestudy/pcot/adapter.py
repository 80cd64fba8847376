"""The file that an adapter ships beside its weights: what it was trained to answer, and on which images."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from uvestudy.errors import Refusal
from uvestudy.pcot.assessment import PARTS
from uvestudy.pcot.queries import Query

ADAPTER_FILE = "uvestudy.json"
_FORMAT = 1


@dataclass(frozen=True)
class AdapterInfo:
    """`training_hashes` are perceptual hashes. `standing` says how well the adapter is known to do, if measured."""

    variant: str
    query: Query
    training_hashes: tuple[str, ...] = ()
    standing: str | None = None


def write_adapter_info(folder: Path, info: AdapterInfo) -> None:
    (folder / ADAPTER_FILE).write_text(json.dumps({"format": _FORMAT, **asdict(info)}, indent=2), encoding="utf-8")


def read_adapter_info(folder: Path) -> AdapterInfo | None:
    """None for a model that `train.finetune` did not make."""
    path = folder / ADAPTER_FILE
    if not path.is_file():
        return None
    try:
        saved = json.loads(path.read_text(encoding="utf-8-sig"))
        if saved["format"] > _FORMAT:
            raise Refusal(f"{path} was written by a newer uvestudy. Upgrade to use this adapter.")
        query = Query(**saved["query"] | {"parts": tuple(saved["query"]["parts"])})
        if not query.parts or not set(query.parts) <= set(PARTS):
            raise ValueError(f"unknown parts {query.parts}")
        return AdapterInfo(saved["variant"], query, tuple(saved["training_hashes"]), saved["standing"])
    except (ValueError, KeyError, TypeError) as error:
        raise Refusal(f"{path} is damaged ({error!r}). Download or train the adapter again.") from None
