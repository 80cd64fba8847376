"""Kishnani and Castro's experiments 1 and 4: people's ranks against the intended levels, and machines against people.

    python analysis/ranking.py RANKS --out DIR

RANKS has set, image and rank, and perhaps participant, level and source.
"""

from pathlib import Path

from uvestudy.cli.analysis_script import run_script
from uvestudy.files.options import TableOptions
from uvestudy.report.document import Section
from uvestudy.report.instruments.inputs import read_ranks
from uvestudy.report.instruments.ranking import ranking_section


def analyse(table: Path, options: TableOptions) -> list[Section]:
    return [ranking_section(read_ranks(table, options).noted())]


if __name__ == "__main__":
    run_script(__doc__, analyse)
