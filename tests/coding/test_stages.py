import json

import pytest

from tests.coding.bench import LARGE, RUBBERY, SMILING, WAXY, Bench, decision
from uvestudy.cli import main
from uvestudy.codebook import edits
from uvestudy.codebook.edits import Wording
from uvestudy.coding import results, stages, versions
from uvestudy.coding.calibration import start_round
from uvestudy.coding.summary import coding_summary
from uvestudy.coding.work import Codes, Guess, PracticeAnswer, ProposedEntry, save_work
from uvestudy.errors import Refusal
from uvestudy.staff import invite
from uvestudy.stats.cues import score_cues
from uvestudy.store import coding as rows
from uvestudy.store import models
from uvestudy.study import participants


def summary(bench):
    return coding_summary(bench.store, bench.study)


def freeze(bench, **options):
    return stages.freeze(bench.store, bench.study, "Scripted researcher", **options)


def change(bench, edit, *arguments, **options):
    return versions.change_codebook(bench.store, bench.study, lambda book: edit(book, *arguments), **options)


def open_texts(bench, coder=0):
    return sorted(item["text"] for item in bench.desk(coder)["texts"] if not item["work"])


def test_equal_texts_are_coded_once_whoever_wrote_them(opened):
    assert open_texts(opened) == ["big eyes", "no idea", "warm smile", "waxy skin"]
    assert (summary(opened).pieces, summary(opened).texts, summary(opened).cases) == (45, 4, 36)


def test_a_study_goes_from_first_codes_to_consensus_on_both_databases(any_store):
    bench = Bench(any_store)
    bench.person("Waxy skin.", "big eyes", "no idea")
    bench.model("The waxy skin. Warm smile!")
    bench.open().code(0)
    bench.code(1, {"big eyes": [("eyes.size.large", "negative")]})
    assert freeze(bench) == 4
    first, *others = bench.open_cases()
    assert {case["text"] for case in others} == {"big eyes"}
    bench.settle([("eyes.size.large", "positive")], [first], coder=1)
    bench.settle([LARGE])

    assert summary(bench).stage == "done"
    cues = results.consensus_cues(any_store, bench.study)
    assert cues[cues.text == "big eyes"].polarity.value_counts().to_dict() == {"neutral": 8, "positive": 1}
    assert set(cues[cues.source == "Model-X"].deviation) == {"waxy", "smiling"}
    assert [level["f1"] for level in score_cues(cues)["Model-X"].values()] == [0.5] * 3
    codes = results.first_codes(any_store, bench.study)
    assert list(codes[codes.text == "big eyes"].polarity) == ["neutral", "negative"]
    settled = results.settlements(any_store, bench.study).value_counts(["how", "settled_by", "reason"]).to_dict()
    assert settled == {
        ("unanimous", "", ""): 27,
        ("settled", "Scripted coder 1", "Discussed"): 8,
        ("settled", "Scripted coder 2", "Discussed"): 1,
    }


def test_results_by_source_are_hidden_until_reconciliation_is_done_or_unblinded(opened):
    opened.code(0)
    opened.code(1, {"big eyes": "Which way?"})
    freeze(opened)
    with pytest.raises(Refusal, match="hidden until"):
        results.consensus_cues(opened.store, opened.study)
    stages.unblind(opened.store, opened.study, "Scripted researcher")
    assert "big eyes" not in set(results.consensus_cues(opened.store, opened.study).text)
    assert summary(opened).flags == ["Scripted researcher unblinded the results before the coding was done."]


def test_a_text_that_all_found_unclear_is_not_accepted(opened):
    opened.code(0, {"big eyes": "Good or bad?"})
    opened.code(1, {"big eyes": "Good or bad?"})
    freeze(opened)
    assert [case["text"] for case in opened.open_cases()] == ["big eyes"] * 9


def test_an_accepted_text_can_be_settled_otherwise_for_one_image_and_that_undone(opened):
    opened.code_all()
    freeze(opened)
    case = opened.desk()["cases"][0]
    opened.settle([RUBBERY], [case])
    assert summary(opened).settled == 1
    opened.save(1, Codes(text=case["id"], image=case["image"], verdict="undone"))
    assert opened.desk()["cases"][0] == case


