import argparse
import ctypes
import json
import os
import re
import resource
import secrets
import shlex
import shutil
import subprocess
import time
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product, zip_longest
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import speed
from benchmarks.load import server
from benchmarks.speed import pages
from benchmarks.speed.inputs import SCALES, Inputs, Rows, Version

_HERE = Path(__file__).parent
# For each row, and each version's name and scale, the figure of every run.
Figures = dict[str, dict[tuple[str, int], list[float]]]
Work = Callable[[Version, Inputs], Rows]


def command(line: str, stage: str, version: Version, inputs: Inputs) -> Rows:
    """From a cold process."""
    with inputs.home(stage, version) as home:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        words = [*shlex.split(line.replace("OUT", str(home / "out"))), "--home", str(home)]
        ended = version.run("-m", "uvestudy", *words, cwd=inputs.folder, check=False)
        with suppress(ChildProcessError):
            while os.wait():
                pass
        took = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    # `compare` ends with 1 when a face is worse, and then has nothing to complain of.
    failed = ended.returncode and not (line.startswith("compare") and ended.stdout)
    if failed and version.name == "now":
        print(f"FAILED: uvestudy {line}\n{ended.stderr}", flush=True)
    yield f"command {line}", None if failed else 1000 * took


def python_calls(version: Version, inputs: Inputs) -> Rows:
    for name, seconds in json.loads(version.run("-P", str(_HERE / "calls.py"), cwd=inputs.folder).stdout).items():
        yield f"Python {name}", seconds and 1000 * seconds


def start(version: Version, inputs: Inputs) -> Rows:
    kinds = {"empty": "an empty Gradio app"} if version.name == "now" else {}
    for kind, name in (kinds | {"ours": "serve"}).items():
        with inputs.home("done", version) as home:
            began = time.monotonic()
            with server(home, kind, rest=0, root=version.root):
                took = time.monotonic() - began
        yield f"start {name} until it answers, by the clock", 1000 * took


def all_work(avatar: Path | None) -> Iterator[tuple[str, Work]]:
    for stage, lines in tomllib.loads((_HERE / "commands.toml").read_text()).items():
        for line in lines:
            if avatar or "avatars" not in line:
                yield f"command {line}", partial(command, line, stage)
    yield "Python", python_calls
    yield "start", start
    yield from ((f"page {work.__name__}", work) for work in pages.WORK)


def measure(work: Work, versions: list[Version], inputs: dict[int, Inputs], runs: int) -> Figures:
    """A row at a time for all columns, so that a change in the machine's speed falls on each of them."""
    found: Figures = defaultdict(lambda: defaultdict(list))
    columns = list(product(inputs, versions))
    for _ in range(runs):
        for rows in zip_longest(*(work(version, inputs[scale]) for scale, version in columns), fillvalue=("", None)):
            for (scale, version), (row, figure) in zip(columns, rows, strict=True):
                if figure is not None:
                    found[row][version.name, scale].append(figure)
    return found


def show(name: str, found: dict[tuple[str, int], list[float]]) -> None:
    cells = {key: median(runs) for key, runs in found.items()}

    def ratio(above: tuple[str, int], below: tuple[str, int]) -> str:
        return f"{cells[above] / cells[below]:.2f}×" if cells.get(above) and cells.get(below) else "–"

    columns = []
    for version in ("now", "release"):
        columns += [f"{cells[version, scale]:,.0f}" if (version, scale) in cells else "–" for scale in SCALES]
        columns.append(ratio((version, SCALES[1]), (version, SCALES[0])))
    columns += [ratio(("release", scale), ("now", scale)) for scale in SCALES]
    print("".join(f"{column:>11}" for column in columns), "", name, flush=True)


def summary(figures: Figures) -> Iterator[str]:
    def figure(row: str, version: str = "now", scale: int = 1) -> float:
        return median(figures[row][version, scale])

    for row in figures:
        if re.match(r"command (edit|assess faces$|workshop suggest|report)", row) and ("release", 1) in figures[row]:
            yield f"{row}: {figure(row, 'release') / figure(row):.2f}× as fast as the release"
    if starts := [row for row in figures if row.startswith("start")]:
        yield f"serve answers in {figure(starts[1]) / figure(starts[0]):.2f}× an empty Gradio app's time"
    for who in ("researcher", "coder", "visitor's page"):
        rows = [row for row in figures if row.startswith(who) and not re.search("first load|bytes|download", row)]
        if growth := {row: figure(row, scale=10) / figure(row) for row in rows}:
            worst = max(growth, key=growth.__getitem__)
            yield f"At ten times the size, the most that any of {len(rows)} rows grows is {growth[worst]:.2f}×: {worst}"


def unpacked(release: str, scratch: Path) -> Path:
    if Path(release).is_dir():
        return Path(release).resolve()
    subprocess.run(["git", "archive", "--output", scratch / "release.tar", release], check=True)
    shutil.unpack_archive(scratch / "release.tar", scratch / "release")
    return scratch / "release"


def main() -> None:
    parser = argparse.ArgumentParser(description=speed.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", metavar="RELEASE", help="a folder that holds a release, or its git revision")
    parser.add_argument("--only", default="", metavar="PATTERN", help='such as "command report|page|Python|start"')
    parser.add_argument("--runs", type=int, default=1, help="how many runs each figure is the median of")
    parser.add_argument("--scales", type=int, nargs="+", choices=SCALES, default=SCALES)
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="keep the inputs here, and use them again")
    parser.add_argument("--avatar", type=Path, metavar="FILE", help="a GLB file, for the commands that draw one")
    args = parser.parse_args()
    # PR_SET_CHILD_SUBREAPER: the processes that a command's browser leaves behind become ours, so that they count.
    ctypes.CDLL(None).prctl(36, 1)
    figures: Figures = {}
    with TemporaryDirectory() as scratch:
        versions = [Version("now", _HERE.parents[1])]
        versions += [Version("release", unpacked(args.against, Path(scratch)))] if args.against else []
        seed, folder = secrets.randbelow(10**6), (args.inputs or Path(scratch)).resolve()
        # The older version stores the studies, so that both can open them.
        inputs = {n: Inputs(folder / f"{n}x", n, seed, versions[-1], args.avatar) for n in args.scales}
        headings = ("now", "at 10×", "growth", "release", "at 10×", "growth", "speed-up", "at 10×")
        print("In milliseconds, unless a row says bytes.\n" + "".join(f"{one:>11}" for one in headings), flush=True)
        for name, work in all_work(args.avatar):
            if not re.search(args.only, name):
                continue
            found = measure(work, versions, inputs, args.runs)
            for row in found:
                show(row, found[row])
            figures |= found
    print(*summary(figures), sep="\n")


if __name__ == "__main__":
    main()
