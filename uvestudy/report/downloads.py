"""What the Results tab shows and offers. The server calls these in a child process, which alone loads the libraries."""

from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from uvestudy.settings import Settings
from uvestudy.store.database import open_store
from uvestudy.study.studies import get_study

if TYPE_CHECKING:
    from uvestudy.report.analyses import Scoring


@dataclass(frozen=True)
class Asked:
    """A study's name, and the tab's options."""

    study: str
    min_support: int
    resamples: int
    seed: int
    test_runs: bool

    def scoring(self) -> "Scoring":
        from uvestudy.report.analyses import Scoring
        from uvestudy.stats.bootstrap import Resampling

        return Scoring(self.min_support, Resampling(self.resamples, self.seed))


def report_fragment(settings: Settings, asked: Asked) -> str:
    from uvestudy.report.html import as_fragment
    from uvestudy.report.study_report import study_report

    with closing(open_store(settings)) as store:
        return as_fragment(study_report(store, get_study(store, asked.study), asked.scoring()))


def download(settings: Settings, asked: Asked, kind: str) -> tuple[str, bytes]:
    """The file's name and content. `kind` is "page", "report" or a format of the export."""
    from uvestudy.report.exports import export_files
    from uvestudy.report.folder import PAGE, zipped
    from uvestudy.report.html import as_page
    from uvestudy.report.study_report import study_files, study_report

    with closing(open_store(settings)) as store:
        study, scoring = get_study(store, asked.study), asked.scoring()
        if kind == "page":
            return f"{study.name}-{PAGE}", as_page(study_report(store, study, scoring)).encode()
        if kind == "report":
            files = study_files(study_report(store, study, scoring))
        else:
            files = export_files(store, study, kind, scoring, asked.test_runs)
    if kind == "xlsx":
        return f"{study.name}.xlsx", next(iter(files.values()))
    return f"{study.name}-{kind}.zip", zipped(files)
