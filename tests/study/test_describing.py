import json
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from tests.engines.mock_server import ANSWER, Ending, Failure, MockServer
from tests.factory import make_study, take_part
from uvestudy.cli import main
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import open_coding
from uvestudy.coding.work import Codes, save_work
from uvestudy.describing.entries import OFF_LANGUAGE, can_ask_again, remove_model
from uvestudy.describing.prompts import Prompt, prompt_for
from uvestudy.describing.runs import ask_again, describe, try_one
from uvestudy.describing.tables import import_texts
from uvestudy.engines.base import Engine
from uvestudy.engines.remote import RemoteEngine
from uvestudy.errors import Refusal
from uvestudy.library import NewStimulus, add_stimuli
from uvestudy.pcot.assessment import Assessment, Part
from uvestudy.report.analyses import Scoring
from uvestudy.report.methods import methods_paragraphs
from uvestudy.report.study_data import StudyData
from uvestudy.settings import Settings
from uvestudy.staff import invite
from uvestudy.store.database import open_store
from uvestudy.study.descriptions import model_texts, models_of
from uvestudy.study.studies import get_study, sample_of, set_words


def written(store, study):
    return [text for text in model_texts(store, study) if text.text]


class Counting(Engine):
    name = "counting"
    standing = "A test's stand-in."

    def __init__(self, fails_at=None):
        self.seen, self.fails_at = 0, fails_at

    def assess_many(self, images):
        for _ in images:
            self.seen += 1
            answer = Assessment(self.name, hair=Part("None.", 1), affinity=Part(f"Text {self.seen}.", 2.5))
            yield Refusal("unreadable") if self.seen == self.fails_at else answer


def test_a_failure_is_counted_and_a_second_run_retries_only_that(any_store):
    study = make_study(any_store)
    *_, last = describe(any_store, study, Counting(fails_at=4))
    assert (last.done, last.failed, len(written(any_store, study))) == (8, 1, 8)
    *_, last = describe(any_store, study, again := Counting())
    assert (last.done, last.failed, again.seen) == (9, 0, 1)
    first = model_texts(any_store, study)[0]
    assert (first.text, first.scores) == ("Text 1.", {"hair": 1, "affinity": 2.5})


def test_imported_texts_say_which_images_are_silent(store, tmp_path):
    study = make_study(store)
    (tmp_path / "t.csv").write_text("Image,Model,Text\nFACE00,A,- dead eyes\nface01.png,A,NA\nface00.png,B,=)\n")
    imported = import_texts(store, study, tmp_path / "t.csv")
    assert [(d.model, d.text) for d in written(store, study)] == [("A", "- dead eyes"), ("A", "NA"), ("B", "=)")]
    assert imported.texts == {"A": 2, "B": 1}
    assert "A has no text for 7 images" in imported.notes[0]
    remove_model(store, study, "A")
    assert [description.model for description in written(store, study)] == ["B"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("face00.png,A,x\nface00.png,A,y\nother.png,A,z", r"(?s)row 3: A already has.*row 4: there is no image"),
        ("face00.png,A,x\nface00.png,Human,y", "cannot be called “Human”"),
    ],
)
def test_a_faulty_table_of_texts_imports_nothing(store, tmp_path, rows, cause):
    study = make_study(store)
    (tmp_path / "t.csv").write_text(f"image,model,text\n{rows}\n")
    with pytest.raises(Refusal, match=cause):
        import_texts(store, study, tmp_path / "t.csv")
    assert models_of(store, study) == []


def test_imported_texts_cannot_pass_for_an_engines(store, tmp_path):
    study = make_study(store)
    next(describe(store, study, Counting()))
    (tmp_path / "t.csv").write_text("image,text\nface00.png,x\n")
    with pytest.raises(Refusal, match="another model called “counting”"):
        import_texts(store, study, tmp_path / "t.csv", "counting")