def test_anothers_settlement_is_replaced_only_by_a_coder_who_has_seen_it(opened):
    opened.code(0)
    opened.code(1, {"big eyes": "Which way?"})
    freeze(opened)
    case = opened.open_cases()[0]

    def settle(coder, codes, **more):
        return opened.save(coder, decision(case["id"], codes, image=case["image"], note="Mine", **more))

    def standing():
        return next(one for one in opened.desk()["cases"] if (one["id"], one["image"]) == (case["id"], case["image"]))

    assert not settle(0, [LARGE])
    assert "Scripted coder 1 has settled it otherwise" in "".join(settle(1, [WAXY]))
    assert not settle(1, [LARGE])
    seen = standing()
    assert not settle(0, [RUBBERY])
    assert settle(1, [WAXY], replaces=seen["revision"])
    assert opened.save(1, Codes(text=case["id"], image=case["image"], verdict="undone", replaces=seen["revision"]))
    assert (standing()["work"]["by"], standing()["work"]["codes"]) == ("Scripted coder 1", [RUBBERY])
    assert not settle(1, [WAXY], replaces=standing()["revision"])
    assert (standing()["work"]["by"], standing()["work"]["codes"]) == ("Scripted coder 2", [WAXY])


def test_a_coder_cannot_save_work_on_a_text_that_was_dealt_to_another(bench):
    bench.model(". ".join(f"cue {n}" for n in range(10)))
    bench.open(overlap=0.01)
    theirs = bench.desk(1)["texts"]
    for item in (decision(theirs[0]["id"], [WAXY]), Guess(text=theirs[0]["id"], guess="human")):
        assert "another coder's" in "".join(bench.save(0, item))
    assert bench.desk(1)["texts"] == theirs


def test_a_late_participant_leaves_the_frozen_cases_open_and_shows_nobody_anothers_new_codes(opened):
    opened.code(0)
    opened.code(1, {"big eyes": "Which way?"})
    freeze(opened)
    opened.person("dead eyes")
    opened.code(1, {"dead eyes": "A private note"})
    assert [case["text"] for case in opened.open_cases()] == ["big eyes"] * 9
    assert open_texts(opened) == ["dead eyes"] and "A private note" not in json.dumps(opened.desk(0))


def test_the_freeze_waits_for_everyone_unless_told_not_to(opened):
    opened.code(0)
    with pytest.raises(Refusal, match="Scripted coder 2: 0 of 4"):
        freeze(opened)
    freeze(opened, unfinished=True)
    assert set(results.settlements(opened.store, opened.study).how) == {"one coder"}


def test_nothing_changes_frozen_first_codes(opened):
    person = opened.person("dead eyes")
    opened.code_all()
    freeze(opened)
    frozen = results.first_codes(opened.store, opened.study)
    assert "frozen" in opened.save(0, decision(opened.token("waxy skin"), [RUBBERY]))[0]
    change(opened, edits.merge, WAXY[0], RUBBERY[0])
    change(opened, edits.split, LARGE[0], Wording("enormous"))
    participants.set_excluded(opened.store, [person], True, "Too fast")
    with pytest.raises(Refusal, match="Scripted coder 2"):
        opened.open(coders=opened.coders[:1])
    assert results.first_codes(opened.store, opened.study).equals(frozen)


def test_a_resent_item_is_stored_once_and_does_not_undo_later_work(opened):
    first = decision(opened.token("waxy skin"), [RUBBERY])
    opened.save(0, first, decision(first.text, [WAXY]), first)
    assert [item["work"]["codes"] for item in opened.desk()["texts"] if item["work"]] == [[WAXY]]
    opened.save(0, Codes(text=first.text, verdict="undone"))
    assert "waxy skin" in open_texts(opened)
    with opened.store.read() as db:
        assert [d.verdict for d in rows.all_decisions(db, opened.study.id)] == ["cues", "cues", "undone"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"codes": [["skin", "negative"]]}, "no such quadruple"),
        ({"codes": [[WAXY[0], "awful"]]}, "no such quadruple"),
        ({"codes": []}, "needs a quadruple"),
        ({"verdict": "unclear", "codes": [], "note": " "}, "give the reason"),
        ({"version": 7}, "no version 7"),
        ({"text": "gone"}, "left the pool"),
        ({"image": "any", "note": "Early"}, "only after"),
        ({"note": "x" * 1001}, "could not be read"),
    ],
)
def test_a_bad_item_is_refused_and_the_next_is_saved(opened, fault, words):
    bad = {"kind": "codes", "text": opened.token("waxy skin"), "verdict": "cues", "codes": [WAXY]} | fault
    (refused,) = opened.save(0, bad, decision(opened.token("big eyes"), [LARGE]))
    assert words in refused
    assert open_texts(opened) == ["no idea", "warm smile", "waxy skin"]


