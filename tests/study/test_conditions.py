"""Conditions, scales and languages. The participants are scripts."""

import html
import io
import json
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pandas as pd
import pytest

from tests.factory import join, make_study, picture, take_part
from uvestudy.errors import Refusal
from uvestudy.library import NewStimulus, add_stimuli
from uvestudy.report.analyses import Scoring
from uvestudy.report.document import Finding
from uvestudy.report.exports import export_files
from uvestudy.report.study_report import study_report
from uvestudy.stats.bootstrap import Resampling
from uvestudy.stats.reliability import cronbach_alpha
from uvestudy.store import participants as rows
from uvestudy.study import runs
from uvestudy.study.analysis_plan import AnalysisPlan, lock_plan
from uvestudy.study.blocks import Block, Condition, default_blocks
from uvestudy.study.creation import create_study
from uvestudy.study.participants import list_participants
from uvestudy.study.power import PowerQuestion, participants_for
from uvestudy.study.protocol import protocol_html
from uvestudy.study.ratings import mean_ratings
from uvestudy.study.readiness import Scope, cautions_before_opening
from uvestudy.study.sampling import Sampling
from uvestudy.study.scales import ready_scales, shipped_scales
from uvestudy.study.scripted import play
from uvestudy.study.studies import (
    get_study,
    sample_of,
    set_blocks,
    set_conditions,
    set_recruiting,
    set_state,
    set_words,
)
from uvestudy.study.tasks.questionnaire import parse_items
from uvestudy.study.words import LANGUAGES, checked_words, default_words, translation
from uvestudy.web.study.views import visit_view

TWO = [Condition(name="robot", instructions="These are **robots**."), Condition(name="person")]
SCALES = "\n".join(f"{name}_{n} | | scale 1-7: Low; High" for name in ("human", "eerie") for n in (1, 2))
SCORING = Scoring(resampling=Resampling(200))


def finishers(store, study):
    return Counter(person.condition for person in list_participants(store, study) if person.finished_at)


@pytest.mark.parametrize("platform", ["link", "prolific"])
def test_arms_end_even_when_200_arrive_at_once_and_a_third_of_every_wave_drops_out(store, platform):
    """A link's places are released after their time. Prolific sends each replacement at once."""
    study = set_conditions(store, make_study(store), TWO)
    study = set_recruiting(store, study, {"places": 200, "platform": platform, "completion_code": "C"})
    rng, arrived = Random(0), 0
    while missing := 200 - finishers(store, study).total():
        with ThreadPoolExecutor(8) as pool:
            wave = list(pool.map(lambda n: join(store, study, PROLIFIC_PID=f"p{n}"), range(arrived, arrived + missing)))
        arrived += missing
        with store.write() as db:
            for person in (run.participant for run in wave):
                # One arm loses far more than the other.
                if rng.random() > {"robot": 0.5, "person": 0.17}[person.condition]:
                    rows.change(db, person.id, finished_at=time.time())
                elif platform == "link":
                    rows.change(db, person.id, last_seen_at=time.time() - 31 * 60)
    ended = finishers(store, study)
    assert arrived > 280 and abs(ended["robot"] - ended["person"]) <= 2


def test_assignment_is_random_survives_a_reload_and_cannot_be_chosen(store):
    study = set_conditions(store, make_study(store), TWO)
    joined = [join(store, study, condition="robot") for _ in range(60)]
    order = [run.participant.condition for run in joined]
    assert Counter(order) == {"robot": 30, "person": 30} and set(order[::2]) == {"robot", "person"}
    assert [join(store, study, token=run.token) for run in joined[:4]] == joined[:4]
    key = runs.link_key(store, study, "preview")
    assert {join(store, study, preview=key, condition="person").participant.condition for _ in range(3)} == {"person"}


def test_each_arm_gets_its_own_instructions_blocks_and_stimuli_and_learns_nothing_of_the_others(store):
    add_stimuli(store, (NewStimulus(f"{n}.png", picture(n), category="ab"[n % 2]) for n in range(6)))
    study = create_study(store, "arms", Sampling("none"), blocks=[Block("cues")])
    study = set_conditions(store, study, [TWO[0].model_copy(update={"stimuli": ("a",)}), TWO[1]])
    blocks = [Block("cues"), Block("rating", instructions="For people only", conditions=("person",))]
    study = set_state(store, set_blocks(store, study, blocks), "open")
    with pytest.raises(Refusal, match="only for “person”"):
        set_conditions(store, study, TWO[:1])
    with pytest.raises(Refusal, match="“c”, which the sample does not have"):
        set_conditions(store, study, [Condition(name="robot", stimuli=("c",)), TWO[1]])
    with pytest.raises(Refusal, match="same sets for all"):
        set_blocks(store, study, [Block("ranking")])
    by_arm = {run.participant.condition: run for run in (join(store, study), join(store, study))}
    assert Counter(trial.kind for trial in by_arm["robot"].plan.trials) == {"cues": 3}
    assert Counter(trial.kind for trial in by_arm["person"].plan.trials) == {"cues": 6, "rating": 6}
    told = {arm: json.dumps(visit_view(runs.Visit(study, "real", None, run))["run"]) for arm, run in by_arm.items()}
    assert "<strong>robots" in told["robot"] and "For people" not in told["robot"] and "These are" not in told["person"]
    protocol = html.unescape(protocol_html(store, study, Scope(), []))
    assert "Its stimuli are 0.png, 2.png, 4.png." in protocol and "Block 2: Rate faces (person)" in protocol
    assert "Block 2: Rate faces (robot)" not in protocol
    with pytest.raises(Refusal, match="real participant"):
        set_conditions(store, study, [])


