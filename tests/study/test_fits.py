"""Fitting to stored ratings. The remote model is a mock that reads a face's number off its first pixel."""

import json
import shutil
from contextlib import closing
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from tests.engines.mock_server import ANSWER, Ending, Failure, MockServer
from tests.factory import picture, take_part
from tests.lite.made_up import features_of
from tests.study.test_conditions import scale_study
from uvestudy import fits
from uvestudy.cli import main
from uvestudy.describing.runs import describe
from uvestudy.engines.base import Engine
from uvestudy.engines.connections import Connections
from uvestudy.engines.host import ModelHost
from uvestudy.engines.loading import load_engine
from uvestudy.errors import Refusal
from uvestudy.library import NewStimulus, add_stimuli
from uvestudy.store.backups.backup import Backup
from uvestudy.store.backups.restore import restore_if_needed
from uvestudy.store.backups.storage import open_storage
from uvestudy.store.database import open_store
from uvestudy.study.blocks import Block
from uvestudy.study.creation import create_study
from uvestudy.study.descriptions import models_of
from uvestudy.study.sampling import Sampling
from uvestudy.study.studies import get_study, set_state

FACES = 24
SCORES = np.linspace(2, 4.3, FACES).round(1)


def face(number):
    image = picture(number, 32)
    image.putpixel((0, 0), (number, 0, 0))
    return image


def reply(asked, version="v1"):
    return Ending(ANSWER.replace("2.5/5", f"{SCORES[asked.images[0].getpixel((0, 0))[0]]}/5"), model=version)


def add(store, affinities=SCORES - 1, tested=2):
    """By default the raters agree with the model's order, and give a point less."""
    rated = ({"affinity": rating} for rating in affinities)
    add_stimuli(
        store, (NewStimulus(f"{n}.png", face(n), r, split="test" if n < tested else None) for n, r in enumerate(rated))
    )


class Lite(Engine):
    name = standing = "lite"
    assess_many = None

    def embed(self, image):
        return features_of(None, seed=image.getpixel((0, 0))[0], noise=0.02)


@pytest.fixture
def remote(store, settings, monkeypatch):
    monkeypatch.setattr(ModelHost, "accompany", lambda self, engine: None)
    monkeypatch.setattr(
        ModelHost, "lite", lambda self: SimpleNamespace(screen=lambda image: SimpleNamespace(warning=None, note=None))
    )
    with MockServer(reply) as server:
        server.settings = replace(settings, model="openai:big", base_url=server.url, demo_scores="model")

        def fit():
            return fits.fit_model(store, fits.imported_ratings(store), load_engine(None, server.settings), "openai:big")

        server.fit = fit
        yield server


def test_the_demo_takes_a_rescaling_at_once_under_its_own_name_and_again_after_a_wipe(store, remote, tmp_path):
    add(store)
    host = ModelHost(remote.settings, partial(fits.demo_spec, store))
    host.start()
    fit = remote.fit()
    (gain,) = fit.gains
    assert (gain.faces, gain.mae_before, gain.mae_after) == (22, pytest.approx(1), pytest.approx(0, abs=1e-9))
    assert host.engine().assess(face(0)).affinity.score == 2

    fits.use_on_demo(store, fit.name)
    answer = host.engine().assess(face(0))
    assert (answer.affinity.score, answer.geometry.score) == (pytest.approx(1), 4)
    assert answer.model.startswith("big calibrated-") and "itself gave 2.0" in answer.affinity.caveat
    assert answer.cues and host.is_remote() and list(host.engine().stream(face(0)))[-1] == answer
    with host.engine_for(None) as own:
        assert own.name == "big"

    settings = replace(remote.settings, home=tmp_path / "new", backup=str(tmp_path / "backup"))
    Backup(store, open_storage(settings.backup)).sync()
    restore_if_needed(settings)
    shutil.rmtree(store.home / "fits")
    with closing(open_store(settings)) as restored:
        again = ModelHost(settings, partial(fits.demo_spec, restored))
        again.start()
        assert again.engine().assess(face(0)) == answer
    fits.use_on_demo(store, None)
    assert host.engine().name == "big"


