import json
import logging
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from huggingface_hub import SpaceCard

from tests.factory import make_study, take_part
from tests.hosting.sites import back_up, damage, rows_at, rows_of, snapshots
from tests.hub_mock import TOKEN, Repo
from uvestudy.cli import main
from uvestudy.errors import Refusal
from uvestudy.hosting import doctor, space_files
from uvestudy.hosting.durability import change_state
from uvestudy.settings import Settings
from uvestudy.store.backups.keeper import Keeper
from uvestudy.store.backups.restore import restore_if_needed
from uvestudy.store.database import open_store
from uvestudy.web.logs import log_to_standard_error


@pytest.fixture
def run(capsys, settings):
    """Gives the exit code, and the JSON printed or else the refusal."""

    def run(*arguments):
        code = main(["--home", str(settings.home), "--json", *map(str, arguments)])
        printed = capsys.readouterr()
        return code, json.loads(printed.out) if printed.out else printed.err

    return run


def test_a_dry_run_shows_the_plan_and_asks_nothing_of_the_hub(run, hub, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-to-be-shown")
    code, plan = run("deploy", "lab/faces", "--dry-run", "--secret", "OPENAI_API_KEY", "--model", "lite")
    assert (code, hub.requests) == (0, [])
    assert plan["secrets"] == ["HF_TOKEN", "OPENAI_API_KEY", "UVESTUDY_RESEARCHER_KEY"]
    assert (plan["bucket"], plan["variables"]) == ("lab/faces-backup", {"UVESTUDY_MODEL": "lite"})
    assert "sk-not-to-be-shown" not in json.dumps(plan)


def test_a_provider_can_be_named_in_place_of_its_address_unless_it_is_local(run):
    arguments = "deploy", "lab/faces", "--dry-run", "--model", "openai:big", "--base-url"
    assert run(*arguments, "gemini")[1]["variables"]["UVESTUDY_BASE_URL"] == "gemini"
    assert "a Space cannot reach" in run(*arguments, "ollama")[1]


def test_deploy_makes_a_public_space_that_runs_and_a_private_bucket_and_uploads_no_data(run, hub, store, tmp_path):
    person = take_part(store, make_study(store))
    code, done = run("deploy", "lab/faces", "--share-token")
    space, bucket = hub.repos["lab/faces"], hub.buckets["lab/faces-backup"]
    assert (code, space.private, space.hardware, bucket.private, bucket.files) == (0, False, "zero-a10g", True, {})
    assert space.variables == {"UVESTUDY_BACKUP": "hf://buckets/lab/faces-backup"}
    assert space.secrets["HF_TOKEN"] == TOKEN
    assert done["sign_in"] == f"https://lab-faces.hf.space/signin/{space.secrets['UVESTUDY_RESEARCHER_KEY']}"
    assert {name.split("/")[0] for name in space.files} == {"README.md", "app.py", "requirements.txt", "uvestudy"}
    private = [person.token.encode(), *(value.encode() for value in space.secrets.values())]
    private += [image.read_bytes() for image in (store.home / "images").iterdir()]
    assert not any(secret in content for secret in private for content in space.files.values())
    card = SpaceCard(space.files["README.md"].decode()).data
    assert (card.sdk, card.app_file, card.python_version) == ("gradio", "app.py", "3.12")
    assert b"\ngradio>=" in space.files["requirements.txt"]

    for name, content in space.files.items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "space" / name).write_bytes(content)
    check = "import app, uvestudy; uvestudy.cli.all_commands(); print(uvestudy.__file__)"
    found = subprocess.check_output([sys.executable, "-c", check], cwd=tmp_path / "space", text=True)
    assert found.startswith(str(tmp_path / "space"))


def test_an_update_keeps_the_key_bucket_and_hardware_and_removes_old_code(run, hub):
    run("deploy", "lab/faces", "--share-token", "--bucket", "lab/answers", "--hardware", "cpu-basic")
    space = hub.repos["lab/faces"]
    space.files |= {"uvestudy/gone.py": b"", "notes.md": b"the owner's"}
    settings = (dict(space.secrets), dict(space.variables), space.hardware)
    code, done = run("deploy", "lab/faces")
    assert (code, done["created"], done["sign_in"]) == (0, False, None)
    assert (space.secrets, space.variables, space.hardware) == settings
    assert ("uvestudy/gone.py" in space.files, "notes.md" in space.files) == (False, True)
    assert run("deploy", "lab/faces", "--new-key")[1]["sign_in"].endswith(space.secrets["UVESTUDY_RESEARCHER_KEY"])
    assert space.secrets != settings[0]


