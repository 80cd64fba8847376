"""The real `uvestudy serve`, killed, wiped and cut off from its backup. What it confirmed must stay so."""

import json
import random
import secrets
import shutil
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from tests.coding.bench import WAXY, Bench, decision
from tests.factory import make_study, picture, take_part
from tests.hosting.sites import eventually, files_holding, rows_at, snapshots
from tests.hosting.test_failures import stored
from tests.hosting.whole_server import WholeServer
from uvestudy import staff
from uvestudy.cli import main
from uvestudy.library import NewStimulus, add_stimuli, list_stimuli, remove_stimuli
from uvestudy.store.database import open_store
from uvestudy.store.images import image_path
from uvestudy.study import runs
from uvestudy.study.blocks import Block
from uvestudy.study.creation import create_study
from uvestudy.study.participants import set_excluded
from uvestudy.study.sampling import Sampling
from uvestudy.study.studies import delete_study, get_study, sample_of, set_state

pytestmark = pytest.mark.slow

# So long that only a start, a stop or a removal leads to a snapshot.
RARELY = "999"


@contextmanager
def serving(settings, place, seconds=RARELY):
    with WholeServer(settings.home, UVESTUDY_BACKUP=str(place), UVESTUDY_BACKUP_SECONDS=seconds) as server:
        eventually(lambda: len(snapshots(place)) >= 2)
        yield server


def cut_off(place, leave_empty_folder=False):
    """As an unmounted disk does. Gives the function that brings the backup back."""
    away = place.rename(place.with_name("away"))
    if leave_empty_folder:
        place.mkdir()

    def bring_back():
        if leave_empty_folder:
            place.rmdir()
        away.rename(place)

    return bring_back


def kill_and_wipe(server, settings):
    server.kill()
    shutil.rmtree(settings.home)


def signs_in(server, key):
    status = server.http.get(staff.sign_in_path(key)).status_code
    server.http.cookies.clear()
    return status == 303


def as_researcher(server, key, path, body=None):
    headers = {"Cookie": f"uvestudy_researcher={key}"}
    return server.http.request("POST" if body else "GET", f"/api/admin/{path}", json=body, headers=headers).text


def revoke(server, key, member):
    return as_researcher(
        server, key, "screens/staff/revoke", {"typed": {"member": [str(member.id)]}, "confirmed": True}
    )


@pytest.fixture
def command(settings, place, monkeypatch, capsys):
    """Runs a command beside the server, and gives its JSON."""
    monkeypatch.setenv("UVESTUDY_BACKUP", str(place))

    def run(*arguments):
        capsys.readouterr()
        main(["--home", str(settings.home), "--json", *arguments])
        return json.loads(capsys.readouterr().out)

    return run


def test_a_home_deleted_under_the_server_comes_back_with_its_last_changes(store, settings, place):
    study = make_study(store)
    person = take_part(store, study)
    staff.invite(store, "Scripted researcher", "researcher")
    with serving(settings, place) as server:
        key = staff.invite(store, "Scripted coder", "coder")[1]
        set_excluded(store, [person], True, "Too fast")
        store.close()
        before = rows_at(settings)
        shutil.rmtree(settings.home)

        link = {"study": study.name, "consent": runs.consent_id(study), "token": secrets.token_hex(16)}
        statuses = [server.http.post("/api/study/join", json=link), server.http.get("/healthz")]
        server.stop()
        server.start()
        assert rows_at(settings) == before
        assert [reply.status_code for reply in statuses] == [503, 503]
        assert signs_in(server, key)

        kill_and_wipe(server, settings)
        for leave_empty_folder in (False, True):
            bring_back = cut_off(place, leave_empty_folder)
            assert "backups are missing" in server.refusal_to_start()
            bring_back()


def test_removals_are_confirmed_only_once_they_would_outlast_a_wipe(store, settings, place, command):
    study = make_study(store)
    early, late = (take_part(store, study, lambda _, n=n: [f"only person {n} wrote this"]) for n in range(2))
    researcher = staff.invite(store, "Scripted researcher", "researcher")[1]
    (first, first_key), (second, second_key) = (staff.invite(store, f"Scripted coder {n}", "coder") for n in range(2))
    store.close()

    def withdraw(person):
        return server.http.post("/api/study/withdraw", json={"token": person.token}).status_code

    with serving(settings, place) as server:
        bring_back = cut_off(place, leave_empty_folder=True)
        assert [withdraw(early), withdraw(early)] == [202, 202]
        assert "This is pending" in revoke(server, researcher, first)
        assert "that a wiped disk could undo: 2" in as_researcher(server, researcher, "alarm")
        assert not signs_in(server, first_key)
        assert "failed" in {check["state"] for check in command("doctor", "--model", "none")}
        bring_back()
        eventually(lambda: withdraw(early) == 204)

        eventually(lambda: "no longer works" in revoke(server, researcher, second))
        eventually(lambda: withdraw(late) == 204)
        log = server.log
        kill_and_wipe(server, settings)
        server.start()
        assert stored(settings) == ({}, set())
        assert not signs_in(server, first_key) and not signs_in(server, second_key)
        assert command("study", "status", study.name)["trials"] == 0
        eventually(lambda: "failed" not in {check["state"] for check in command("doctor", "--model", "none")})
        server.stop()
    assert files_holding(place, "wrote this") == []
    assert "cannot be used" in log or "backups are missing" in log
    assert not any(text in log for text in (early.token, early.reference, "wrote this", first_key))


