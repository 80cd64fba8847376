"""The study server under load, beside a bare FastAPI route and stock Gradio.

    python -m benchmarks.load IMAGES [--parts flat paced rehearsal] [--seconds 30]

IMAGES is a folder of at least 45 faces. Every participant is simulated.
"""

import argparse
import asyncio
import json
import os
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil
from gradio_client import Client, handle_file

from benchmarks.load_players import Bare, Load, Ours, Player, Stock, run_load
from uvestudy import staff
from uvestudy.files.folders import image_files
from uvestudy.files.images import load_image
from uvestudy.library import NewStimulus, add_stimuli
from uvestudy.settings import Settings
from uvestudy.store.database import Store, open_store
from uvestudy.study.blocks import Block
from uvestudy.study.creation import create_study
from uvestudy.study.participants import cue_trials
from uvestudy.study.runs import consent_id, link_key
from uvestudy.study.sampling import Sampling
from uvestudy.study.studies import Study, get_study

PAUSE = 10
NAME = "load"
RUNS = 3
POLLER = httpx.Client(timeout=60, trust_env=False)
demo_client = cache(partial(Client, verbose=False))


@contextmanager
def server(
    home: Path, kind: str, model: str = "none", rest: float = 2, root: Path | None = None
) -> Iterator[tuple[str, psutil.Process]]:
    """A server that answers, after `rest` seconds in which it finishes starting. `root` holds another version."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    ours = ["uvestudy", "serve", "--home", str(home), "--port", port, "--model", model]
    command = ours if kind == "ours" else ["benchmarks.load_baselines", kind, port, str(home)]
    environment = os.environ | {"GRADIO_TEMP_DIR": str(home / "gradio")}
    with (home / "server.log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-m", *command], stdout=log, stderr=log, env=environment, cwd=root)
    url = f"http://127.0.0.1:{port}"
    try:
        while process.poll() is None:
            with suppress(httpx.TransportError):
                POLLER.get(f"{url}/healthz")
                break
            time.sleep(0.05)
        else:
            raise SystemExit(f"The server did not start:\n{(home / 'server.log').read_text()}")
        time.sleep(rest)
        yield url, psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()


@contextmanager
def meanwhile(work: Callable[[], str]) -> Iterator[Counter[str]]:
    """Repeat `work` in a thread, once before the block begins and then throughout it, and count what it returns."""
    outcomes, stop = Counter([work()]), threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            try:
                outcomes[work()] += 1
            except Exception as error:
                outcomes[f"FAILED: {error}"] += 1

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield outcomes
    finally:
        stop.set()
        thread.join()


def players(store: Store, study: Study, kind: str, url: str) -> Callable[[], Player]:
    link = {
        "study": NAME,
        "parameters": {"rehearsal": link_key(store, study, "rehearsal")},
        "consent": consent_id(study),
    }
    return partial(Ours, url, link) if kind == "ours" else partial(Bare if kind == "bare" else Stock, url)


def show(label: str, load: Load) -> Load:
    figures = f"{load.per_second:7.0f} trials/s  p50 {1000 * load.p50:7.1f} ms  p95 {1000 * load.p95:7.1f} ms"
    print(f"  {label:<18}{figures}  {load.trials} trials, {load.errors} errors", flush=True)
    return load


def processor_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def flat(store: Store, study: Study, seconds: float) -> None:
    print(f"200 participants, flat out; {RUNS} runs")
    rates: dict[str, list[float]] = {"bare": [], "ours": [], "gradio": []}
    for kind in ["bare", "ours"] * RUNS + ["gradio"]:
        with server(store.home, kind) as (url, process):
            spent = partial(processor_seconds, process)
            load = show(kind, asyncio.run(run_load(players(store, study, kind, url), 200, seconds / 3, 0, spent)))
        print(f"  {'':<18}{1000 * load.processor_seconds / load.trials:7.2f} ms of the server's processor time a trial")
        rates[kind].append(load.per_second)
    bare, ours, gradio = map(statistics.median, rates.values())
    print(f"  ours: {ours / gradio:.1f}× stock Gradio, {ours / bare:.0%} of bare")


def assess_another(url: str, home: Path, number: int) -> str:
    """The engine remembers recent pictures, so each request gets one with another corner pixel."""
    face = load_image(next((home / "images").glob("*.png"))).convert("RGB")
    face.putpixel((0, 0), tuple(number.to_bytes(3)))
    face.save(home / "changed.png", compress_level=0)
    demo_client(url).predict(handle_file(home / "changed.png"), api_name="/assess")
    return "assessments"


def paced(store: Store, study: Study, seconds: float) -> None:
    def measure(label: str, kind: str, url: str) -> float:
        return show(label, asyncio.run(run_load(players(store, study, kind, url), 500, seconds, PAUSE))).p95

    print(f"500 participants, {PAUSE} s between trials")
    with server(store.home, "bare") as (url, _):
        floor = measure("bare", "bare", url)
    # The visitor has a process of its own, since a thread would hold up the participants' clocks in this one.
    with server(store.home, "ours", "lite") as (url, _), ProcessPoolExecutor(1, get_context("spawn")) as visitor:
        numbers = count()

        def assess() -> str:
            return visitor.submit(assess_another, url, store.home, next(numbers)).result()

        assess()
        idle = measure("ours", "ours", url)
        with meanwhile(assess) as assessed:
            busy = measure("ours, model busy", "ours", url)
    print(f"  p95 against bare: {idle / floor:.1f}× idle, {busy / floor:.1f}× busy ({dict(assessed)})")


def rehearsal(store: Store, study: Study, _: float) -> None:
    print("study rehearse with 500 participants, while a researcher redraws the Participants page and exports")
    before = cue_trials(store, study)["simulated"]
    with server(store.home, "ours") as (url, process), httpx.Client(base_url=url, timeout=600) as researcher:
        print(f"  memory at start: {process.memory_info().rss / 1e6:.0f} MB")
        researcher.get(staff.sign_in_path(staff.invite(store, "Scripted researcher", "researcher")[1]))

        def look() -> str:
            drawn = researcher.get(f"/api/admin/screens/studies/{study.id}/participants", params={"kind": "simulated"})
            export = researcher.get("/api/admin/results/csv", params={"study": NAME, "test_runs": True})
            return f"page {drawn.status_code}, export {export.status_code}"

        command = ["study", "rehearse", NAME, "--url", url, "--participants", "500", "--json", f"--home={store.home}"]
        with meanwhile(look) as looked:
            result = json.loads(
                subprocess.run([sys.executable, "-m", "uvestudy", *command], stdout=subprocess.PIPE).stdout
            )
        print(f"  {result}, stored {cue_trials(store, study)['simulated'] - before}; researcher: {dict(looked)}")
        peak = next(line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if "VmHWM" in line)
        print(f"  memory at its peak: {int(peak.split()[1]) * 1024 / 1e6:.0f} MB")


def main() -> None:
    parts = {"flat": flat, "paced": paced, "rehearsal": rehearsal}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("images", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seconds", type=float, default=30, help="of each paced load; flat loads take a third")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        store = open_store(Settings(home=Path(folder)))
        add_stimuli(store, (NewStimulus(file.name, file.load()) for file in image_files(args.images)[:45]))
        create_study(store, NAME, Sampling("none"), blocks=[Block("cues")])
        for part in args.parts:
            parts[part](store, get_study(store, NAME), args.seconds)


if __name__ == "__main__":
    main()
