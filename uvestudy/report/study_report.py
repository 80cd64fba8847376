"""The report of a whole study."""

import time

from uvestudy import __version__
from uvestudy.files.text import visible
from uvestudy.jobs import SILENT, Reporter
from uvestudy.report.analyses import MODEL_CODED, Scoring, marked, scorable
from uvestudy.report.design import all_analyses
from uvestudy.report.document import Paragraph, Report, Section
from uvestudy.report.folder import report_files
from uvestudy.report.formats import day
from uvestudy.report.methods import methods_paragraphs
from uvestudy.report.sections.images import images_section
from uvestudy.report.sections.opening import with_opening
from uvestudy.report.sections.overview import cautions, overview_section
from uvestudy.report.sections.plan import plan_section
from uvestudy.report.study_data import StudyData
from uvestudy.report.word import as_word
from uvestudy.store.database import Store
from uvestudy.study.studies import Study

METHODS = "Methods"
WORD_FILE = "report.docx"


def study_report(store: Store, study: Study, scoring: Scoring, report: Reporter = SILENT) -> Report:
    """Every analysis that the study has data for. Results by source are left out while the coding is blind."""
    data = StudyData(store, study)
    report.progress("Reading the study…")
    sections = [overview_section(data)]
    for analysis in report.each("Computing the results", list(all_analyses(data, scoring))):
        sections += analysis.sections()
    sections.append(plan_section(data, scoring.min_support))
    sections.append(Section(METHODS, [Paragraph(text) for text in methods_paragraphs(data, scoring)]))
    if scorable(data.consensus):
        sections.append(images_section(data, data.consensus, scoring.min_support, "Each image"))
    elif scorable(data.automatic):
        sections.append(images_section(data, data.automatic, scoring.min_support, f"Each image ({MODEL_CODED})"))
    if study.practice:
        sections = [marked(section, "practice data") for section in sections]
    sections = with_opening(data, sections, cautions(data, scoring.min_support))
    return Report(study.name, f"Results as of {day(time.time())} · uvestudy {__version__}", sections)


def study_files(report: Report) -> dict[str, bytes]:
    """The report's files, with the methods as text to paste, and with the tables as a Word file."""
    methods = next(section for section in report.sections if section.title == METHODS)
    text = "\n\n".join(block.text for block in methods.blocks if isinstance(block, Paragraph))
    return report_files(report) | {"methods.txt": visible(f"{text}\n").encode(), WORD_FILE: as_word(report)}
