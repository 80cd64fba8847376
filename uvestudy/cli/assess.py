"""`uvestudy assess`."""

import hashlib
import textwrap
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from uvestudy.cli import render
from uvestudy.cli.commands import Call, Commands
from uvestudy.cli.terminal import count, note
from uvestudy.engines.calls import concurrently
from uvestudy.errors import Refusal
from uvestudy.files.text import counted
from uvestudy.pcot.advice import Intent
from uvestudy.pcot.text import HEADINGS

if TYPE_CHECKING:
    from uvestudy.api import Assessor, Judged
    from uvestudy.engines.journal import Journal
    from uvestudy.files.folders import ImageFile

_WORST_SHAPES = 5


def register(commands: Commands) -> None:
    parser = commands.add("assess", assess)
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="images, clips, 3D characters, folders or ZIP archives"
    )
    parser.add_argument(
        "--decoding",
        choices=["free", "guided", "expected"],
        help="free is the paper's; guided feeds the headings; expected also averages each score "
        "(guided; free for a remote model, and expected for an adapter that learnt from soft labels)",
    )
    parser.add_argument(
        "--scores-from",
        metavar="lite",
        help="keep only the model's words, with the scores and cues of lite or lite:FILE",
    )
    parser.add_argument("--batch-size", type=count, metavar="N", help="images that a VLM takes at once (default: 16)")
    parser.add_argument("--output", type=Path, metavar="FILE", help="keep the JSON lines here, and resume from them")
    parser.add_argument(
        "--no-face-check", action="store_true", help="do not load the lite engine to check a VLM's pictures for a face"
    )
    parser.add_argument("--every", type=count, metavar="N", help="take every Nth frame of a clip (default: up to 24)")
    parser.add_argument("--character", action="store_true", help="these are characters: no note about real people")
    parser.add_argument("--style-meant", action="store_true", help="give no hints that would change the style")
    parser.add_argument("--rest-pose", action="store_true", help="give no hints that would change the expression")
    parser.add_argument(
        "--try-hints", action="store_true", help="make each hint's edit, and assess it before advising it"
    )
    parser.add_argument("--sweep", action="store_true", help="also assess a 3D character's views and expressions")
    render.add_pose_options(parser)