def scale_study(store, people, kind="real"):
    """Humanness rises with an image's number. Eeriness peaks in between, and is a point higher for robots."""
    blocks = [Block("questionnaire", {"items": SCALES, "each_image": True})]
    study = set_conditions(store, make_study(store, per_cell=3, blocks=blocks, state="draft"), TWO)
    place = {one.stimulus.id: number / 26 for number, one in enumerate(sample_of(store, study))}
    lock_plan(store, study, AnalysisPlan(participants=people, outcome="eerie reversed", likeness="human"))

    def respond(trial):
        x, person = place[trial.stimuli[0]], list_participants(store, study)[-1]
        # Conditions and trials come in a new order at every run, so each answer has a seed of its own.
        rng, is_robot = Random(f"{person.condition} {person.slot} {x}"), person.condition == "robot"
        true = {"human": 1.5 + 5 * x, "eerie": 5 - 6 * abs(x - 0.5) + is_robot}
        noisy = {f"{name}_{n}": round(rng.gauss(true[name], 0.5)) for name in true for n in (1, 2)}
        return {"answers": {name: min(max(value, 1), 7) for name, value in noisy.items()}}

    for _ in range(people):
        play(store, study, respond, kind)
    return get_study(store, study.id)


def test_a_scale_is_contrasted_tested_for_a_valley_exported_and_used_as_an_axis(store, run, tmp_path):
    study = scale_study(store, 10)
    report = study_report(store, study, SCORING)
    tables = {table.name: table.frame for table in report.tables}
    contrasts = tables["condition-contrasts"].set_index("measure")
    assert contrasts.difference_low["eerie"] < 1 < contrasts.difference_high["eerie"] and contrasts.p["eerie"] < 0.001
    assert contrasts.p["human"] > 0.05
    findings = [block.text for section in report.sections for block in section.blocks if isinstance(block, Finding)]
    assert any(text.startswith("Mean eerie was higher in “robot” than in “person”") for text in findings)
    assert any("show a valley: eerie reversed falls as human goes" in text for text in findings)

    exported = {
        name: pd.read_csv(io.BytesIO(data)) for name, data in export_files(store, study, "csv", SCORING).items()
    }
    for name in ("participants", "answers_questionnaire", "scores"):
        assert set(exported[f"{name}.csv"].condition) == {"robot", "person"}
    assert exported["dictionary.csv"].description.notna().all()
    answers = exported["answers_questionnaire.csv"].query("image == 'face04.png' and item.str.startswith('eerie')")
    of_image = tables["scales-by-image"].set_index(["scale", "image"]).loc["eerie", "face04.png"]
    assert of_image.alpha == pytest.approx(
        cronbach_alpha(answers.pivot(index="participant", columns="item", values="score")).alpha
    )
    cases = {name: set(tables[f"scales{name}"].n) for name in ("", "-by-image", "-by-cell", "-by-condition")}
    assert cases == {"": {10}, "-by-image": {10}, "-by-cell": {10}, "-by-condition": {5}}

    for name, content in export_files(store, study, "bundle", SCORING).items():
        (tmp_path / name).write_bytes(content)
    again = run("stats", "conditions", tmp_path / "conditions.csv", "--primary", "eerie")["condition-contrasts"]
    assert [row["difference_low"] for row in again] == pytest.approx(list(contrasts.difference_low), abs=1e-4)

    means = mean_ratings(store, study, {"affinity": "eerie reversed"})
    face = sample_of(store, study)[4].stimulus
    assert means[face.id]["affinity"] == pytest.approx(6 - (1 + (of_image["mean"] - 1) * 4 / 6))
    axes = ("--ratings-from", "faces", "--axes", "human", "eerie reversed", "--allow-short")
    cells = {one["image"]: one["cell"] for one in run("study", "create", "next", *axes, "--per-cell", 9)["stimuli"]}
    assert (cells["face00.png"], cells["face26.png"]) == ("low/high", "high/high") and cells["face13.png"].startswith(
        "mid"
    )
    assert "does not ask “cute”" in run(
        "study", "create", "other", "--ratings-from", "faces", "--axes", "human", "cute"
    )


