"""Kishnani and Castro's experiments 2 and 3: each level's FID and KID from the first, and the four clusterings.

    python analysis/level_features.py LEVELS --out DIR

LEVELS has image and level; the level that sorts first holds the real images. They lie in or below its folder.
"""

from pathlib import Path

from uvestudy.cli.analysis_script import run_script
from uvestudy.files.options import TableOptions
from uvestudy.measures import DEFAULT_NETWORK
from uvestudy.measures.embedding import FeatureNetwork
from uvestudy.report.document import Section
from uvestudy.report.instruments.embeddings import levels_section
from uvestudy.report.instruments.inputs import read_levels

NETWORK = DEFAULT_NETWORK


def analyse(table: Path, options: TableOptions) -> list[Section]:
    rows = read_levels(table, table.parent, options).noted()
    features = FeatureNetwork(NETWORK).embed(file.load() for file in rows["file"])
    return [levels_section(NETWORK, list(rows["level"]), features)]


if __name__ == "__main__":
    run_script(__doc__, analyse)
