"""Dal Molin, Araujo and Musse's experiment: the nine comfort models and each part of the face, on held-out characters.

    python analysis/comfort_score.py RATINGS --out DIR

RATINGS has image, comfort (0–100) or affinity, and perhaps character. The images and videos lie in or below its folder.
"""

from pathlib import Path

from uvestudy.cli.analysis_script import run_script
from uvestudy.files.options import TableOptions
from uvestudy.report.document import Section
from uvestudy.report.instruments.comfort import validation_section
from uvestudy.report.instruments.inputs import rated_clips, read_comfort
from uvestudy.stats.comfort import validate

WHOLE_IMAGE = False


def analyse(table: Path, options: TableOptions) -> list[Section]:
    clips = rated_clips(read_comfort(table, table.parent, options).noted(), WHOLE_IMAGE)
    return [validation_section(validate(clips), "whole image" if WHOLE_IMAGE else "face")]


if __name__ == "__main__":
    run_script(__doc__, analyse)