def test_power_takes_its_spreads_from_the_pilot_unless_they_are_given(store, monkeypatch):
    monkeypatch.setattr("uvestudy.stats.power._ROUNDS", ())
    monkeypatch.setattr("uvestudy.stats.power._FIRST_STUDIES", 3)
    study = scale_study(store, 6, "pilot")
    said = "\n".join(participants_for(store, study, PowerQuestion(difference=0.5, participant_sd=0.7)).lines)
    assert "in eerie between two conditions" in said and "SD between participants: 0.70 (as you gave it)" in said
    # Two items with an SD of 0.5, and the rounding's 0.29, are averaged.
    assert float(re.search(r"single answer: (\S+) \(from a pilot of 6", said)[1]) == pytest.approx(0.41, abs=0.07)
    for between, lack in {"levels": "a set with levels", "models": "asks for no cues"}.items():
        with pytest.raises(Refusal, match=lack):
            participants_for(store, study, PowerQuestion(between=between, difference=0.1))


def test_power_is_found_for_levels_from_a_pilot_and_for_models(store, run, monkeypatch):
    monkeypatch.setattr("uvestudy.stats.power._ROUNDS", (20,))
    monkeypatch.setattr("uvestudy.stats.power._FIRST_STUDIES", 5)
    graded = (NewStimulus(f"{n}.png", picture(n), levels={"eyes": n % 5}, category=str(n // 5)) for n in range(15))
    level = {image.id: image.levels["eyes"] / 4 for image in add_stimuli(store, graded)}
    blocks = [Block("rating", {"dimensions": ["affinity"]}), Block("cues", {"images_each": 5})]
    study = create_study(store, "eyes", Sampling("none"), blocks=blocks)
    for number, slope in enumerate([-1, 1] * 6):

        def respond(trial, number=number, slope=slope):
            rng = Random(f"{number} {trial.stimuli[0]}")
            rating = round(rng.gauss(3 + slope * (level[trial.stimuli[0]] - 0.5), 0.4))
            return {"cues": ["a"]} if trial.kind == "cues" else {"ratings": {"affinity": min(max(rating, 1), 5)}}

        play(store, study, respond, "pilot")
    found = run("study", "power", "eyes", "--between", "levels", "--difference", 0.5)
    sds = [float(sd) for sd in re.findall(r": (\S+) \(from a pilot of 12", "\n".join(found["lines"]))]
    assert sds == pytest.approx([0.49, 1], abs=0.2) and 20 < found["participants"] < 80
    assert "1.0 cues an image" in run("study", "power", "eyes", "--between", "models", "--difference", 0.1)["lines"][-1]


@pytest.mark.parametrize("language", list(LANGUAGES)[1:])
def test_a_shipped_language_has_every_text_with_its_placeholders_and_every_phrase_of_the_scales(language):
    assert set(translation(language)["words"]) == set(default_words()) - {"language"}
    assert checked_words(default_words(language)) == default_words(language)
    for english, translated in zip(shipped_scales().values(), shipped_scales(language).values(), strict=True):
        phrases = translation(language)["phrases"]
        for old, new in zip(parse_items(english["items"]), parse_items(translated["items"]), strict=True):
            expected = {"question": old["question"] and phrases[old["question"]]}
            assert new == old | expected | (
                {"labels": [phrases[one] for one in old["labels"]]} if "labels" in old else {}
            )


def test_a_new_language_replaces_stock_wording_and_scales_and_keeps_what_she_wrote(store, run):
    own = Block("questionnaire", {"items": "mine | Friendly | text"})
    study = make_study(store, blocks=[*default_blocks(), own], state="draft")
    run("study", "scales", "faces", "--add", "Godspeed: likeability")
    set_words(store, study, {"debrief": "Our own"})
    run("study", "words", "faces", "language=fr")
    run("study", "words", "faces", "language=de", "start=Los")
    study = get_study(store, "faces")
    assert study.words == {**default_words("de"), "debrief": "Our own", "start": "Los"}
    items = [block.options["items"] for block in study.blocks[1:]]
    assert (
        "Wie alt sind Sie?" in items[0] and items[1] == own.options["items"] and "Unfreundlich; Freundlich" in items[2]
    )
    cautions = " ".join(cautions_before_opening(store, study))
    assert "model-translated" in cautions and "stock text" in cautions
    take_part(store, set_state(store, study, "open"))
    assert "its language cannot change" in run("study", "words", "faces", "language=en")


def test_the_published_scales_are_whole_and_her_own_can_be_saved_for_another_study(store, run):
    sizes = {title: len(parse_items(scale["items"])) for title, scale in ready_scales(store, "en").items()}
    assert sizes["Godspeed: all four about the robot"] + sizes["Godspeed: perceived safety"] == 24
    assert sizes["Ho and MacDorman: all three"] == 18
    make_study(store, blocks=[Block("questionnaire", {"items": SCALES})])
    make_study(store, "second", state="draft")
    assert "Saved: Mine" in run("study", "scales", "faces", "--save", 1, "Mine")
    run("study", "scales", "second", "--add", "Mine")
    assert "Saved: Mine" not in run("study", "scales", "faces", "--remove", "Mine")
    assert get_study(store, "second").blocks[-1].options["items"] == SCALES