def test_a_rescaling_is_not_applied_to_another_version_and_a_study_records_it(store, remote):
    add_stimuli(
        store,
        (
            NewStimulus(f"{n}.png", face(n), {"affinity": SCORES[n] - 1, "human_likeness": 1 + n % 3 * 2})
            for n in range(FACES)
        ),
    )
    spec = fits.spec_of(store, remote.fit())
    study = create_study(store, "cues", Sampling(bins="tertiles", per_cell=1), seed=1)
    list(describe(store, study, load_engine(spec, remote.settings)))
    (model,) = models_of(store, study)
    assert model.name.startswith("big calibrated-") and (model.setup.version, model.setup.decoding) == ("v1", "free")
    remote.reply = partial(reply, version="v2")
    with pytest.raises(Refusal, match="for the version v1, and that is now v2"):
        load_engine(spec, remote.settings).assess(face(0))


def test_the_plain_model_answers_until_a_rescalings_remote_model_is_connected_again(store, remote):
    add(store)
    connections = Connections()
    spec = connections.add("other", remote.url)
    engine = load_engine(spec, remote.settings, connections=connections)
    fit = fits.fit_model(store, fits.imported_ratings(store), engine, spec)
    fits.use_on_demo(store, fit.name)
    host = ModelHost(remote.settings, partial(fits.demo_spec, store))
    host.start()
    assert host.engine().name == "big" and "remote:other needs" in host.fit_failure()
    host.connections.add("other", remote.url)
    assert host.engine().name.startswith("other calibrated-") and host.fit_failure() is None


def test_a_run_that_broke_off_goes_on_without_asking_again(store, remote):
    add(store)
    remote.reply = lambda asked: reply(asked) if asked.images[0].getpixel((0, 0))[0] < 10 else Failure(402)
    with pytest.raises(Refusal, match="only 8 of 22"):
        remote.fit()
    remote.reply, remote.asked = reply, []
    assert remote.fit().gains[0].faces == 22 and len(remote.asked) == 14


def test_ratings_that_have_nothing_to_do_with_the_scores_gain_no_correlation(store, remote):
    add(store, np.random.default_rng(0).uniform(1, 5, FACES))
    assert remote.fit().gains[0].r_low < 0


def test_too_few_faces_are_refused_before_any_is_sent(store, remote):
    add(store, tested=5)
    with pytest.raises(Refusal, match="19 different pictures"):
        remote.fit()
    assert not remote.asked


def test_collected_ratings_are_those_of_real_participants(store):
    add(store, tested=0)
    study = set_state(
        store, create_study(store, "rate", Sampling(bins="none"), seed=1, blocks=[Block("rating")]), "open"
    )
    take_part(store, study, kind="simulated")
    with pytest.raises(Refusal, match="no ratings"):
        fits.collected_ratings(store, get_study(store, "rate"))
    take_part(store, study)
    (rating,) = fits.rating_studies(store)
    assert {face.ratings["affinity"] % 1 for face in fits.collected_ratings(store, rating).faces} == {0}


def test_a_scale_of_the_study_can_stand_for_affinity(store):
    study = scale_study(store, 2)
    plain, turned = (fits.collected_ratings(store, study, name) for name in ("eerie", "eerie reversed"))
    assert fits.rating_studies(store) == [study] and "with eerie reversed as their affinity" in turned.source(27)
    assert [6 - face.ratings["affinity"] for face in plain.faces] == pytest.approx(
        [face.ratings["affinity"] for face in turned.faces]
    )


def test_the_commands_refit_use_and_remove_and_never_give_a_name_twice(store, monkeypatch, capsys):
    def run(*words):
        status, printed = main([*words, "--home", str(store.home), "--json"]), capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    add(store)
    monkeypatch.setattr("uvestudy.engines.loading.load_engine", lambda *args: Lite())
    made = run("fit", "--use")
    assert made["spec"] == fits.demo_spec(store) and made["spec"].startswith("lite:") and made["on_demo"]
    assert "Return to the plain model first" in run("fits", "--remove", "refit-1")
    assert not run("fits", "--plain")[0]["on_demo"] and run("fits", "--remove", "refit-1") == []
    assert "no fit called" in run("fits", "--use", "refit-1")
    assert run("fit")["name"] == "refit-2"
