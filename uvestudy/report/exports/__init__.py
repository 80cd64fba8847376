"""A study's data as files: tidy CSV, XLSX, SPSS, and a de-identified bundle."""

from collections.abc import Callable, Mapping

import pandas as pd

from uvestudy.errors import Refusal
from uvestudy.files.spreadsheets import csv_bytes, xlsx_bytes
from uvestudy.report.analyses import Scoring
from uvestudy.report.exports.bundle import bundle_files
from uvestudy.report.exports.dictionary import data_dictionary
from uvestudy.report.exports.spss import sav_bytes
from uvestudy.report.exports.tables import tidy_tables
from uvestudy.report.study_data import StudyData
from uvestudy.store.database import Store
from uvestudy.study.studies import Study

Tables = Mapping[str, pd.DataFrame]

_WRITERS: dict[str, Callable[[Tables], dict[str, bytes]]] = {
    "csv": lambda tables: {f"{name}.csv": csv_bytes(frame) for name, frame in _described(tables).items()},
    "raw": lambda tables: {f"{name}.csv": csv_bytes(frame, raw=True) for name, frame in _described(tables).items()},
    "xlsx": lambda tables: {"data.xlsx": xlsx_bytes(_described(tables))},
    "spss": lambda tables: {f"{name}.sav": sav_bytes(name, frame) for name, frame in tables.items()},
}


def export_files(
    store: Store, study: Study, format: str, scoring: Scoring, test_runs: bool = False
) -> dict[str, bytes]:
    """The files of one export, by name. `scoring` is for the bundle, and `test_runs` for the others."""
    data = StudyData(store, study)
    if format == "bundle":
        return bundle_files(data, scoring)
    if format not in _WRITERS:
        raise Refusal(f"There is no export called “{format}”. Choose {', '.join(_WRITERS)} or bundle.")
    return _WRITERS[format](tidy_tables(data, test_runs))


def _described(tables: Tables) -> Tables:
    return {"dictionary": data_dictionary(tables), **tables}