def test_a_model_stays_once_its_texts_are_being_coded(store):
    study = make_study(store)
    take_part(store, study)
    list(describe(store, study, Counting()))
    coder = invite(store, "Scripted coder", "coder")[0]
    open_coding(store, study, [coder, invite(store, "Second scripted coder", "coder")[0]])
    text = read_ledger(store, study).texts[0]
    save_work(store, study, coder, [Codes(text=text.token, verdict="none", codes=[])])
    with pytest.raises(Refusal, match="has begun"):
        remove_model(store, study, "counting")


@pytest.fixture
def command(settings, capsys):
    def run(server, *options):
        remote = ["--model", "openai:big", "--base-url", server.url, "--home", str(settings.home), "--json"]
        status = main(["study", "describe", "faces", *remote, *map(str, options)])
        out, errors = capsys.readouterr()
        return errors if status else json.loads(out)

    return run


def test_each_prompt_is_a_model_of_its_own_that_keeps_how_it_was_asked(store, command, tmp_path):
    study = set_words(store, make_study(store), {"cues.question": "Was fällt Ihnen auf?"})
    (tmp_path / "own.txt").write_bytes("Qu'est-ce qui gêne ?\r\n".encode("utf-16"))
    answers = {"Assess": ANSWER, "How": "The stare is eerie. I'd give it a 2.", "#": "1. waxy skin\n2 dead eyes"}
    with MockServer(lambda asked: Ending(answers.get(asked.prompt.split()[0], "Tout."), model="big-2026-01")) as server:
        for options in ([], ["--prompt", "free-form"], ["--prompt", "participants"]):
            assert command(server, *options)["done"] == 9
        command(server, "--prompt-file", tmp_path / "own.txt", "--as", "French")
    models = {model.name: model.setup for model in models_of(store, study)}
    assert list(models) == ["big", "big (free-form)", "big (participants)", "French"]
    assert [setup.prompt for setup in models.values()] == [asked.prompt for asked in server.asked[::9]]
    assert {(setup.decoding, setup.version) for setup in models.values()} == {("free", "big-2026-01")}
    assert "Was fällt Ihnen auf?" in models["big (participants)"].prompt
    assert [(text.text, text.scores) for text in model_texts(store, study)[9::9]] == [
        ("The stare is eerie.", {"affinity": 2}),
        ("- waxy skin\n- 2 dead eyes", {}),
        ("Tout.", {}),
    ]


def test_a_trial_stores_nothing_and_says_what_the_run_takes(store, command):
    study = make_study(store)
    with MockServer() as server:
        trial = command(server, "--trial")
    assert (trial["calls"], trial["answer_tokens"]) == (9, 9 * len(ANSWER.split()))
    assert (len(server.asked), models_of(store, study)) == (1, [])


def test_a_cut_off_answer_and_a_refusal_are_failures_that_a_second_run_mends(store, command):
    study = make_study(store)
    with MockServer(lambda asked: Ending("", "length")) as server:
        assert "--max-tokens 8192" in command(server, "--prompt", "participants")
    with MockServer(lambda asked: "I'm sorry, I can't help with that.") as server:
        assert "declined" in command(server, "--prompt", "participants")
    assert written(store, study) == []
    with MockServer(lambda asked: "Waxy skin.") as server:
        assert command(server, "--prompt", "participants")["done"] == 9


def test_one_models_texts_never_mix_versions_or_prompts(store):
    study = make_study(store)
    with MockServer(lambda asked: Ending(ANSWER, model=f"v{int(len(server.asked) > 4)}")) as server:
        with pytest.raises(Refusal, match="made with the version v0, and this is v1"):
            list(describe(store, study, RemoteEngine("big", server.url, concurrency=1)))
        with pytest.raises(Refusal, match="made with the prompt staged, and this is free-form"):
            list(describe(store, study, RemoteEngine("big", server.url), "big", prompt_for(study, "free-form")))
    assert len(written(store, study)) == 4


