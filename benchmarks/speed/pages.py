"""What each request of the pages costs a running server. Every visitor here is a script."""

import base64
import json
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import httpx
import psutil
from gradio_client import Client, handle_file

from benchmarks.load import server
from benchmarks.speed.inputs import Inputs, Rows, Version
from uvestudy.coding.stages import open_coding
from uvestudy.settings import Settings
from uvestudy.store.database import open_store
from uvestudy.study.studies import get_study
from uvestudy.study.tasks import task_of
from uvestudy.web.admin.serving import all_screens

_SCREENS, _DESK = "/api/admin/screens", "/api/code/studies/1"
_REPEATS, _ENOUGH_SECONDS = 5, 1.5


class Served:
    """A running server, with a client that is signed in as its researcher."""

    def __init__(self, version: Version, home: Path, url: str, process: psutil.Process) -> None:
        self.version, self.home, self.url, self.process = version, home, url, process
        self.http, self._numbers = self.signed_in("researcher", "Scripted researcher"), count()

    def signed_in(self, role: str, name: str) -> httpx.Client:
        link = ["staff", "link", name, "--role", role, "--url", self.url, "--home", str(self.home), "--json"]
        client = httpx.Client(base_url=self.url, timeout=900, trust_env=False, event_hooks={"response": [_checked]})
        client.get(json.loads(self.version.run("-m", "uvestudy", *link, cwd=self.home).stdout)["link"])
        return client

    def cost(
        self, work: Callable[[], object], before: Callable[[], object] = int, runs: int = _REPEATS
    ) -> float | None:
        """The median milliseconds. Slow work is repeated less often. None where a release has no such request."""
        seconds: list[float] = []
        while len(seconds) < runs and sum(seconds) < _ENOUGH_SECONDS:
            before()
            began = self._processor_seconds()
            try:
                work()
            except httpx.HTTPStatusError:
                if self.version.name == "now":
                    raise
                return None
            seconds.append(self._processor_seconds() - began)
        return 1000 * median(seconds)

    def switch_exclusion(self) -> None:
        """Exclude a participant, or take that back. It outdates whatever the server remembers of the study."""
        decision = ["exclude", "include"][next(self._numbers) % 2]
        typed = {"people": ["P0001"], "reason": ["Scripted"], "decision": [decision]}
        self.http.post(f"{_SCREENS}/studies/1/participants/decide", json={"typed": typed})

    def invite(self) -> None:
        self.http.post(f"{_SCREENS}/staff/invite", json={"typed": {"name": [secrets.token_hex(4)], "role": ["expert"]}})

    def take_part(self) -> None:
        link, rng = {"study": "simulated", "token": secrets.token_hex(16)}, Random()
        consent = self.http.post("/api/study/arrive", json=link).json()["consent"]["id"]
        trials = self.http.post("/api/study/join", json=link | {"consent": consent}).json()["run"]["trials"]
        for position, trial in enumerate(trials):
            response = task_of(trial["kind"]).simulate(trial["detail"], trial["images"], rng)
            own = {"cues": [f"Cue {rng.random()}"]} if trial["kind"] == "cues" else response
            answer = {"trial": position, "response": own, "milliseconds": 9000}
            self.http.post("/api/study/answers", json={"token": link["token"], "answer": answer})
        self.http.post("/api/study/finish", json={"token": link["token"]})

    def _processor_seconds(self) -> float:
        total = 0.0
        for process in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.Error, OSError):
                # Linux's clock of another process's time is exact, where psutil counts in hundredths of a second.
                total += time.clock_gettime(~process.pid << 3 | 2) + sum(process.cpu_times()[2:4])
        return total


def _checked(reply: httpx.Response) -> None:
    if reply.is_error:
        raise httpx.HTTPStatusError(f"{reply.url}: {reply.read()[:300]!r}", request=reply.request, response=reply)


@contextmanager
def served(version: Version, inputs: Inputs, stage: str, model: str = "none") -> Iterator[Served]:
    with inputs.home(stage, version) as home, server(home, "ours", model, root=version.root) as (url, process):
        yield Served(version, home, url, process)


