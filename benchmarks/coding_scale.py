"""What coders' actions and the researcher's pages cost at 30 and at 300 participants, in one run.

    python -m benchmarks.coding_scale [--sizes 30 300]

Each figure is the median processor time of the functions behind a request, with another coder's decision stored before
each call. The studies are simulated, with 45 images, 6 models and 3 scripted coders.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.simulated_study import Simulation, Size
from uvestudy.checklist import checklist
from uvestudy.coding.desk import change_mark, changes_since, desk_of, screens_of
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import open_coding
from uvestudy.coding.summary import coding_summary
from uvestudy.coding.work import Codes, save_work
from uvestudy.settings import Settings
from uvestudy.store.database import open_store

REPEATS = 7


def timed(action: Callable[[], object], before: Callable[[], object], repeats: int = REPEATS) -> float:
    times = []
    for _ in range(repeats):
        before()
        started = time.process_time()
        action()
        times.append(time.process_time() - started)
    return 1000 * median(times)


def measure(participants: int) -> Iterator[tuple[str, float]]:
    with TemporaryDirectory() as home, closing(open_store(settings := Settings(home=Path(home)))) as store:
        simulation = Simulation(store, Size(participants=participants))
        simulation.collect()
        simulation.open_desk()
        study, (coder, other, _) = simulation.study, simulation.coders

        def both_pages(stage: str, decide: Callable[[], object]) -> Iterator[tuple[str, float]]:
            yield f"{stage}: a save, ms", timed(decide, lambda: None)
            yield f"{stage}: a desk's poll, ms", timed(lambda: change_mark(store, study), decide)
            yield f"{stage}: the checklist, ms", timed(lambda: checklist(store, settings, study), decide)
            yield f"{stage}: the Coding page's summary, ms", timed(lambda: coding_summary(store, study), decide)

        open_coding(store, study, mode="assisted")
        sample = iter(desk_of(store, study, other)["texts"])
        own = [Codes(text=text["id"], verdict="none") for text in desk_of(store, study, coder)["texts"]]
        save_work(store, study, coder, own)

        def code() -> None:
            save_work(store, study, other, [Codes(text=next(sample)["id"], verdict="none")])

        yield from both_pages("first pass", code)
        yield "first pass: the next screens, ms", timed(lambda: screens_of(store, study, coder), code, 3)

        open_coding(store, study, mode="paper")
        simulation.code()
        yield "reconciliation: the first load, ms", timed(lambda: desk_of(store, study, coder), lambda: None, 1)
        ledger = read_ledger(store, study)
        disputed = (case for case in ledger.cases if ledger.consensus(case[0], case[1].id) is None)
        marks = [""]

        def settle() -> None:
            marks.append(change_mark(store, study))
            text, image = next(disputed)
            save_work(store, study, other, [Codes(text=text.token, image=image.token, verdict="none", note="Scripted")])

        def news() -> str:
            return json.dumps(changes_since(store, study, coder, marks[-1]))

        yield from both_pages("reconciliation", settle)
        yield "reconciliation: news of a settlement, ms", timed(news, settle)
        yield "reconciliation: news of a settlement, bytes", len(news())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs=2, default=[30, 300], metavar="N")
    small, large = (dict(measure(size)) for size in parser.parse_args().sizes)
    for name in small:
        print(f"{name:48} {small[name]:8.1f} {large[name]:8.1f}  {large[name] / small[name]:.1f}×")


if __name__ == "__main__":
    main()