def test_only_the_chosen_coders_can_code(opened):
    outsider, _ = invite(opened.store, "Scripted outsider", "coder")
    with pytest.raises(Refusal, match="not one of this study's coders"):
        save_work(opened.store, opened.study, outsider, [decision(opened.token("waxy skin"), [WAXY])])


def test_a_stated_overlap_is_coded_by_all_and_the_rest_by_one(store):
    bench = Bench(store, coders=3)
    bench.model(lambda image: ". ".join(f"cue {image.id}x{n}" for n in range(50)))
    bench.open(overlap=0.2)
    shares = [set(open_texts(bench, coder)) for coder in range(3)]
    shared = set.intersection(*shares)
    assert len(set.union(*shares)) == 450 == len(shared) + sum(len(share - shared) for share in shares)
    assert 70 < len(shared) < 110 and all(95 < len(share - shared) < 145 for share in shares)
    bench.code_all()
    freeze(bench)
    assert (summary(bench).stage, summary(bench).shared_texts) == ("done", len(shared))


def test_a_split_reopens_only_its_texts_before_the_freeze_and_only_its_cases_after(opened):
    opened.code_all()
    assert change(opened, edits.split, WAXY[0], Wording("soapy")).reopened == 1
    assert open_texts(opened, 0) == open_texts(opened, 1) == ["waxy skin"]
    opened.code_all()
    freeze(opened)
    change(opened, edits.split, SMILING[0], Wording("beaming"))
    assert {case["text"] for case in opened.open_cases()} == {"warm smile"}
    assert opened.open_cases()[0]["first"][0]["before"] == [("mouth", "expression", "smiling", "positive")]
    assert summary(opened).blind


def test_a_merge_settles_the_difference_that_it_removes(opened):
    opened.code(0)
    opened.code(1, {"waxy skin": [RUBBERY]})
    freeze(opened)
    assert change(opened, edits.merge, WAXY[0], RUBBERY[0]).reopened == 0
    assert "waxy" not in set(results.consensus_cues(opened.store, opened.study).deviation)


def test_work_done_offline_under_an_older_codebook_carries_over(opened):
    change(opened, edits.merge, WAXY[0], RUBBERY[0])
    assert not opened.save(0, decision(opened.token("waxy skin"), [WAXY], version=1))
    assert [item["work"]["codes"] for item in opened.desk()["texts"] if item["work"]] == [[RUBBERY]]


def test_an_entry_in_use_is_dropped_only_on_request(opened):
    opened.code(0)
    with pytest.raises(Refusal, match="skin › material › waxy"):
        change(opened, edits.remove, "skin")
    assert change(opened, edits.remove, "skin", reopen=True).reopened == 1


def test_a_proposal_joins_the_codebook_once_it_is_accepted(opened):
    entry = {"entity": "Eyes", "attribute": "likeness", "deviation": "owlish", "definition": "Like an owl's."}
    proposal = ProposedEntry(text=opened.token("big eyes"), **entry)
    opened.save(0, proposal, proposal)
    (stored,) = versions.list_proposals(opened.store, opened.study)
    assert (stored.coder, stored.text) == ("Scripted coder 1", "big eyes")
    assert "owlish" not in json.dumps(opened.desk(1))
    versions.accept_proposal(opened.store, opened.study, stored.id)
    assert not opened.save(1, decision(proposal.text, [("eyes.likeness.owlish", "neutral")]))


def test_practice_counts_first_tries_and_stays_out_of_the_first_codes(opened):
    first, second, *_ = opened.desk()["exercises"]
    tries = [(first, first["codes"]), (second, []), (second, second["codes"])]
    opened.save(0, *(PracticeAnswer(text=exercise["text"], codes=codes) for exercise, codes in tries))
    progress = summary(opened).progress[0]
    assert (progress.practice_tried, progress.practice_right, progress.coded) == (2, 1, 0)


def test_an_exclusion_takes_a_text_out_and_a_withdrawal_erases_it(opened):
    person = opened.person("my secret words", "big eyes")
    opened.code(0, {"my secret words": "Quotes my secret words"})
    participants.set_excluded(opened.store, [person], True, "Too fast")
    assert "my secret words" not in open_texts(opened, 1)
    participants.erase(opened.store, [person])
    assert not any(b"my secret words" in file.read_bytes() for file in opened.store.home.glob("uvestudy.db*"))
    assert summary(opened).progress[0].coded == 4