def researcher(version: Version, inputs: Inputs) -> Rows:
    """Every screen, each time after a change in who counts. The server has read the study once before."""
    for stage in ("collecting", "first pass", "reconciliation"):
        with served(version, inputs, stage) as site:
            home = partial(site.http.get, f"{_SCREENS}/studies/1/coding")
            yield f"researcher, {stage}: the server's first load of the study", site.cost(home, runs=1)
            for screen in all_screens():
                if stage == "collecting" or screen.of_study or screen.name == "studies":
                    draw = partial(site.http.get, f"{_SCREENS}/{'studies/1/' * screen.of_study}{screen.name}")
                    site.cost(draw, runs=1)
                    yield f"researcher, {stage}: {screen.name}", site.cost(draw, site.switch_exclusion)
            if stage == "collecting":
                yield "participant: a whole run of 90 trials", site.cost(site.take_part, runs=2)


def downloads(version: Version, inputs: Inputs) -> Rows:
    with served(version, inputs, "done") as site:
        for kind in ("page", "csv"):
            fetch = partial(site.http.get, f"/api/admin/results/{kind}", params={"study": "simulated"})
            yield f"researcher: download of the results as {kind}", site.cost(fetch, runs=1)


def coder(version: Version, inputs: Inputs) -> Rows:
    for stage in ("first pass", "reconciliation"):
        with served(version, inputs, stage) as site:
            for name, figure in _at_the_desk(site):
                yield f"coder, {stage}: {name}", figure


def _at_the_desk(site: Served) -> Rows:
    own, other = (site.signed_in("coder", f"Scripted coder {letter}") for letter in "AB")
    seen: dict[str, Any] = {}
    yield "the first load", site.cost(lambda: seen.update(desk=own.get(_DESK)), runs=1)
    yield "the first load, bytes", len(seen["desk"].content)
    desk, seen["mark"] = seen["desk"].json(), own.get(f"{_DESK}/mark").json()
    waiting = (item for item in desk["cases"] or desk["texts"] if not item["work"])

    def decide() -> None:
        item = next(waiting)
        work = {"kind": "codes", "text": item["id"], "image": item.get("image"), "verdict": "none", "note": "Scripted"}
        assert not other.post(_DESK, json=[work]).json()["refused"]

    def poll() -> None:
        since, seen["mark"] = seen["mark"], own.get(f"{_DESK}/mark").json()
        seen["bytes"] = len(own.get(_DESK, params={"since": since}).content) if seen["mark"] != since else 0

    yield "a save", site.cost(decide)
    changes = {"a decision": decide, "an invitation": site.invite, "an exclusion": site.switch_exclusion}
    for name, change in (changes | {"a new participant": site.take_part}).items():
        yield f"news of {name}", site.cost(poll, change)
        yield f"news of {name}, bytes", seen["bytes"]
    if not desk["cases"] and site.version.name == "now":
        with closing(open_store(Settings(home=site.home))) as store:
            open_coding(store, get_study(store, "simulated"), mode="assisted")
        sample = [{"kind": "codes", "text": text["id"], "verdict": "none"} for text in own.get(_DESK).json()["texts"]]
        for first in range(0, len(sample), 200):
            own.post(_DESK, json=sample[first : first + 200])
        screens = partial(own.get, f"{_DESK}/screens")
        assert screens().json()["screens"]
        yield "the next suggestions", site.cost(screens)


def visitor(version: Version, inputs: Inputs) -> Rows:
    with served(version, inputs, "library", "lite") as site:
        while site.http.get("/api/demo/model").json()["state"] in ("loading", "downloading", "starting"):
            time.sleep(0.5)
        demo = Client(site.url, verbose=False)
        assess = partial(demo.predict, api_name="/assess")
        assess(handle_file(inputs.folder / "other.jpg"))
        for path in ("/", "/api/demo/page"):
            site.http.get(path)
            yield f"visitor's page {path}", site.cost(partial(site.http.get, path))
        face = inputs.folder / "face.jpg"
        yield "visitor: assess", site.cost(lambda: assess(handle_file(face)), runs=1)
        asked: dict[str, Any] = {"picture": base64.b64encode(face.read_bytes()).decode()}
        asked["points"] = site.http.post("/api/demo/landmarks", json=asked).json()["points"]
        for route, settings in (("edit", "eye-size"), ("edit", "plastic-skin"), ("suggest", ""), ("advice", "")):
            send = partial(site.http.post, f"/api/demo/{route}", json=asked | {"settings": {settings: 0.8}})
            yield f"visitor: {route} {settings}", site.cost(send, runs=_REPEATS if settings else 1)


WORK = (researcher, downloads, coder, visitor)