def test_deploy_gives_the_address_that_the_hub_gave_and_sends_small_commits_with_the_app_last(run, hub):
    hub.hosts["lab/my.faces"] = "https://lab-my-faces-1a2b3c4.hf.space"
    done = run("deploy", "lab/my.faces", "--share-token")[1]
    assert done["url"] == "https://lab-my-faces-1a2b3c4.hf.space" and done["sign_in"].startswith(done["url"])
    assert max(map(len, hub.commits)) <= 100 and "app.py" in hub.commits[-1]


@pytest.mark.parametrize("failure", ["BUILD_ERROR", "RUNTIME_ERROR"])
def test_a_space_that_fails_to_start_is_reported_with_its_link_and_kept_for_its_log(run, hub, failure):
    hub.stages = ["BUILDING", failure]
    code, refusal = run("deploy", "lab/faces", "--share-token")
    assert code == 1 and "Exit code: 1" in refusal and "spaces/lab/faces?logs=" in refusal
    assert hub.repos["lab/faces"].secrets["UVESTUDY_RESEARCHER_KEY"] in refusal
    hub.stages = ["BUILDING", "RUNNING"]
    assert run("deploy", "lab/faces")[1]["running"]
    hub.stages = ["RUNNING_BUILDING", failure]
    assert run("deploy", "lab/faces")[0] == 1


def test_a_build_that_outlasts_the_wait_is_not_called_running(run, hub, monkeypatch):
    monkeypatch.setattr("uvestudy.hosting.deploy._BUILD_SECONDS", 0.05)
    hub.stages = ["BUILDING"]
    code, done = run("deploy", "lab/faces", "--share-token")
    assert (code, done["running"]) == (0, False) and done["sign_in"]


def test_deploy_does_not_swap_a_bucket_with_data_for_an_empty_one(run, hub):
    run("deploy", "lab/faces", "--share-token")
    run("backup", "now", "--to", "hf://buckets/lab/faces-backup")
    assert "would start empty" in run("deploy", "lab/faces", "--bucket", "lab/other")[1]
    assert hub.repos["lab/faces"].variables["UVESTUDY_BACKUP"].endswith("faces-backup")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["faces"], "Give OWNER/NAME"),
        (["lab/faces"], "UVESTUDY_SPACE_TOKEN"),
        (["lab/faces", "--hardware", "big"], "cpu-basic"),
        (["lab/faces", "--secret", "UNSET_FOR_THIS_TEST"], "is not set"),
        (["lab/faces", "--model", "."], "Push it to the Hub"),
        (["lab/other", "--share-token"], "holds another app"),
    ],
)
def test_a_refused_deployment_creates_nothing(run, hub, arguments, message):
    hub.repos["lab/other"] = Repo("space", False, files={"app.py": b"theirs"})
    code, refusal = run("deploy", *arguments)
    assert (code, list(hub.repos), hub.buckets) == (1, ["lab/other"], {})
    assert message in refusal


@pytest.mark.parametrize("way", [["--share-token"], ["--secret", "HF_TOKEN"], ["--share-token", "--dry-run"]])
def test_a_token_that_expires_is_not_given_to_the_space(run, hub, monkeypatch, way):
    monkeypatch.setenv("HF_TOKEN", "hf_oauth_for_thirty_days")
    code, refusal = run("deploy", "lab/faces", *way)
    assert (code, hub.requests) == (1, [])
    assert "expires within 30 days" in refusal and "hf_oauth" not in refusal


