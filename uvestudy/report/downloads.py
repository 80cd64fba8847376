"""What the Report page shows and offers. The server calls these in a child process, which alone loads the libraries."""

from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from uvestudy.jobs import SILENT, Reporter, garbage_collection_paused
from uvestudy.settings import Settings
from uvestudy.store.database import Store, open_store
from uvestudy.store.erasures import count_erasures
from uvestudy.study.studies import get_study

if TYPE_CHECKING:
    from uvestudy.report.analyses import Scoring


@dataclass(frozen=True)
class Asked:
    """A study's name, and the page's options. A `min_support` of None asks for the locked plan's."""

    study: str
    min_support: int | None
    resamples: int
    seed: int
    test_runs: bool

    def scoring(self, store: Store) -> "Scoring":
        from uvestudy.report.analyses import planned_scoring
        from uvestudy.stats.bootstrap import Resampling

        resampling = Resampling(self.resamples, self.seed)
        return planned_scoring(store, get_study(store, self.study), self.min_support, resampling)


@dataclass(frozen=True)
class Drawn:
    """A report to stand in the page, and how many erasures there were when it began."""

    html: str
    erasures: int

    def __str__(self) -> str:
        return "The results are ready."


@garbage_collection_paused()
def draw_report(settings: Settings, asked: Asked, report: Reporter = SILENT) -> Drawn:
    from uvestudy.report.html import as_fragment
    from uvestudy.report.study_report import study_report

    with closing(open_store(settings)) as store:
        with store.read() as db:
            erasures = count_erasures(db)
        made = study_report(store, get_study(store, asked.study), asked.scoring(store), report)
    report.progress("Drawing the figures…")
    return Drawn(as_fragment(made), erasures)


@garbage_collection_paused()
def download(settings: Settings, asked: Asked, kind: str) -> tuple[str, bytes]:
    """The file's name and content. `kind` is "page", "word", "report" or a format of the export."""
    from uvestudy.report.exports import export_files
    from uvestudy.report.folder import PAGE, zipped
    from uvestudy.report.html import as_page
    from uvestudy.report.study_report import WORD_FILE, study_files, study_report
    from uvestudy.report.word import as_word

    with closing(open_store(settings)) as store:
        study, scoring = get_study(store, asked.study), asked.scoring(store)
        if kind == "page":
            return f"{study.name}-{PAGE}", as_page(study_report(store, study, scoring)).encode()
        if kind == "word":
            return f"{study.name}-{WORD_FILE}", as_word(study_report(store, study, scoring))
        if kind == "report":
            files = study_files(study_report(store, study, scoring))
        else:
            files = export_files(store, study, kind, scoring, asked.test_runs)
    if kind == "xlsx":
        return f"{study.name}.xlsx", next(iter(files.values()))
    return f"{study.name}-{kind}.zip", zipped(files)