class World:
    """Participants and staff who act at random, and remember what the server confirmed."""

    def __init__(self, server, settings, place, study, coders, bench, command, seed):
        self.server, self.settings, self.place, self.command = server, settings, place, command
        self.rng = random.Random(seed)
        self.link = {"study": study.name, "consent": runs.consent_id(study)}
        self.coders, self.bench = coders, bench
        self.texts = [text["id"] for text in bench.desk()["texts"]]
        self.coded, self.held = set(), []
        self.shown, self.removed, self.never_backed_up, self.rebuilt = {}, set(), set(), 0
        self.answers = {}
        self.finished, self.receipts = set(), {}
        self.withdrawing, self.withdrawn = set(), set()
        self.revoked = set()
        self.bring_back = None
        self.seen = Counter()

    def post(self, step, **body):
        return self.server.http.post(f"/api/study/{step}", json=body)

    def answer(self, trials=None, link=None):
        unfinished = [token for token in self.answers if token not in self.finished and not link]
        token = self.rng.choice([*unfinished, f"{self.rng.getrandbits(128):032x}"])
        self.post("join", **(link or self.link), token=token).raise_for_status()
        given = self.answers.setdefault(token, [])
        for trial in range(len(given), min(9, len(given) + (trials or self.rng.randint(1, 5)))):
            cues = [f"cue {trial} of {token[:8]}"]
            sent = {"trial": trial, "response": {"cues": cues}, "milliseconds": 900}
            self.post("answers", token=token, answer=sent).raise_for_status()
            given.append(cues)
        return token

    def finish(self, link=None):
        token = self.answer(trials=9, link=link)
        self.finished.add(token)
        self.seen["finish", self.say_finished(token)] += 1
        return token

    def rebuild(self):
        """Import images for a draft, delete it, replace one and import another again, and run a study of its name."""
        self.rebuilt += 1
        name, sampling = f"set-{self.rebuilt}", Sampling("none", collection=f"set-{self.rebuilt}")

        def add(*numbers, **options):
            new = [NewStimulus(f"{number}.png", picture(self.rng.random())) for number in numbers]
            return add_stimuli(store, new, collection=name, **options)

        with closing(open_store(self.settings)) as store:
            first = add(*range(9))
            draft = create_study(store, name, sampling, blocks=[Block("cues")])
            if not self.bring_back:
                self.command("backup", "now")
            delete_study(store, draft)
            add(0, replace=True)
            remove_stimuli(store, first[1:2])
            add(1)
            study = set_state(store, create_study(store, name, sampling, blocks=[Block("cues")]), "open")
            shown = {face.sha256 for face in list_stimuli(store, name)}
        token = self.finish({"study": name, "consent": runs.consent_id(study)})
        if token in self.receipts:
            self.never_backed_up |= shown
        else:
            self.shown[token] = name, shown
            self.removed |= {face.sha256 for face in first[:2]}

    def code(self):
        self.held.append(decision(self.texts.pop(), [WAXY], key=f"{self.rng.getrandbits(64):x}"))
        self.seen["code", self.send_codes()] += 1

    def send_codes(self):
        """As the desk does, which keeps each decision until the server has backed it up."""
        items, cookie = [item.model_dump(mode="json") for item in self.held], f"uvestudy_coder={self.bench.keys[0]}"
        path = f"/api/code/studies/{self.bench.study.id}"
        reply = self.server.http.post(path, json=items, headers={"Cookie": cookie}).raise_for_status().json()
        assert not reply["refused"]
        if saved := reply.get("backed_up", True):
            self.coded |= {item.key for item in self.held}
            self.held = []
        return saved

    def say_finished(self, token):
        """As the browser does, with the receipt that it keeps until the backup confirms."""
        reply = self.post("finish", token=token, receipt=self.receipts.pop(token, None)).raise_for_status().json()
        if reply.get("receipt"):
            self.receipts[token] = reply["receipt"]
        return token not in self.receipts

    def withdraw(self):
        if self.answers:
            token = self.rng.choice(list(self.answers))
            self.forget(token)
            self.withdrawing.add(token)
        self.repeat_withdrawals()

    def repeat_withdrawals(self):
        """As the browser does, until each is confirmed."""
        for token in sorted(self.withdrawing):
            confirmed = self.post("withdraw", token=token).raise_for_status().status_code == 204
            self.seen["withdraw", confirmed] += 1
            if confirmed:
                self.withdrawing.remove(token)
                self.withdrawn.add(token)

    def revoke(self):
        name, key = self.coders.popitem()
        said = self.command("staff", self.rng.choice(["revoke", "link"]), name, "--role", "coder")
        self.seen["revoke", not said.get("pending")] += 1
        self.revoked |= set() if said.get("pending") else {key}
        assert not signs_in(self.server, key)

    def cut_off_or_reconnect(self):
        if self.bring_back:
            self.reconnect()
        else:
            self.bring_back = cut_off(self.place, self.rng.random() < 0.5)

    def reconnect(self):
        self.bring_back()
        self.bring_back = None

    def kill(self):
        self.server.kill()
        self.server.start()
        self.check()

    def wipe(self):
        kill_and_wipe(self.server, self.settings)
        self.seen["wipe", not self.bring_back] += 1
        if self.bring_back:
            assert "does not start" in self.server.refusal_to_start()
            self.reconnect()
        self.restart()

    def go_back(self):
        """Restore an older snapshot, which undoes the staff's later work on purpose, and nothing else."""
        self.server.kill()
        if self.bring_back:
            self.reconnect()
        older = self.rng.choice(self.command("backup", "list")["snapshots"])
        problems = self.command("backup", "restore", "--replace", "--snapshot", older)["problems"]
        # A browser's receipt brings a study back, but not the pictures that a wipe took before any backup had them.
        with closing(open_store(self.settings)) as store:
            lost = {face.sha256 for face in list_stimuli(store, None)}
        lost -= {path.stem for path in self.settings.home.glob("images/*")}
        assert lost <= self.never_backed_up and len(problems) == bool(lost)
        self.coded = set()
        self.restart()
        self.send_codes()

    def restart(self):
        self.server.start()
        for token in sorted(self.receipts):
            self.seen["receipt"] += token not in stored(self.settings)[1]
            self.say_finished(token)
        # The manual's one exception: an unfinished participant's answers since the last snapshot.
        for token in self.answers.keys() - self.finished:
            self.forget(token)
        self.check()

    def forget(self, token):
        del self.answers[token]
        self.finished.discard(token)
        self.receipts.pop(token, None)
        self.shown.pop(token, None)

    def check(self):
        trials, finished = stored(self.settings)
        assert self.finished <= finished
        for token, given in self.answers.items():
            assert [trials.get((token, trial)) for trial in range(len(given))] == given
        assert not self.withdrawn & {token for token, _ in trials}
        assert not any(signs_in(self.server, key) for key in self.revoked)
        assert self.coded <= {key for _, _, _, _, key, *_ in rows_at(self.settings, "decisions")["decisions"]}
        with closing(open_store(self.settings)) as store:
            for name, shown in self.shown.values():
                assert {face.stimulus.sha256 for face in sample_of(store, get_study(store, name))} == shown
                assert all(image_path(store, sha256).exists() for sha256 in shown)
            assert not self.removed & {face.sha256 for face in list_stimuli(store, None)}