def test_the_first_releases_lite_texts_are_not_resumed_by_a_later_version(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "hosting/kept/0.1.0.zip", tmp_path)
    with closing(sqlite3.connect(tmp_path / "home/uvestudy.db")) as db, db:
        db.execute(
            "INSERT INTO models SELECT 99, id, 'lite', 'engine', 'Old.', '[]', 1 FROM studies WHERE name = 'faces'"
        )
        db.execute(
            "INSERT INTO model_texts SELECT 99, min(stimulus_id), 'Old text.', '{}', NULL, 1 FROM samples "
            "JOIN models USING (study_id) WHERE models.id = 99"
        )
    engine = Counting()
    engine.name, engine.version = "lite", "2"
    with closing(open_store(Settings(home=tmp_path / "home"))) as store:
        study = get_study(store, "faces")
        with pytest.raises(Refusal, match=r"version 1, and this is 2\..*--as lite-2"):
            next(describe(store, study, engine))
        list(describe(store, study, engine, "lite-2"))
        assert [(model.name, model.setup.version) for model in models_of(store, study)] == [
            ("lite", "1"),
            ("lite-2", "2"),
        ]


def test_rated_images_outside_the_sample_are_predicted_and_never_coded(store):
    study = make_study(store)
    add_stimuli(store, [NewStimulus("more.png", Image.new("RGB", (4, 4)), {"affinity": 2})])
    *_, last = describe(store, study, Counting(), all_rated=True)
    assert (last.total, len(model_texts(store, study, beyond_sample=True)), len(written(store, study))) == (
        10,
        10,
        9,
    )


def test_names_are_cleaned_and_imported_refusals_are_not_coded(store, tmp_path):
    study = make_study(store)
    table = "image,model,text\nface00.png,\u202eA\x1b,Waxy skin.\nface01.png,A,I cannot assist with that.\n"
    (tmp_path / "t.csv").write_text(table, encoding="utf-8")
    assert import_texts(store, study, tmp_path / "t.csv").texts == {"A": 1}
    assert next(describe(store, study, Counting(), "B\u2066\n2\x07")).model == "B 2"


def test_a_run_that_is_left_sends_no_more_calls_and_keeps_every_answer(store):
    study = make_study(store)
    with MockServer() as server:
        run = describe(store, study, RemoteEngine("big", server.url, concurrency=2))
        next(run), next(run)
        run.close()
    assert len(server.asked) == len(written(store, study)) == 2


def test_an_answer_is_stored_while_an_earlier_call_still_waits(store):
    study, turns, others_are_stored = make_study(store), iter(range(99)), threading.Event()
    waited = []

    def reply(asked):
        if next(turns) == 0:
            waited.append(others_are_stored.wait(10))
        return ANSWER

    with MockServer(reply) as server:
        for _ in describe(store, study, RemoteEngine("big", server.url)):
            if len(written(store, study)) == 8:
                others_are_stored.set()
    assert (waited, len(written(store, study))) == ([True], 9)


def test_a_call_that_waits_to_be_tried_again_is_dropped_at_a_stop(store):
    study, stop = make_study(store), threading.Event()
    with MockServer(lambda asked: stop.set() or Failure(429, headers={"Retry-After": "50"})) as server:
        list(describe(store, study, RemoteEngine("big", server.url, concurrency=1), stop=stop))
    assert (len(server.asked), model_texts(store, study)) == (1, [])


class Lite(Counting):
    name = "lite"

    def cue_phrases(self, image, like):
        self.like = like
        return [] if self.seen == 1 else ["dead eyes", "her smile seems fake"]


def test_lite_describes_in_short_phrases_and_keeps_its_scores(store):
    study = make_study(store)
    list(describe(store, study, Lite()))
    silent, phrased, *_ = model_texts(store, study)
    assert (silent.text, silent.error) == ("", None)
    assert (phrased.text, phrased.scores["affinity"]) == ("- dead eyes\n- her smile seems fake", 2.5)


def test_lite_is_shown_the_form_of_the_cues_that_count(store):
    study, lite = make_study(store), Lite()
    take_part(store, study, lambda _: ["odd nose", "cute"])
    take_part(store, study, lambda _: ["a pilot's"], kind="pilot")
    list(describe(store, study, lite))
    assert lite.like == ["cute", "odd nose"]


def test_a_model_that_was_fitted_to_the_images_says_so_before_anyone_codes_its_texts(store):
    study, lite = make_study(store), Lite()
    assert "fitted" not in try_one(store, study, lite).summary
    lite.training_hashes = tuple(one.stimulus.phash for one in sample_of(store, study)[:2])
    *_, ended = describe(store, study, lite)
    assert all("fitted to 2 of the study's" in told.summary for told in (ended, try_one(store, study, lite)))