def assess(call: Call) -> int:
    """Assess faces in four stages.

    A video or an animation is judged frame by frame, and gets the answer for its worst frame. A 3D character (GLB, VRM,
    FBX, or a glTF with its files in a ZIP) is judged in its rest pose from the front, and --sweep adds its shapes,
    worst first. An image that fails is reported and the others go on; the exit status is then 1.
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
        scores_from=args.scores_from,
        max_tokens=call.settings.max_tokens,
    )
    journal = args.output and Journal(args.output, {"model": assessor.name, "decoding": args.decoding or "default"})
    if journal:
        journal.require_version(assessor.version)
    if not call.json:
        print(textwrap.fill(f"Model: {assessor.name}. {assessor.standing}", 100), end="\n\n")
    failed = 0
    for line in tqdm(_lines(assessor, files, journal, args), total=len(files), unit="image", leave=False, disable=None):
        failed += "error" in line
        with tqdm.external_write_mode():
            call.show(line, _as_text(line))
    if journal:
        journal.put_in_order(file.path for file in files)
    if failed:
        note(f"{failed} of {counted(len(files), 'image')} could not be assessed.")
    return 1 if failed else 0


def _files(paths: list[Path]) -> list["ImageFile"]:
    """A path that holds no image fails in its turn, as an unreadable image does; if none holds any, nothing starts."""
    from uvestudy.api import assessable_files
    from uvestudy.files.folders import ImageFile

    files, refusals = [], []
    for path in paths:
        try:
            files += assessable_files(path)
        except Refusal as refusal:
            refusals.append(refusal)
            files.append(ImageFile(path.name, str(path), partial(_raise, refusal)))
    if len(refusals) == len(paths):
        raise Refusal("\n".join(map(str, refusals)))
    return files


def _lines(
    assessor: "Assessor", files: list["ImageFile"], journal: "Journal | None", args: Namespace
) -> Iterator[dict[str, Any]]:
    kinds = [_kind(file) for file in files]
    hashes = [_fingerprint(file, kind, args) if journal else "" for file, kind in zip(files, kinds, strict=True)]
    kept = [journal.find(file.path, sha256) if journal else None for file, sha256 in zip(files, hashes, strict=True)]
    intent = Intent(style_meant=args.style_meant, rest_pose=args.rest_pose, character=args.character)

    def keep(file: "ImageFile", sha256: str, judge: Callable[[], "Judged | Refusal"]) -> dict[str, Any]:
        try:
            if isinstance(judged := judge(), Refusal):
                raise judged
            judged = judged.as_character() if args.character else judged
            line = {"image": file.path, **judged.to_json(intent, assessor.lite() if args.try_hints else None)}
        except Refusal as refusal:
            return {"image": file.path, "error": str(refusal)}
        return journal.add(line, sha256, assessor.version) if journal else line

    jobs = list(zip(files, hashes, kinds, kept, strict=True))
    waiting = [(file, sha256) for file, sha256, kind, line in jobs if kind == "still" and not line]
    stills: Iterator[dict[str, Any]]
    if (at_once := assessor.calls_at_once) > 1:
        # Each thread keeps its own answer, so that none that was paid for waits behind a slow call.
        stills = concurrently(
            lambda job: keep(*job, assessor.judge_stills(job[:1]).__next__), waiting, at_once, in_order=True
        )
    else:
        stream = assessor.judge_stills(file for file, _ in waiting)
        stills = (keep(*job, stream.__next__) for job in waiting)
    for file, sha256, kind, line in jobs:
        judge = partial(assessor.judge, file, args.sweep, args.every, render.pose_of(args))
        yield line or (next(stills) if kind == "still" else keep(file, sha256, judge))


def _kind(file: "ImageFile") -> Literal["still", "clip", "character"]:
    """A file that cannot be opened counts as a clip, and its refusal then comes in its turn."""
    from uvestudy.characters.files import is_character
    from uvestudy.files.clips import open_clip

    if is_character(file):
        return "character"
    try:
        return "clip" if file.read and open_clip(file.read(), file.relative) else "still"
    except Refusal:
        return "clip"


def _fingerprint(file: "ImageFile", kind: str, args: Namespace) -> str:
    """A hash of a picture's pixels or another file's bytes, and of the options that change its line."""
    from uvestudy.characters.files import on_disk

    options = "".join(name for name in ("style_meant", "rest_pose", "try_hints") if getattr(args, name))
    options += {"still": "", "clip": f"every {args.every}", "character": f"{render.pose_of(args)} {args.sweep}"}[kind]
    try:
        if kind == "still":
            digest = hashlib.sha256(file.load().tobytes())
        else:
            with on_disk(file) as path, path.open("rb") as content:
                digest = hashlib.file_digest(content, "sha256")
    except (Refusal, OSError):
        return ""
    digest.update(options.encode(errors="replace"))
    return digest.hexdigest()


def _as_text(line: dict[str, Any]) -> str:
    rows = [(f"{name.capitalize()}:", line[name]) for name in ("error", "warning", "note", "verdict") if line.get(name)]
    rows += _timeline(line) if "frames" in line else []
    for name, heading in HEADINGS.items():
        if part := line.get(name):
            rows.append((f"{heading:<15}{part['score']:.1f}" if part.get("score") else heading, part["text"]))
    for number, cue in enumerate(sorted(line.get("cues", ()), key=lambda cue: -abs(cue["effect"] or 0))):
        effect = cue["polarity"] if cue["effect"] is None else f"{cue['effect']:+.2f}"
        rows.append((f"{'' if number else 'Cues':<9}{effect:>9}", cue["text"]))
    for number, hint in enumerate(line.get("hints", ())):
        gain = "" if hint["gain"] is None else f"{hint['gain']:+.2f}"
        rows.append((f"{'' if number else 'Hints':<9}{gain:>9}", hint["advice"]))
    rows += _worst_shapes(line["shapes"]) if "shapes" in line else []
    wrapped = (
        textwrap.fill(text, 100, initial_indent=f"  {label:<20}", subsequent_indent=" " * 22) or f"  {label}"
        for label, text in rows
    )
    return "\n".join([line["image"].encode(errors="replace").decode(), *wrapped, ""])


def _timeline(line: dict[str, Any]) -> list[tuple[str, str]]:
    """A bar of affinity for each frame."""
    rows = {number: (f"Frame {number}", "could not be assessed") for number in line.get("failed_frames", ())}
    for frame in line["frames"]:
        number, affinity = frame["frame"], frame["affinity"] or 0
        doubt = " (doubtful picture)" if number in line.get("doubtful_frames", ()) else ""
        rows[number] = (f"Frame {number:<9}{affinity:.1f}", "#" * round(8 * affinity) + doubt)
    worst = f"The answer below is for frame {line.get('worst_frame')}, which has the lowest affinity."
    return [*(rows[number] for number in sorted(rows)), ("Worst frame:", worst)]


def _worst_shapes(shapes: list[dict[str, Any]]) -> list[tuple[str, str]]:
    faulty = [shape for shape in shapes if shape["faults"]]
    rows = [("Sweep:", f"{len(faulty)} of {counted(len(shapes), 'pose')} showed a fault that the rest pose lacks.")]
    for shape in faulty[:_WORST_SHAPES]:
        reasons = " ".join(f"{fault['text'].rstrip('.')}." for fault in shape["faults"])
        rows.append((f"{shape['affinity'] or 0:>18.1f}", f"{shape['shape']}: {reasons}"))
    return rows


def _raise(refusal: Refusal) -> NoReturn:
    raise refusal
