"""Experiment 3 of the UVE-PCoT paper: each model's cues against people's (Tables 8–10).

    python analysis/cue_identification.py CUES --out DIR

CUES has image, source, participant, entity, attribute, deviation and polarity, as an export's consensus.csv does.
"""

from pathlib import Path

from uvestudy.cli.analysis_script import run_script
from uvestudy.files.options import TableOptions
from uvestudy.report.document import Section
from uvestudy.report.inputs import read_cues
from uvestudy.report.sections.cues import cue_sections
from uvestudy.stats.bootstrap import Resampling

MIN_SUPPORT = 1
RESAMPLING = Resampling(resamples=2000, seed=0)


def analyse(table: Path, options: TableOptions) -> list[Section]:
    return cue_sections(read_cues(table, options, MIN_SUPPORT).noted(), MIN_SUPPORT, RESAMPLING)


if __name__ == "__main__":
    run_script(__doc__, analyse)
