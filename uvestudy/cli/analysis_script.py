"""The command line that the scripts in `analysis/` share, so that each script is its analysis and nothing else."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from uvestudy import __version__
from uvestudy.cli.table_options import add_table_options, table_options
from uvestudy.errors import Refusal
from uvestudy.files.options import TableOptions
from uvestudy.report.document import Report, Section


def run_script(
    about: str, analyse: Callable[[Path, TableOptions], Sequence[Section]], argv: Sequence[str] | None = None
) -> None:
    """Print the sections that `analyse` makes of a table, and write their page, tables and figures."""
    from uvestudy.report.folder import write_report
    from uvestudy.report.plain import as_text

    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, metavar="TABLE")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write a page, the tables and the figures there")
    add_table_options(parser, ratings=True)
    args = parser.parse_args(argv)
    try:
        sections = analyse(args.table, table_options(args))
        print(as_text(sections))
        if args.out:
            page = write_report(Report(args.table.name, f"uvestudy {__version__}", sections), args.out)
            print(f"Wrote {page}, with its tables and figures beside it.", file=sys.stderr)
    except (Refusal, OSError) as error:
        sys.exit(str(error))