@pytest.mark.parametrize("seed", [1])
def test_nothing_confirmed_is_undone_however_failures_interleave(store, settings, place, command, seed):
    study, bench = make_study(store), Bench(store, name="coded")
    bench.model(". ".join(f"cue {number}" for number in range(10)))
    bench.open()
    steps = Counter(answer=10, finish=7, withdraw=7, revoke=6, cut_off_or_reconnect=5, kill=2, wipe=4)
    steps += Counter(rebuild=5, code=7, go_back=2)
    coders = {f"Coder {n}": staff.invite(store, f"Coder {n}", "coder")[1] for n in range(steps["revoke"])}
    with serving(settings, place) as server:
        world = World(server, settings, place, study, coders, bench, command, seed)
        store.close()
        for step in world.rng.sample(list(steps.elements()), steps.total()):
            getattr(world, step)()
        world.wipe()
        eventually(lambda: world.repeat_withdrawals() or not world.withdrawing)
        server.stop()
    world.revoked = set()
    world.check()
    assert [token for token in world.withdrawn if files_holding(place, f"of {token[:8]}")] == []
    assert [sha256 for sha256 in world.removed if any(place.glob(f"images/{sha256}*"))] == []
    print(dict(world.seen))
    assert world.seen.pop("receipt") > 0, "a wipe should have taken a finish that only its browser held"
    assert len(world.seen) == 10, "each of the five should have happened both with and without the backup"
