import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx

from tests.factory import picture
from uvestudy.errors import Refusal
from uvestudy.stats.clusters import cluster_levels
from uvestudy.stats.set_distance import set_distance


@pytest.mark.parametrize(("images", "features"), [(300, 16), (5, 64)])
def test_fid_and_kid_agree_with_torchmetrics_on_the_same_features(images, features):
    import torch
    from torchmetrics.image.fid import FrechetInceptionDistance
    from torchmetrics.image.kid import KernelInceptionDistance

    rng = np.random.default_rng(0)
    real, other = rng.gamma(2, size=(images, features)), rng.gamma(3, 0.8, size=(images, features))
    unchanged = torch.nn.Identity()
    unchanged.num_features = features
    fid, kid = FrechetInceptionDistance(unchanged), KernelInceptionDistance(unchanged, subsets=2, subset_size=images)
    for metric in (fid, kid):
        metric.update(torch.tensor(real), real=True)
        metric.update(torch.tensor(other), real=False)
    ours = set_distance(real, other)
    assert ours.fid == approx(fid.compute().item(), rel=1e-6)
    assert ours.kid == approx(kid.compute()[0].item(), rel=1e-9)
    assert (ours.warning is None) == (images == 300)


def test_kid_is_unbiased_for_unequal_sets_where_fid_is_not():
    rng = np.random.default_rng(0)
    found = [set_distance(rng.normal(size=(5, 32)), rng.normal(size=(12, 32))) for _ in range(200)]
    assert np.mean([distance.kid for distance in found]) == approx(0, abs=0.03)
    assert min(distance.fid for distance in found) > 10


def test_one_image_is_no_set():
    with pytest.raises(Refusal, match="at least two"):
        set_distance(np.ones((1, 4)), np.ones((5, 4)))


def test_all_four_clusterings_recover_separate_levels_and_not_shuffled_ones():
    rng = np.random.default_rng(0)
    levels = np.repeat(range(5), 5)
    features = 4 * rng.normal(size=(5, 200))[levels] + rng.normal(size=(25, 200))
    assert cluster_levels(features, levels).scores[["ari", "nmi"]].to_numpy() == approx(np.ones((4, 2)))
    assert cluster_levels(features, rng.permutation(levels)).scores["ari"].max() < 0.2


def test_the_commands_name_the_network_warn_of_small_sets_and_plot(command, tmp_path, tiny_network):
    rows = []
    for level, share in (("real", 0), ("near", 0.2), ("far", 0.9)):
        (tmp_path / level).mkdir()
        for seed in range(4):
            Image.blend(picture(seed), Image.new("RGB", (64, 64), "red"), share).save(tmp_path / level / f"{seed}.png")
            rows.append({"image": f"{level}/{seed}.png", "level": level})
    network = ["--network", tiny_network]
    found = command(
        "measure", "distance", *(tmp_path / n for n in ("real", "near", "far")), "--real", tmp_path / "real", *network
    )
    same, near, far = found["sets"].values()
    assert found["network"] == tiny_network
    assert approx(0, abs=1e-9) == same["fid"] < near["fid"] < far["fid"]
    assert "4 images for 16 features" in far["warning"]

    pd.DataFrame(rows).to_csv(tmp_path / "levels.csv", index=False)
    found = command(
        "measure", "clusters", tmp_path / "levels.csv", "--images", tmp_path, *network, "--out", tmp_path / "out"
    )
    assert len(found["clusterings"]) == 4
    assert len({point["k-means"] for point in found["points"] if point["level"] == "far"}) == 1
    assert list((tmp_path / "out").rglob("clusters.svg"))


def test_a_folder_that_holds_no_network_is_refused(command, tmp_path):
    picture(0).save(tmp_path / "a.png")
    command("measure", "distance", tmp_path, "--real", tmp_path, "--network", tmp_path, status=1)
    assert "could not be loaded" in command.stderr
