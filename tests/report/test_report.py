import io
import json
import re
import shlex
import zipfile
from functools import partial

import docx
import pandas as pd
import pytest

from benchmarks.simulated_study import Simulation, Size
from tests.coding.bench import Bench
from tests.factory import add_faces, make_study, take_part
from tests.instruments.simulation import add_sets
from tests.report.reading import FixedCoder, cautions, methods, words
from uvestudy.coding.automatic import code_automatically
from uvestudy.coding.stages import freeze, unblind
from uvestudy.files.copies import perceptual_hash
from uvestudy.library import open_image
from uvestudy.report.analyses import Scoring
from uvestudy.report.document import Caution, Column, Figure, Paragraph, Report, Section, Table
from uvestudy.report.exports import export_files
from uvestudy.report.folder import report_files, write_files
from uvestudy.report.formats import number
from uvestudy.report.latex import as_latex
from uvestudy.report.plain import as_text
from uvestudy.report.study_data import StudyData
from uvestudy.report.study_report import study_files, study_report
from uvestudy.stats.bootstrap import Resampling
from uvestudy.stats.cues import score_cues
from uvestudy.store import models
from uvestudy.study.blocks import Block
from uvestudy.study.creation import create_study
from uvestudy.study.participants import set_excluded
from uvestudy.study.sampling import Sampling
from uvestudy.study.scripted import play
from uvestudy.study.studies import sample_of

SCORING = Scoring(resampling=Resampling(200, seed=5))


@pytest.fixture(scope="module")
def report(finished):
    return study_report(*finished, SCORING)


def test_the_methods_give_the_studys_own_counts_and_seeds(report):
    for fact in ["(seed 1), giving 9", "Of 4 participants", "3 coders", "200 resamples of the images (seed 5)"]:
        assert fact in words(report)


def test_the_report_opens_with_five_sentences_and_one_figure_and_folds_the_rest(report):
    opening, *rest = report.sections
    sentences = [block.text for block in opening.blocks if isinstance(block, Paragraph)]
    assert len(sentences) == 5
    assert not any(re.search(r"\. [A-Z]", sentence) for sentence in sentences)
    assert "a guess that never sees the image" in sentences[1]
    assert [block.name for block in opening.blocks if isinstance(block, Figure | Table)] == ["cues-lead"]
    assert not opening.folded
    assert all(section.folded for section in rest)
    assert all(figure.alt for figure in report.figures)
    assert {"stimulus-grid", "cues-examples"} <= {figure.name for figure in report.figures}


def test_the_methods_give_the_agreement_that_the_table_gives_and_its_one_count_of_texts(report):
    level = next(table for table in report.tables if table.name == "agreement").frame.iloc[1]
    assert f"α = {number(level.krippendorff_alpha, 'unit')}, 95% CI" in methods(report)
    assert f"κ = {number(level.fleiss_kappa, 'unit')} at the deviation level" in methods(report)
    assert f"came to {level.n:,} different texts" in methods(report)
    assert f"(n = {level.n:,})" in methods(report)
    assert "stayed hidden until the coding was done" in methods(report)


@pytest.mark.slow
def test_the_bundles_commands_reproduce_every_number_that_needs_no_image_or_typed_text(
    finished, report, uvestudy, tmp_path, monkeypatch
):
    files = export_files(*finished, "bundle", SCORING)
    write_files(files, tmp_path)
    monkeypatch.chdir(tmp_path)
    by_file = {}
    for command in re.findall(r"^uvestudy (.*)", files["README.md"].decode(), re.MULTILINE):
        status, out, errors = uvestudy(*shlex.split(command), "--json", "--tables")
        assert status == 0, errors
        by_file[command.split()[2]] = {name: pd.DataFrame(rows) for name, rows in json.loads(out).items()}
    found = [table for tables in by_file.values() for table in tables.items()]
    found.append(("ratings-icc", pd.concat(frame for name, frame in found if name == "ratings-icc")))
    found.append(("ratings-match", by_file["rating-pairs.csv"]["predictions"]))

    def reproduced(table):
        numbers = table.frame.select_dtypes("number").astype(float)
        wanted = pytest.approx(numbers.to_numpy(), nan_ok=True, abs=1e-6 if "mixed" in table.name else 1e-9)
        alike = [frame for name, frame in found if name == table.name.removeprefix("collected-")]
        return numbers.empty or any(f.reindex(columns=numbers.columns).to_numpy(float) == wanted for f in alike)

    others = {table.name: table.frame for table in report.tables if not reproduced(table)}
    assert len(report.tables) > 30
    assert list(others) == ["participants", "models", "said-quotations", "form", "flagged-cues", "flagged-valley"]

    people, texts = (by_file[file]["counts"].set_index("column")["sum"] for file in ("participants.csv", "texts.csv"))
    flow = [people.consented, people.consented - people.finished, people.analysed]
    assert list(others["participants"].participants) == flow
    assert list(others["models"].texts) == list(by_file["models.csv"]["counts"].query("column == 'described'")["sum"])
    assert f"The {texts.pieces:,.0f} pieces came to {texts.texts:,.0f} different" in methods(report)
    assert f"{texts.pairs:,.0f} pairs of a text and an image, {texts.accepted:,.0f} were accepted" in methods(report)

    tests = by_file["cues-unflagged.csv"]["cues-comparisons"].query("family == 'image-blind'")
    unflagged = others["flagged-cues"].query("who == 'Without the flagged'")
    assert list(unflagged.participants) == [people.analysed - people.flagged] * 2 == [3, 3]
    assert list(unflagged["image-blind_low"]) == pytest.approx(list(tests.deviation_difference_low))
    valley = by_file["collected-means-unflagged.csv"].get("valley-test", pd.DataFrame({"p": []}))
    assert others["flagged-valley"].p.iloc[1] == pytest.approx(valley.p.max(), nan_ok=True)