def test_a_browser_sign_in_deploys_with_a_lasting_token_and_the_doctor_warns_of_it(run, hub, monkeypatch):
    hub.tokens.add("hf_oauth_for_thirty_days")
    monkeypatch.setenv("HF_TOKEN", "hf_oauth_for_thirty_days")
    monkeypatch.setenv("UVESTUDY_SPACE_TOKEN", TOKEN)
    assert run("deploy", "lab/faces")[0] == 0
    assert hub.repos["lab/faces"].secrets["HF_TOKEN"] == TOKEN
    monkeypatch.setenv("UVESTUDY_BACKUP", "hf://buckets/lab/faces-backup")
    assert [check["state"] for check in run("doctor", "--model", "none")[1] if check["name"] == "Token"] == ["warning"]


@pytest.mark.parametrize(
    ("account", "arguments", "message"),
    [
        ({"isPro": False}, ["lab/faces", "--hardware", "cpu-basic"], "needs a paid plan"),
        ({"emailVerified": False}, ["lab/faces"], "has not verified"),
        ({}, ["lab/faces", "--region", "eu"], "would stay in the US"),
        ({}, ["my-lab/faces"], "no member of my-lab"),
        ({"orgs": [{"name": "my-lab"}]}, ["my-lab/faces"], "needs a Team plan"),
        ({"auth": {"accessToken": {"role": "read"}}}, ["lab/faces"], "may only read"),
        ({}, ["lab/faces", "--base-url", "http://127.0.0.1:8080/v1"], "a Space cannot reach"),
        ({}, ["lab/faces", "--base-url", "https://models.example.org:8000/v1"], "uses port 8000"),
        ({}, ["lab/faces", "--secret", "UVESTUDY_DATABASE_URL"], "uses port 5432"),
    ],
)
def test_what_the_plan_or_a_space_does_not_allow_is_refused_before_anything_is_made(
    run, hub, monkeypatch, account, arguments, message
):
    monkeypatch.setenv("UVESTUDY_DATABASE_URL", "postgresql://me:not-to-be-shown@db.example.org/faces")
    hub.account |= account
    refusal = run("deploy", *arguments, "--share-token")[1]
    assert message in refusal and "not-to-be-shown" not in refusal
    assert {method for method, _ in hub.requests} <= {"GET"}


@pytest.mark.parametrize("step", ["repos/create", "/batch", "/variables", "/commit/"])
def test_a_deployment_that_fails_leaves_only_what_was_there(run, hub, step):
    hub.create_bucket('{"visibility": "private"}', "lab/older")
    hub.refusing = step
    assert run("deploy", "lab/faces", "--share-token")[0] == 1
    assert run("deploy", "lab/faces", "--share-token", "--bucket", "lab/older")[0] == 1
    assert (hub.repos, list(hub.buckets)) == ({}, ["lab/older"])


def test_the_region_is_read_back(run, hub):
    hub.account["orgs"] = [{"name": "team", "plan": "team"}]
    in_the_eu = ("--share-token", "--region", "eu")
    hub.regions = {"us"}
    assert "in the US, not in the EU" in run("deploy", "team/first", *in_the_eu)[1]
    assert (hub.repos, hub.buckets) == ({}, {})
    hub.regions = set()
    assert "did not say where" in run("deploy", "team/second", *in_the_eu)[1]["warnings"][0]
    hub.regions = {"eu"}
    assert run("deploy", "team/third", *in_the_eu)[1]["region"] == "eu"


def test_a_space_starts_with_this_machine_s_studies_and_is_never_overwritten_with_them(
    run, hub, store, settings, tmp_path
):
    take_part(store, make_study(store))
    before = rows_of(store)
    done = run("deploy", "lab/faces", "--share-token", "--with-studies")[1]
    on_space = Settings(home=tmp_path / "space", backup=done["backup"])
    restore_if_needed(on_space)
    assert rows_at(on_space) == before
    assert Keeper(store, settings).confirm_removals()
    with closing(open_store(on_space)) as running:
        back_up(running, done["backup"])
    assert "data of its own" in run("deploy", "lab/faces", "--with-studies")[1]
    assert hub.buckets["lab/faces-backup"].files


