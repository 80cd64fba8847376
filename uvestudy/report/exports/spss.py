"""A table as an SPSS file, with variable labels and value labels."""

import re
import tempfile
from pathlib import Path

import pandas as pd

from uvestudy.report.exports.dictionary import type_of, variable

_YES_NO = {"no": 0, "yes": 1}
_FILE_LABEL_BYTES = 64


def sav_bytes(name: str, frame: pd.DataFrame) -> bytes:
    import pyreadstat

    columns: dict[str, pd.Series] = {}
    labels: dict[str, str | None] = {}
    value_labels, measures = {}, {}
    for column in frame.columns:
        meaning, kind, values = variable(name, column), type_of(frame[column]), frame[column]
        codes = _YES_NO if kind == "true or false" else meaning.values
        key = re.sub(r"[^A-Za-z0-9_]", "_", column)[:56]
        key += f"_{len(columns)}" * (key.lower() in map(str.lower, columns))
        if kind != "text":
            columns[key] = values.astype(float)
        elif codes and set(values.dropna()) <= {*codes, ""}:
            columns[key] = values.map(codes).astype(float)
        else:
            columns[key], codes = values.astype(object).fillna("").astype(str).astype(object), {}
        labels[key] = meaning.description
        measures[key] = "scale" if kind == "number" else "nominal"
        if codes:
            value_labels[key] = {float(code): label for label, code in codes.items()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.sav"
        pyreadstat.write_sav(
            pd.DataFrame(columns),
            str(path),
            file_label=name[:_FILE_LABEL_BYTES],
            column_labels=labels,
            variable_value_labels=value_labels,
            variable_measure=measures,
            row_compress=True,
        )
        return path.read_bytes()