def test_the_bundle_names_nobody_and_holds_no_typed_text(finished):
    everything = b"".join(export_files(*finished, "bundle", SCORING).values()).decode()
    assert "S0004" in everything
    assert not re.search(r"P000\d|Scripted coder|[Cc]ue \d", everything)


@pytest.mark.slow
def test_the_command_writes_one_self_contained_page_with_its_tables_and_figures(finished, uvestudy, tmp_path):
    status, _, _ = uvestudy("--home", finished[0].home, "report", "simulated", "--out", tmp_path / "all.zip")
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    page = files["report.html"].decode()
    assert status == 0
    assert set(re.findall(r'(?:src|href)="(.{0,5})', page)) == {"data:", "#sect"}
    assert "<script" not in page
    assert page.count('class="card"') == 9
    assert page.count("<table") == sum(name.endswith(".tex") for name in files)
    assert files["figures/cues-f1.pdf"].startswith(b"%PDF")
    assert b"<image" not in files["figures/valley-conflict.svg"]
    assert files["figures/stimulus-grid.svg"].count(b"data:image/jpeg") == 1
    assert b"/Subtype /Image" in files["figures/stimulus-grid.pdf"]
    assert files["methods.txt"].startswith(b"Stimuli.")
    f1 = pd.read_csv(io.BytesIO(files["tables/cues-deviation.csv"])).f1[0]
    assert f'<span class="value">{number(f1, "unit")}</span>' in page
    word = docx.Document(io.BytesIO(files["report.docx"]))
    text = "\n".join(paragraph.text for paragraph in word.paragraphs)
    assert len(word.tables) == page.count("<table")
    assert all(paragraph in text for paragraph in files["methods.txt"].decode().strip().split("\n\n"))
    assert any(cell.text.startswith(f"{number(f1, 'unit')} [") for cell in word.tables[6].rows[1].cells)


def test_scores_by_source_wait_for_the_consensus_and_automatic_ones_are_always_labelled(store):
    simulation = Simulation(store, Size(per_cell=1, participants=2, models=1))
    simulation.collect()
    simulation.code()
    code_automatically(store, simulation.study, FixedCoder())
    blind = study_report(store, simulation.study, SCORING)
    scored = [block for block in [*blind.tables, *blind.figures] if "cues" in block.name]
    assert "hidden until the coding is reconciled" in words(blind)
    assert "agreement" in [table.name for table in blind.tables]
    assert scored
    assert all(block.name.startswith("model-coded") and "model-coded" in block.caption.lower() for block in scored)
    assert not {"consensus.csv", "guesses.csv"} & set(export_files(store, simulation.study, "csv", SCORING))
    assert cautions(blind).count("They are a first look") == 1
    findings = [block.text for block in blind.sections[0].blocks if isinstance(block, Paragraph)]
    assert all(text.startswith("Model-coded") for text in findings if "F1" in text or "That model" in text)
    assert "cues.csv" not in export_files(store, simulation.study, "bundle", SCORING)

    unblind(store, simulation.study, "Scripted researcher")
    early = study_report(store, simulation.study, SCORING)
    assert "unblinded the results" in cautions(early)
    assert "have no consensus yet" in cautions(early)
    assert {"cues-polarity", "model-coded-agreement"} <= {table.name for table in early.tables}


def test_a_near_copy_in_a_models_training_data_is_a_caution_and_exclusions_are_counted(store):
    study = make_study(store)
    assert "No participant counts yet" in words(study_report(store, study, SCORING))
    seen = sample_of(store, study)[0].stimulus
    with store.write() as db:
        models.ensure(db, study.id, "tuned", "engine", "", [perceptual_hash(open_image(store, seen).resize((50, 50)))])
    take_part(store, study, kind="pilot")
    set_excluded(store, [take_part(store, study), take_part(store, study)][:1], True, "too fast")
    report = study_report(store, study, SCORING)
    assert f"were in the training data of tuned: {seen.name}." in cautions(report)
    assert dict(report.tables[0].frame.to_numpy()) == {
        "Consented": 2,
        "Did not finish": 0,
        "Finished, and excluded: too fast": 1,
        "Analysed": 1,
    }


