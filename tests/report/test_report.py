import io
import json
import re
import shlex
import zipfile

import pandas as pd
import pytest

from benchmarks.simulated_study import Simulation, Size
from tests.factory import make_study, take_part
from uvestudy.codebook.entries import Code
from uvestudy.coding.automatic import code_automatically
from uvestudy.coding.stages import unblind
from uvestudy.files.copies import perceptual_hash
from uvestudy.report.analyses import Scoring
from uvestudy.report.document import Caution, Column, Figure, Report, Section, Table
from uvestudy.report.exports import export_files
from uvestudy.report.folder import report_files, write_files
from uvestudy.report.formats import number
from uvestudy.report.latex import as_latex
from uvestudy.report.plain import as_text
from uvestudy.report.study_report import study_report
from uvestudy.stats.bootstrap import Resampling
from uvestudy.store import models
from uvestudy.study.participants import set_excluded
from uvestudy.study.stimuli import open_image
from uvestudy.study.studies import sample_of

SCORING = Scoring(resampling=Resampling(200, seed=5))


@pytest.fixture(scope="module")
def report(finished):
    return study_report(*finished, SCORING)


def words(report):
    return " ".join(as_text(report.sections).split())


def cautions(report):
    return " ".join(block.text for section in report.sections for block in section.blocks if isinstance(block, Caution))


def test_the_methods_give_the_studys_own_counts_and_seeds(report):
    for fact in ["(seed 1), giving 9", "Of 4 participants", "3 coders", "200 resamples of the images (seed 5)"]:
        assert fact in words(report)


def test_the_bundles_commands_reproduce_every_table_of_statistics(finished, report, uvestudy, tmp_path, monkeypatch):
    files = export_files(*finished, "bundle", SCORING)
    write_files(files, tmp_path)
    monkeypatch.chdir(tmp_path)
    found = []
    for command in re.findall(r"^uvestudy (.*)", files["README.md"].decode(), re.MULTILINE):
        status, out, errors = uvestudy(*shlex.split(command), "--json", "--tables")
        assert status == 0, errors
        found += [(name, pd.DataFrame(rows)) for name, rows in json.loads(out).items()]
    found.append(("ratings-icc", pd.concat(frame for name, frame in found if name == "ratings-icc")))
    found.append(("ratings-match", [frame for name, frame in found if name == "predictions"][-1]))

    def reproduced(table):
        numbers = table.frame.select_dtypes("number").astype(float)
        wanted = pytest.approx(numbers.to_numpy(), nan_ok=True, abs=1e-9)
        alike = [frame for name, frame in found if name == table.name.removeprefix("collected-")]
        return any(frame.reindex(columns=numbers.columns).to_numpy(float) == wanted for frame in alike)

    assert len(report.tables) > 25
    assert [table.name for table in report.tables if not reproduced(table)] == ["participants", "models"]


def test_the_bundle_names_nobody_and_holds_no_typed_text(finished):
    everything = b"".join(export_files(*finished, "bundle", SCORING).values()).decode()
    assert "S0004" in everything
    assert not re.search(r"P000\d|Scripted coder|[Cc]ue \d", everything)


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
    assert files["methods.txt"].startswith(b"Stimuli.")
    f1 = pd.read_csv(io.BytesIO(files["tables/cues-deviation.csv"])).f1[0]
    assert f'<span class="value">{number(f1, "unit")}</span>' in page


class FixedCoder:
    name = "a fixed coder"

    def code(self, texts, codebook):
        return (frozenset([Code(min(codebook.deviations), "negative")]) for _ in texts)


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
