from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx
from scipy import stats

from tests.engines.mock_server import MockServer
from tests.factory import picture
from uvestudy.engines.base import Engine, GenerativeEngine
from uvestudy.engines.ranking import engine_order, parse_order
from uvestudy.measures.heuristics import Heuristics, image_heuristics, strangeness
from uvestudy.pcot.assessment import Assessment, Part
from uvestudy.stats.ranks import average_ranks, concordance, level_agreement, ranker_agreement, ranker_summary

# Kishnani and Castro's table of average ranks, in printed order: each set's images by level, then their means.
PRINTED = [
    ("12435", [1.86, 2.43, 2.89, 3.46, 4.57]),
    ("12435", [1.5, 1.94, 3.26, 3.44, 4.83]),
    ("21435", [1.48, 1.80, 3.71, 3.89, 4.10]),
    ("12345", [1.78, 1.85, 3.25, 3.25, 4.85]),
    ("12435", [1.5, 1.82, 3.62, 3.66, 4.39]),
]
GREYS = [Image.new("RGB", (8, 8), (level,) * 3) for level in (90, 240, 30, 160)]


def test_the_papers_level_agreement_follows_with_its_one_tie_in_printed_order(command, tmp_path):
    pd.DataFrame(
        {"Set": number, "Image": f"L{level}_{number}", "Level": f"L{level}", "Rank": rank}
        for number, (levels, ranks) in enumerate(PRINTED, 1)
        for level, rank in zip(levels, ranks, strict=True)
    ).to_csv(tmp_path / "ranks.csv", index=False)
    tables = command("stats", "ranks", tmp_path / "ranks.csv")
    assert [row["agreement"] for row in tables["level-agreement"]] == [0.8, 0.8, 0.2, 0.2, 1.0]
    assert [row["image"] for row in tables["average-ranks"] if row["tied"]] == ["L3_4", "L4_4"]


def ranked(orders):
    return pd.DataFrame(
        {"participant": who, "set": "s", "image": image, "rank": rank}
        for who, order in enumerate(orders)
        for rank, image in enumerate(order, 1)
    )


def test_average_ranks_and_concordance_have_their_known_values():
    ranks = ranked(["abcd", "bacd", "acbd"])
    assert average_ranks(ranks)["average_rank"].tolist() == approx([4 / 3, 2, 8 / 3, 4])
    friedman = stats.friedmanchisquare(*ranks.pivot(index="image", columns="participant", values="rank").to_numpy())
    assert concordance(ranks).loc[0, ["chi2", "p"]].tolist() == approx([friedman.statistic, friedman.pvalue])
    assert concordance(ranked(["abc", "abc"]))["w"][0] == 1


def test_levels_need_not_be_consecutive_or_distinct():
    averages = average_ranks(ranked(["abcd"]).assign(level=[2, 2, 9, 5]))
    assert level_agreement(averages).set_index("level")["agreement"].to_dict() == {2: 1, 5: 0, 9: 0}


def test_a_machine_is_scored_by_place_and_an_unranked_set_is_counted():
    people = pd.concat([ranked(["abcd"]), ranked(["xy"]).assign(set="t")])
    summary = ranker_summary(ranker_agreement(average_ranks(people), ranked(["abdc"]).assign(source="m")))
    assert summary.iloc[0].tolist() == ["m", 1, 1, 0.5, 0.25, approx(0.8)]


@pytest.mark.parametrize(
    "answer",
    [
        "Order: 2, 3, 1\nImage 1 has dead eyes, 2 does not.",
        "**Order:** Image 2, Image 3, and Image 1.",
        "Of the 3 images: [2] < [3] < [1]",
        "<think>Order: 1, 2, 3? No.</think>Order: 2 -> 3 -> 1",
        "1. Image 2 is natural\n2. **Image 3**\n3. Image 1",
        "I looked at images 1, 2 and 3.\nOrder: 2, 3, 1",
    ],
)
def test_an_order_is_read_as_models_write_it(answer):
    assert parse_order(answer, 3) == [1, 2, 0]


@pytest.mark.parametrize(
    "answer", ["", "Order: 1, 1, 2", "Order: 1, 2", "Order: 1, 2, 3, 4", "Images 1, 2 and 3 look odd."]
)
def test_an_incomplete_order_is_never_filled_in(answer):
    assert parse_order(answer, 3) is None


class LikesLight(Engine):
    name = "likes light"

    def assess_many(self, images):
        return (Assessment(self.name, affinity=Part("", 1 + image.getpixel((0, 0))[0] / 64)) for image in images)


class FindsDarkStrange(GenerativeEngine):
    name = "finds dark strange"

    def generate(self, images, prompt):
        order = sorted(range(len(images)), key=lambda at: -images[at].getpixel((0, 0))[0])
        return "Order: " + ", ".join(str(at + 1) for at in order) if "could not be read" in prompt else "Hmm."

    complete = None


@pytest.mark.parametrize("engine", [LikesLight, FindsDarkStrange])
def test_any_engine_ranks_the_least_strange_first(engine):
    assert engine_order(engine(), GREYS) == [1, 3, 0, 2]


def test_a_remote_model_that_echoes_the_order_shown_does_not_look_perfect(command, tmp_path):
    rows = [{"image": f"{number}.png", "set": number // 5} for number in range(15)]
    for number in range(15):
        picture(number).save(tmp_path / f"{number}.png")
    pd.DataFrame(rows).to_csv(tmp_path / "sets.csv", index=False)
    with MockServer(reply=lambda asked: "Order: 1, 2, 3, 4, 5") as server:
        model = ["--model", "openai:echo", "--base-url", server.url]
        found = command("measure", "rank", tmp_path / "sets.csv", "--images", tmp_path, *model)
        assert [len(asked.images) for asked in server.asked] == [5, 5, 5]
    assert sorted(row["image"] for row in found) == sorted(row["image"] for row in rows)
    assert sum(ours["image"] == given["image"] for ours, given in zip(found, rows, strict=True)) < 8


def test_the_heuristics_have_their_known_values():
    assert astuple(image_heuristics(Image.new("RGB", (9, 9), (30, 0, 0)))) == approx((np.sqrt(200), 0, 0, 0.2))
    halves = Image.new("RGB", (256, 256))
    halves.paste((200, 200, 200), (0, 0, 128, 256))
    assert astuple(image_heuristics(halves)) == approx((0, 1 / 256, 200**2, 0.4))
    assert strangeness([Heuristics(0, 5, 7, 1), Heuristics(10, 0, 7, 3), Heuristics(5, 0, 7, 1)]).tolist() == [
        1,
        2,
        0.5,
    ]