def test_a_duplicated_space_leaves_the_original_s_backup_alone_and_says_what_to_set(
    run, hub, tmp_path, monkeypatch, caplog
):
    backup = run("deploy", "lab/faces", "--share-token")[1]["backup"]
    (tmp_path / "origin").write_bytes(hub.repos["lab/faces"].files[space_files.ORIGIN_FILE])
    monkeypatch.setattr(space_files, "_ORIGIN", tmp_path / "origin")

    def backup_of(space, given):
        return space_files.without_original_backup(Settings(space_id=space, backup=given)).backup

    assert (backup_of("lab/faces", backup), backup_of("me/copy", "hf://buckets/me/own")) == (
        backup,
        "hf://buckets/me/own",
    )
    assert caplog.text == ""
    assert backup_of("me/copy", backup) is None
    assert all(name in caplog.text for name in ("UVESTUDY_BACKUP", "HF_TOKEN", "UVESTUDY_RESEARCHER_KEY"))


def test_the_hub_s_refusal_is_passed_on(run, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert "HTTP 401: Invalid credentials" in run("deploy", "lab/faces", "--no-backup")[1]


@pytest.mark.parametrize("backup", [None, "folder", "hf://buckets/lab/missing"])
def test_on_a_space_with_nowhere_durable_a_study_does_not_open(store, settings, hub, backup):
    on_space = replace(settings, space_id="lab/faces", backup=backup)
    with pytest.raises(Refusal, match=r"disk is wiped.*HF_TOKEN"):
        change_state(store, on_space, make_study(store, state="draft"), "open")


def test_on_a_space_with_a_private_bucket_it_opens(store, settings, hub):
    hub.create_bucket('{"visibility": "private"}', "lab/answers")
    on_space = replace(settings, space_id="lab/faces", backup="hf://buckets/lab/answers")
    assert change_state(store, on_space, make_study(store, state="draft"), "open").state == "open"
    assert hub.buckets["lab/answers"].files == {}


def test_the_backup_commands_copy_an_installation(run, store, place, tmp_path):
    take_part(store, make_study(store))
    assert "UVESTUDY_BACKUP" in run("backup", "now")[1]
    assert run("backup", "now", "--to", place)[1]["participants"] == 1
    listed = run("backup", "list", "--from", place)[1]
    assert (listed["participants"], listed["images"]) == (1, 9)
    arguments = ["--from", place, "--snapshot", listed["snapshots"][0], "--home", tmp_path / "copy"]
    assert run("backup", "restore", *arguments)[0] == 0
    assert rows_at(Settings(home=tmp_path / "copy")) == rows_of(store)


def test_the_doctor_finds_each_fault_and_a_backup_run_mends_it(run, store, place, monkeypatch):
    def faults():
        code, checks = run("doctor", "--model", "none")
        return code, {check["name"] for check in checks if check["state"] != "ok"} - {"Disk", "Backup"}

    monkeypatch.setenv("UVESTUDY_BACKUP", str(place))
    monkeypatch.setenv("UVESTUDY_PUBLIC_URL", "https://study.example.org")
    study = make_study(store)
    back_up(store, place)
    assert faults() == (0, set())
    take_part(store, study)
    damage(snapshots(place)[-1])
    next((store.home / "images").iterdir()).unlink()
    assert faults() == (1, {"Images", "Snapshot", "Participants"})
    run("backup", "now")
    assert faults() == (0, set())


def test_the_doctor_fails_a_bare_space_a_network_disk_and_a_damaged_database(settings, monkeypatch):
    monkeypatch.setattr(doctor, "_filesystem", lambda _: "nfs4")
    settings.home.mkdir()
    (settings.home / "uvestudy.db").write_bytes(b"scrambled" * 999)
    checks = doctor.examine(replace(settings, space_id="lab/faces"))
    assert [(check.name, check.state) for check in checks] == [(n, "failed") for n in ("Disk", "Restarts", "Database")]


def test_the_log_says_where_an_error_arose_and_not_what_it_quoted(capsys):
    log_to_standard_error("a test's own logger")
    typed = "What a participant typed"
    try:
        int(typed)
    except ValueError:
        logging.getLogger("a test's own logger").exception("A request failed.")
    logged = capsys.readouterr().err
    assert all(text in logged for text in ("Z ERROR A request failed.", "int(typed)", "ValueError"))
    assert typed not in logged
