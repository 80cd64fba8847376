"""FID, KID and the four clusterings of a feature network's view of some images."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from uvestudy.errors import Refusal
from uvestudy.files.folders import natural_order
from uvestudy.report.document import Block, Caution, Column, Figure, Paragraph, Section, Table
from uvestudy.report.figures import COLOURS, MARKERS
from uvestudy.stats.clusters import Clusters, cluster_levels
from uvestudy.stats.set_distance import SetDistance, set_distance

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def levels_section(network: str, levels: Sequence[str], features: np.ndarray, number: int = 1) -> Section:
    """Each level's distance from the first, and whether clusters recover the levels. `number` keeps names apart."""
    suffix = f"-{number}" if number > 1 else ""
    real, *others = sorted(set(levels), key=natural_order)
    blocks: list[Block] = [Paragraph(f"Each image is {features.shape[1]:,} features from {network}.")]
    try:
        at = np.array(levels)
        distances = {f"Level {level}": set_distance(features[at == real], features[at == level]) for level in others}
        blocks += distance_blocks(distances, f"level {real}", network, suffix)
    except Refusal as refusal:
        blocks.append(Caution(f"FID and KID are left out. {refusal}"))
    try:
        blocks += cluster_blocks(cluster_levels(features, levels), suffix)
    except Refusal as refusal:
        blocks.append(Caution(f"The clusterings are left out. {refusal}"))
    return Section(f"The levels as {network} sees them", blocks)


def distance_blocks(distances: Mapping[str, SetDistance], real: str, network: str, suffix: str = "") -> Iterator[Block]:
    frame = pd.DataFrame({"set": name, **vars(distance)} for name, distance in distances.items())
    columns = [Column("set", "Set", "text"), Column("n", "Images", "count"), Column("n_real", "Real images", "count")]
    yield Table(
        f"set-distances{suffix}",
        f"Distance from {real}",
        frame.drop(columns="warning"),
        [*columns, Column("fid", "FID"), Column("kid", "KID", "coefficient")],
        f"On the features of {network}. Values from different networks cannot be compared.",
    )
    if warning := min(distances.values(), key=lambda distance: distance.n).warning:
        yield Caution(warning)


def cluster_blocks(clusters: Clusters, suffix: str = "") -> Iterator[Block]:
    points = clusters.points

    def draw(canvas: "Canvas") -> None:
        panels = canvas.subplots(1, 2, sharex=True, sharey=True)
        for axes, key, title in zip(panels, ("level", "k-means"), ("Level", "k-means cluster"), strict=True):
            for index, (name, rows) in enumerate(points.groupby(key)):
                colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
                label = str(name) if key == "level" else str(index + 1)
                axes.scatter(rows["pc1"], rows["pc2"], s=22, color=colour, marker=marker, label=label)
            axes.set_xlabel(f"Component 1 ({clusters.explained[0]:.0%})")
            axes.legend(
                title=title, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, columnspacing=0.6, handletextpad=0
            )
        panels[0].set_ylabel(f"Component 2 ({clusters.explained[1]:.0%})")

    yield Table(
        f"clusterings{suffix}",
        "How well clusters recover the levels",
        clusters.scores,
        [Column("method", "Method", "text"), Column("ari", "ARI", "unit"), Column("nmi", "NMI", "unit")],
        f"On {len(clusters.explained)} principal components of the standardised features, which hold "
        f"{sum(clusters.explained):.0%} of their variance. By chance ARI is 0, but NMI is well above 0 for few images.",
    )
    yield Figure(
        f"clusters{suffix}", "The images on the first two components, by level and by cluster.", draw, (6.5, 3.4)
    )
