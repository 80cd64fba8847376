"""Experiment 2 of the UVE-PCoT paper: each variant against the full model (Table 7, with its paired tests).

    python analysis/ablation.py PREDICTIONS --out DIR

PREDICTIONS has image, model, predicted and rated. `model` names the variant, and one of them is "full".
"""

from pathlib import Path

from uvestudy.cli.analysis_script import run_script
from uvestudy.files.options import TableOptions
from uvestudy.report.document import Section
from uvestudy.report.inputs import read_predictions
from uvestudy.report.sections.predictions import prediction_section
from uvestudy.stats.bootstrap import Resampling

REFERENCE = "full"
RESAMPLING = Resampling(resamples=2000, seed=0)


def analyse(table: Path, options: TableOptions) -> list[Section]:
    return [prediction_section(read_predictions(table, options).noted(), RESAMPLING, REFERENCE)]


if __name__ == "__main__":
    run_script(__doc__, analyse)