def test_models_are_asked_in_the_studys_language_and_stay_out_of_the_pool_in_another(store, command, tmp_path):
    study = set_words(store, make_study(store), {"language": "de"})
    german = ANSWER.replace(ANSWER.splitlines()[-1], "Affinity: Die glasigen Augen wirken unheimlich. (2/5)")
    with MockServer(lambda asked: german if "auf Deutsch" in asked.prompt else ANSWER) as server:
        command(server)
    assert all("in German" in asked.prompt for asked in server.asked)
    with MockServer() as server:
        command(server, "--as", "stubborn")
    *_, lite = describe(store, study, Lite())
    (tmp_path / "t.csv").write_text("image,model,text\nface00,A,The skin looks like wax.\nface00,B,starrer Blick\n")
    notes = import_texts(store, study, tmp_path / "t.csv").notes
    pooled = {model.name: model.in_pool for model in models_of(store, study)}
    assert pooled == {"big": True, "stubborn": False, "lite": False, "A": False, "B": True}
    assert "not in the study's language" in lite.summary and f"A: {OFF_LANGUAGE}" in notes


def test_a_model_that_is_asked_again_gives_up_its_place_in_the_pool_once_it_has_answered(store, command):
    from uvestudy.engines.loading import loader

    def pooled():
        return [model.name for model in models_of(store, study) if model.in_pool]

    study = make_study(store)
    with MockServer() as server:
        command(server, "--as", "Model A")
        (model,), engine_for = models_of(store, study), loader(Settings(base_url=server.url))
        server.reply = lambda asked: Failure(401)
        assert ask_again(store, study, model, engine_for).failed == 9 and "Model A" in pooled()
        server.reply = lambda asked: "waxy skin"
        assert ask_again(store, study, model, engine_for).done == 9
    assert study.words["cues.question"] in server.asked[-1].prompt
    assert pooled() == ["Model A (participants)"] and model.setup.engine == "big"
    assert not any(map(can_ask_again, models_of(store, study)))
    remove_model(store, study, "Model A (participants)")
    assert pooled() == ["Model A"]


def test_a_study_may_take_its_scores_from_lite(store):
    from tests.engines import test_anchored

    study = make_study(store)
    prompt = Prompt(scores_from=test_anchored.Lite())
    with MockServer(lambda asked: test_anchored.ALL_FIVES) as server:
        list(describe(store, study, RemoteEngine("big", server.url), prompt=prompt))
    (model,), first = models_of(store, study), model_texts(store, study)[0]
    assert (model.name, model.setup.prompt_name, model.setup.version) == (
        "big + lite scores",
        "anchored",
        "big + lite 2",
    )
    assert (first.text, first.scores["texture"]) == ("The glassy eyes are eerie, but the smile is warm.", 1.9)


def test_a_clip_gives_a_model_its_frames_and_lite_describes_one_of_them(store):
    from tests.files.made import clip_bytes
    from uvestudy.files.clips import Mp4

    study, poster = make_study(store), Image.new("RGB", (4, 4), "red")
    clip = Mp4(clip_bytes(seconds=1), poster, 1.0, False)
    add_stimuli(store, [NewStimulus("nod.mp4", poster, {"affinity": 2}, clip=clip)])
    with MockServer() as server:
        *_, last = describe(store, study, RemoteEngine("big", server.url), all_rated=True)
    shown = server.asked[-1]
    assert (last.done, len(server.asked)) == (10, 10)
    assert 1 < len(shown.images) <= 8 and f"The {len(shown.images)} pictures are frames of one clip" in shown.prompt
    *_, last = describe(store, study, lite := Lite(), all_rated=True)
    assert last.done == 10 < lite.seen and [model.setup.frames for model in models_of(store, study)] == [8, 24]
    methods = " ".join(methods_paragraphs(StudyData(store, study), Scoring()))
    assert "Of each clip, big got up to 8 still frames" in methods
