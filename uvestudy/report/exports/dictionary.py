"""What each exported table and column means."""

import fnmatch
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

_TYPES = {"boolean": "true or false", "integer": "number", "floating": "number", "mixed-integer-float": "number"}


@dataclass(frozen=True)
class Variable:
    """`values` gives the labels of a column's codes, or the codes that SPSS gets for its labels."""

    description: str = ""
    values: Mapping[str, int] = field(default_factory=dict)


@cache
def _entries() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("dictionary.toml").read_text(encoding="utf-8"))


def variable(table: str, column: str) -> Variable:
    """The table's own entry for the column, or else the common one. An entry's name may hold a * for any text."""
    for entries in (_entries().get(table, {}), _entries()["columns"]):
        for pattern, entry in entries.items():
            if fnmatch.fnmatchcase(column, pattern):
                return Variable(entry) if isinstance(entry, str) else Variable(**entry)
    return Variable()


def type_of(values: pd.Series) -> str:
    return _TYPES.get(infer_dtype(values), "text")


def data_dictionary(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    rows = []
    for name, frame in tables.items():
        rows.append((name, "", "table", _entries()["tables"].get(name, ""), ""))
        for column in frame.columns:
            meaning, kind = variable(name, column), type_of(frame[column])
            values = (label if kind == "text" else f"{code} = {label}" for label, code in meaning.values.items())
            rows.append((name, column, kind, meaning.description, "; ".join(values)))
    return pd.DataFrame(rows, columns=["table", "column", "type", "description", "values"])