def test_a_model_that_said_nothing_scores_zero(opened):
    opened.model("Affinity: 3.0", name="Mute-1")
    opened.code_all()
    freeze(opened)
    scores = score_cues(results.consensus_cues(opened.store, opened.study))
    assert [level["f1"] for level in scores["Mute-1"].values()] == [0, 0, 0]


def test_the_commands_run_a_coding_and_edit_its_codebook(bench, tmp_path, capsys):
    def run(*words):
        code = main([*map(str, words), "--home", str(bench.store.home), "--json"])
        out, err = capsys.readouterr()
        return err if code else json.loads(out)

    bench.person("waxy skin")
    assert "above 0%" in run("coding", "open", "faces", "--overlap", "0")
    assert run("coding", "open", "faces", "--coder", "scripted coder 1")["coders"] == ["Scripted coder 1"]
    assert run("coding", "open", "faces", "--overlap", "50")["coders"] == ["Scripted coder 1"]
    assert "not everyone has finished" in run("coding", "freeze", "faces")
    table = tmp_path / "book.csv"
    run("codebook", "export", "faces", table)
    table.write_bytes(table.read_bytes().replace(b",material,waxy,", b",material,waxen,"))
    assert run("codebook", "import", "faces", table)["changes"] == ["Renamed skin › material › waxy to waxen"]
    assert [version["version"] for version in run("codebook", "history", "faces")] == [1, 2]
    assert run("coding", "freeze", "faces", "--unfinished")["unsettled"] == 9
    assert run("coding", "unblind", "faces")["unblinded_by"] == "command line"


def test_unblinding_in_the_first_pass_scores_no_unfrozen_codes(opened):
    opened.code(0)
    stages.unblind(opened.store, opened.study)
    assert results.consensus_cues(opened.store, opened.study).empty


def test_a_failed_call_is_left_out_and_an_imported_gap_is_a_silence(opened):
    first, *others = opened.images
    with opened.store.write() as db:
        for name, origin in (("Flaky", "engine"), ("Gappy", "imported")):
            model = models.ensure(db, opened.study.id, name, origin, "", ())
            models.add_text(db, model.id, first.id, "Waxy skin.", {})
            models.add_text(db, model.id, others[0].id, "", {}, "Timed out.")
    opened.code_all()
    freeze(opened)
    scores = score_cues(results.consensus_cues(opened.store, opened.study))
    assert [scores[name]["deviation"]["precision"] for name in ("Flaky", "Gappy")] == [1, 1 / 8]


def test_undo_gives_an_overwritten_settlement_back_to_its_author(opened):
    opened.code(0)
    opened.code(1, {"big eyes": [WAXY]})
    freeze(opened)
    case = opened.open_cases()[0]
    opened.settle([WAXY], [case], coder=1)
    opened.save(0, decision(case["id"], [RUBBERY], image=case["image"], note="Mine", replaces=1))
    undo = {
        "kind": "codes",
        "key": "u",
        "text": case["id"],
        "image": case["image"],
        "verdict": "undone",
        "restore": True,
    }
    assert not opened.save(0, undo, undo)
    work = next(c["work"] for c in opened.desk()["cases"] if (c["id"], c["image"]) == (case["id"], case["image"]))
    assert (work["by"], work["codes"], work["note"]) == (opened.coders[1].name, [WAXY], "Discussed")


def test_equal_proposals_are_accepted_together_and_an_open_one_holds_up_the_freeze(opened):
    def propose(coder, deviation):
        entry = {"entity": "eyes", "attribute": "size", "deviation": deviation, "definition": "Very wide."}
        opened.save(coder, ProposedEntry(text=opened.token("big eyes"), **entry))

    store, study = opened.store, opened.study
    propose(0, "saucers")
    propose(1, "Saucers")
    opened.code_all()
    with pytest.raises(Refusal, match="2 proposals are open"):
        freeze(opened)
    versions.accept_proposal(store, study, versions.list_proposals(store, study)[0].id)
    propose(1, "saucers")
    assert not versions.accept_proposal(store, study, versions.list_proposals(store, study)[-1].id).changes
    assert {proposal.state for proposal in versions.list_proposals(store, study)} == {"accepted"}
    freeze(opened)


def test_a_round_closes_when_its_last_unfinished_coder_is_taken_off(store):
    bench = Bench(store, coders=3)
    bench.person("waxy skin", "big eyes")
    start_round(bench.open().store, bench.study)
    bench.calibrate(0)
    bench.calibrate(1)
    bench.open(coders=bench.coders[:2])
    assert bench.desk()["calibration"]["review"]
