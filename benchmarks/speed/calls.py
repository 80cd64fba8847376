"""Prints the processor seconds of each Python call, once its libraries are loaded, as JSON.

It is run by its path, in the inputs' folder, with either version of the package.
"""

import json
import time
from pathlib import Path

import numpy as np
import pandas as pd

from uvestudy.api import Assessor
from uvestudy.files.copies import copy_groups
from uvestudy.stats.agreement import krippendorff_alpha
from uvestudy.stats.anova import anova
from uvestudy.stats.cue_scores import cue_summary
from uvestudy.stats.icc import icc
from uvestudy.stats.limbs import find_valley
from uvestudy.stats.path_model import fit_path_cases
from uvestudy.stats.predictions import prediction_scores

cues, rated, indices = map(pd.read_csv, ("tables/cues.csv", "rated.csv", "indices.csv"))
codes = pd.read_csv("tables/codes.csv").pivot_table("deviation", "text", "coder", aggfunc="first")
by_rater = indices.pivot_table("eeriness", ["set1", "set2"], "participant")
hashes = [np.random.default_rng(number).bytes(64).hex() for number in range(40 * len(rated))]
assessor = Assessor("lite")
assessor.assess("other.jpg")
CALLS = {
    "cue_summary": lambda: cue_summary(cues),
    "krippendorff_alpha": lambda: krippendorff_alpha(codes),
    "copy_groups, which an import calls": lambda: copy_groups(hashes),
    "icc": lambda: icc(by_rater),
    "find_valley": lambda: find_valley(rated.human_likeness, rated.affinity),
    "prediction_scores": lambda: prediction_scores(rated.human_likeness, rated.affinity),
    "anova": lambda: anova(indices, value="eeriness", subject="participant", within=["set1"]),
    "fit_path_cases": lambda: fit_path_cases(indices, "eeriness ~ realism; warmth ~ realism + eeriness"),
}
# The assessor remembers pictures, so it is timed at its first sight of them.
ONCE = {"Assessor.assess_many": lambda: list(assessor.assess_many(sorted(Path("faces").iterdir())))}

seconds = {}
for name, call in [*CALLS.items(), *CALLS.items(), *ONCE.items()]:
    began = time.process_time()
    call()
    seconds[name] = time.process_time() - began
print(json.dumps(seconds))
