"""`uvestudy assess`."""

import hashlib
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from uvestudy.cli.commands import Call, Commands
from uvestudy.cli.terminal import count, note
from uvestudy.errors import Refusal
from uvestudy.pcot.text import HEADINGS

if TYPE_CHECKING:
    from uvestudy.api import Assessor
    from uvestudy.engines.journal import Journal
    from uvestudy.files.folders import ImageFile


def register(commands: Commands) -> None:
    parser = commands.add("assess", assess)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="images, folders or ZIP archives")
    parser.add_argument(
        "--decoding",
        choices=["free", "guided"],
        help="free is the paper's; guided feeds the headings and always parses (default: guided; remote: free)",
    )
    parser.add_argument("--batch-size", type=count, metavar="N", help="images that a VLM takes at once (default: 16)")
    parser.add_argument("--output", type=Path, metavar="FILE", help="keep the JSON lines here, and resume from them")
    parser.add_argument(
        "--no-face-check", action="store_true", help="do not load the lite engine to check a VLM's pictures for a face"
    )


def assess(call: Call) -> int:
    """Assess faces in four stages.

    An image that fails is reported and the others go on; the exit status is then 1.
    """
    from tqdm import tqdm

    from uvestudy.api import Assessor
    from uvestudy.engines.journal import Journal

    args = call.args
    files = _files(args.paths)
    assessor = Assessor(
        call.settings.model,
        base_url=call.settings.base_url,
        decoding=args.decoding,
        batch_size=args.batch_size,
        face_check=not args.no_face_check,
    )
    journal = args.output and Journal(args.output, {"model": assessor.name, "decoding": args.decoding or "default"})
    if not call.json:
        print(textwrap.fill(f"Model: {assessor.name}. {assessor.standing}", 100), end="\n\n")
    failed = 0
    for line in tqdm(_lines(assessor, files, journal), total=len(files), unit="image", leave=False, disable=None):
        failed += "error" in line
        with tqdm.external_write_mode():
            call.show(line, _as_text(line))
    if failed:
        note(f"{failed} of {len(files)} images could not be assessed.")
    return 1 if failed else 0


def _files(paths: list[Path]) -> list["ImageFile"]:
    """A path that holds no image fails in its turn, as an unreadable image does; if none holds any, nothing starts."""
    from uvestudy.files.folders import ImageFile, image_files

    files, refusals = [], []
    for path in paths:
        try:
            files += image_files(path)
        except Refusal as refusal:
            refusals.append(refusal)
            files.append(ImageFile(path.name, str(path), partial(_raise, refusal)))
    if len(refusals) == len(paths):
        raise Refusal("\n".join(map(str, refusals)))
    return files


def _lines(assessor: "Assessor", files: list["ImageFile"], journal: "Journal | None") -> Iterator[dict[str, Any]]:
    hashes = [_pixel_hash(file) if journal else "" for file in files]
    kept = [journal.find(file.path, sha256) if journal else None for file, sha256 in zip(files, hashes, strict=True)]
    results = assessor.assess_many(file for file, line in zip(files, kept, strict=True) if not line)
    for file, sha256, line in zip(files, hashes, kept, strict=True):
        if line:
            yield line
        elif isinstance(result := next(results), Refusal):
            yield {"image": file.path, "error": str(result)}
        else:
            line = {"image": file.path, **result.to_json()}
            yield journal.add(line, sha256) if journal else line


def _pixel_hash(file: "ImageFile") -> str:
    try:
        return hashlib.sha256(file.load().tobytes()).hexdigest()
    except Refusal:
        return ""


def _as_text(line: dict[str, Any]) -> str:
    rows = [(f"{name.capitalize()}:", line[name]) for name in ("error", "warning", "note") if name in line]
    for name, heading in HEADINGS.items():
        if part := line.get(name):
            rows.append((f"{heading:<15}{part['score']:.1f}" if part.get("score") else heading, part["text"]))
    wrapped = (
        textwrap.fill(text, 100, initial_indent=f"  {label:<20}", subsequent_indent=" " * 22) or f"  {label}"
        for label, text in rows
    )
    return "\n".join([line["image"].encode(errors="replace").decode(), *wrapped, ""])


def _raise(refusal: Refusal) -> NoReturn:
    raise refusal