def test_images_that_a_model_was_fitted_to_are_left_out_of_its_scores(store):
    bench = Bench(store)
    bench.person("waxy skin")
    seen = bench.images[0]
    with store.write() as db:
        model = models.ensure(db, bench.study.id, "tuned", "engine", "", [seen.phash])
        for image in bench.images:
            models.add_text(db, model.id, image.id, "Waxy skin." if image == seen else "Big eyes.", {"affinity": 3})
    bench.open().code_all()
    freeze(store, bench.study)
    data = StudyData(store, bench.study)
    assert score_cues(data.consensus)["tuned"]["attribute"]["f1"] == 0
    assert len(data.predictions) == 8 and seen.name not in set(data.predictions.image)


def test_predictions_are_scored_on_all_rated_images_and_a_model_asked_about_the_sample_alone_is_set_apart(store):
    images = add_faces(store, per_cell=3)
    study = create_study(store, "faces", Sampling(per_cell=1), seed=1)
    with store.write() as db:
        for name, asked in {"everywhere": images, "sample": [s.stimulus for s in sample_of(store, study)]}.items():
            model = models.ensure(db, study.id, name, "engine", "", [])
            models.set_setup(db, model.id, models.Setup("free-form", "Say why.", "free", "v7"))
            for image in asked:
                models.add_text(db, model.id, image.id, "odd eyes", {"affinity": image.ratings["affinity"] + 0.1})
    report = study_report(store, study, SCORING)
    scored = {table.name: table.frame for table in report.tables}
    assert scored["predictions"][["model", "n"]].to_numpy().tolist() == [["everywhere", 27]]
    assert scored["sample-predictions"][["model", "n"]].to_numpy().tolist() == [["sample", 9]]
    assert "The predictions of sample are scored on the study's sample alone" in cautions(report)
    assert "with the free-form prompt, free greedy decoding and version v7" in methods(report)
    texts = pd.read_csv(io.BytesIO(export_files(store, study, "csv", SCORING)["model_texts.csv"]))
    assert (len(texts), texts.in_sample.sum()) == (36, 18)
    assert texts[["prompt", "decoding", "version"]].drop_duplicates().to_numpy().tolist() == [
        ["Say why.", "free", "v7"]
    ]
    assert texts.date.notna().all()


def test_the_reasons_for_a_ranking_stand_beside_the_image_ranked_strangest(store):
    levels = {image.id: image.levels["level"] for image in add_sets(store, sets=1)}
    study = make_study(store, blocks=[Block("ranking", {"collection": "ranking"})])

    def ranking(reason, trial):
        return {"order": sorted(range(4), key=lambda at: levels[trial.stimuli[at]]), "moves": 2, "reason": reason}

    for reason in ("dead eyes", "waxy skin", "dead eyes"):
        play(store, study, partial(ranking, reason), "real")
    (reasons,) = (table.frame for table in study_report(store, study, SCORING).tables if "reasons" in table.name)
    assert reasons[["strangest", "reason", "times"]].to_numpy().tolist() == [
        ["L4_1.png", "dead eyes", 2],
        ["L4_1.png", "waxy skin", 1],
    ]


def test_control_characters_and_direction_overrides_reach_no_format():
    name = "mo\x00d\x1b\u202eel\u2066\x85"
    table = Table("t", name, pd.DataFrame({"model": [name]}), [Column("model", name, "text")], name)
    figure = Figure("f", name, lambda canvas: canvas.suptitle(name[:2] + name[3:]), alt=name)
    report = Report(name, name, [Section(name, [Caution(name), table, figure]), Section("Methods", [Paragraph(name)])])
    files = study_files(report)
    with zipfile.ZipFile(io.BytesIO(files["report.docx"])) as word:
        parts = [word.read("word/document.xml"), word.read("docProps/core.xml"), as_text(report.sections).encode()]
    for content in [*parts, *(files[f] for f in ("report.html", "tables/t.tex", "figures/f.svg", "methods.txt"))]:
        assert b"model" in content
        assert not set(content.decode()) & (set(name) - set("model"))


def test_a_name_stays_text_in_every_format():
    name = r"=<b>50% & $x_{$ \input"
    table = Table("t", name, pd.DataFrame({"model": [name]}), [Column("model", name, "text")], name)
    figure = Figure("f", name, lambda canvas: canvas.suptitle(name))
    files = report_files(Report(name, name, [Section(name, [Caution(name), table, figure])]))
    assert b"<b>50" not in files["report.html"]
    assert f"'{name}".encode() in files["tables/t.csv"]
    assert r"=$<$b$>$50\% \& \$x\_\{\$ $\backslash$input \\" in as_latex(table)


@pytest.mark.parametrize(
    ("value", "style", "shown"),
    [
        (0.7905, "unit", ".790"),
        (-0.25, "unit", "−.250"),
        (-0.0001, "unit", ".000"),
        (-10.5, "unit", "−10.500"),
        (0.0004, "p", "< .001"),
        (0.0044, "coefficient", "0.00440"),
        (1234, "count", "1,234"),
        (0.726, "percent", "72.6%"),
    ],
)
def test_numbers_are_printed_as_a_journal_prints_them(value, style, shown):
    assert number(value, style) == shown
