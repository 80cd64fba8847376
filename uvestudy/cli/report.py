"""`report` and `export`: a study's results and its data, as files."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from uvestudy.cli.commands import Call, Commands
from uvestudy.cli.section_output import add_resampling_options, resampling
from uvestudy.errors import Refusal
from uvestudy.files.text import visible

if TYPE_CHECKING:
    from uvestudy.report.analyses import Scoring


def register(commands: Commands) -> None:
    parser = commands.add("report", report)
    _add_options(parser, "a folder, a .zip, or an .html or .docx for that file alone (NAME-report)")

    parser = commands.add("export", export)
    _add_options(parser, "a folder, a .zip, or an .xlsx for the workbook (NAME-FORMAT)")
    parser.add_argument(
        "--format",
        choices=("csv", "raw", "xlsx", "spss", "bundle"),
        help="csv (the default) is safe in a spreadsheet; raw keeps every text unchanged; bundle is de-identified",
    )
    parser.add_argument("--test-runs", action="store_true", help="add the pilots, previews and rehearsals")


def _add_options(parser: argparse.ArgumentParser, out: str) -> None:
    parser.add_argument("study", metavar="NAME")
    parser.add_argument("--out", type=Path, metavar="PATH", help=out)
    help = "how many participants must name a cue for it to enter the reference (the locked plan's, or 1)"
    parser.add_argument("--min-support", type=int, metavar="N", help=help)
    add_resampling_options(parser)


def report(call: Call) -> None:
    """Write a study's report: one HTML page, a Word file, tables as CSV and LaTeX, and vector figures."""
    from uvestudy.report.document import Caution, Paragraph
    from uvestudy.report.study_report import study_files, study_report

    study = call.study
    made = study_report(call.store, study, _scoring(call))
    out = call.args.out or Path(f"{study.name}-report")
    written = _write(study_files(made), out)
    cautions = [block.text for section in made.sections for block in section.blocks if isinstance(block, Caution)]
    tables = {table.name: table.frame.to_dict("records") for table in made.tables}
    findings = [block.text for block in made.sections[0].blocks if isinstance(block, Paragraph)]
    lines = [*findings, *(f"Caution: {text}" for text in dict.fromkeys(cautions))]
    lines.append(f"Wrote {written[0]}" + (f" and {len(written) - 1} files beside it." if written[1:] else "."))
    call.show(
        {"files": written, "findings": findings, "cautions": cautions, "tables": tables}, visible("\n".join(lines))
    )


def export(call: Call) -> None:
    """Write a study's data: tidy CSVs with a dictionary, XLSX, SPSS, or a de-identified bundle."""
    from uvestudy.report.exports import export_files

    args = call.args
    study = call.study
    format = args.format or ("xlsx" if args.out and args.out.suffix.lower() == ".xlsx" else "csv")
    files = export_files(call.store, study, format, _scoring(call), args.test_runs)
    written = _write(files, args.out or Path(f"{study.name}-{format}"))
    call.show({"files": written}, "\n".join(f"Wrote {path}" for path in written))


def _scoring(call: Call) -> "Scoring":
    from uvestudy.report.analyses import planned_scoring

    return planned_scoring(call.store, call.study, call.args.min_support, resampling(call.args))


def _write(files: Mapping[str, bytes], out: Path) -> list[Path]:
    from uvestudy.report.folder import write_files, zipped

    suffix = out.suffix.lower()
    if suffix not in (".zip", ".html", ".docx", ".xlsx", ".csv", ".sav", ".pdf"):
        write_files(files, out)
        return [out / name for name in files]
    alike = [content for name, content in files.items() if name.endswith(suffix)]
    if suffix != ".zip" and (len(alike) != 1 or suffix == ".pdf"):
        raise Refusal(f"This is not one {suffix} file, so it cannot be {out}. Give --out a folder or a .zip.")
    write_files({out.name: zipped(files) if suffix == ".zip" else alike[0]}, out.parent)
    return [out]
