"""Experiment 1 of the UVE-PCoT paper: how well each model predicts rated affinity (Tables 5–6).

    python analysis/affinity_prediction.py PREDICTIONS --out DIR

PREDICTIONS has image, model, predicted and rated. Every pair of models is compared.
"""

from pathlib import Path

from uvestudy.cli.analysis_script import run_script
from uvestudy.files.options import TableOptions
from uvestudy.report.document import Section
from uvestudy.report.inputs import read_predictions
from uvestudy.report.sections.predictions import prediction_section
from uvestudy.stats.bootstrap import Resampling

RESAMPLING = Resampling(resamples=2000, seed=0)


def analyse(table: Path, options: TableOptions) -> list[Section]:
    return [prediction_section(read_predictions(table, options).noted(), RESAMPLING)]


if __name__ == "__main__":
    run_script(__doc__, analyse)
