"""`uvestudy study copy`, `study pack` and `study unpack`."""

from pathlib import Path
from typing import TYPE_CHECKING

from uvestudy.cli.commands import ACTOR, Call, Commands
from uvestudy.cli.terminal import note

if TYPE_CHECKING:
    from uvestudy.packing.copies import NewStudy


def register(commands: Commands) -> None:
    parser = commands.add("study copy", copy)
    parser.add_argument("study", metavar="NAME", help="the study to copy")
    parser.add_argument("new", metavar="NEW", help="the copy's name")
    parser = commands.add("study pack", pack)
    parser.add_argument("study", metavar="NAME", help="the study to pack")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the file, such as faces.uvestudy")
    parser = commands.add("study unpack", unpack)
    parser.add_argument("file", type=Path, metavar="FILE", help="a file that `study pack` wrote")
    parser.add_argument("--as", dest="name", metavar="NAME", help="the study's name here (default: its own)")


def copy(call: Call) -> None:
    """Copy a study as a new draft.

    The copy has the same stimuli, blocks, conditions, wording, codebook and plan. It has no participants, models'
    texts, codes or completion codes. The JSON is `{study, stimuli: [{image, cell}]}`.
    """
    from uvestudy.packing.copies import copy_study

    _show(call, copy_study(call.store, call.study, call.args.new, ACTOR))


def pack(call: Call) -> None:
    """Write a study to one file, from which another lab can run it.

    The file holds its stimuli with their ratings, and its blocks, conditions, wording, codebook and plan. It holds no
    answers, completion codes or keys. The JSON is `{file}`.
    """
    from uvestudy.packing.copies import pack_study

    note(*pack_study(call.store, call.study, call.args.out))
    call.show({"file": call.args.out}, f"Wrote {call.args.out}.")


def unpack(call: Call) -> None:
    """Create a draft from a packed study's file, with its stimuli.

    Everything is stored or nothing is, and nothing that is stored already changes. The JSON is that of `study copy`.
    """
    from uvestudy.packing.copies import unpack_study

    _show(call, unpack_study(call.store, call.args.file, call.args.name, ACTOR))


def _show(call: Call, made: "NewStudy") -> None:
    from uvestudy.study.studies import sample_of

    note(*made.notes)
    stimuli = [{"image": one.stimulus.name, "cell": one.cell} for one in sample_of(call.store, made.study)]
    call.show({"study": made.study.name, "stimuli": stimuli}, f"Created {made.study.name} as a draft.")
