"""The valley and perceptual conflict: Tables 1–2 and Figure 4 of the UVE-PCoT paper.

    python analysis/valley.py RATINGS --out DIR

RATINGS has human_likeness and affinity and, for the conflict index, geometry, texture and hair.
"""

from pathlib import Path

from uvestudy.cli.analysis_script import run_script
from uvestudy.files.options import TableOptions
from uvestudy.report.document import Section
from uvestudy.report.inputs import read_rated
from uvestudy.report.sections.valley import valley_section
from uvestudy.stats.bootstrap import Resampling

RESAMPLING = Resampling(resamples=2000, seed=0)


def analyse(table: Path, options: TableOptions) -> list[Section]:
    return [valley_section(read_rated(table, options).noted(), RESAMPLING)]


if __name__ == "__main__":
    run_script(__doc__, analyse)
