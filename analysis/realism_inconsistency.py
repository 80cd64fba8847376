"""Chattopadhyay and MacDorman's analyses: the boundary, the ANOVAs, Moore's model and the path model.

    python analysis/realism_inconsistency.py RATINGS --out DIR

RATINGS is as for `uvestudy stats realism --ratings`. The choices are read from realism-choices.csv beside it, if any.
"""

from pathlib import Path

import pandas as pd

from uvestudy.cli.analysis_script import run_script
from uvestudy.files.options import TableOptions
from uvestudy.report.document import Section
from uvestudy.report.instruments.inputs import read_choices, read_indices
from uvestudy.report.instruments.realism import realism_sections

CHOICES = "realism-choices.csv"


def analyse(table: Path, options: TableOptions) -> list[Section]:
    beside = table.with_name(CHOICES)
    choices = read_choices(beside, options).noted() if beside.exists() else pd.DataFrame()
    return realism_sections(choices, read_indices(table, options).noted())


if __name__ == "__main__":
    run_script(__doc__, analyse)
