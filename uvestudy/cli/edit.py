"""`uvestudy edit`, `uvestudy morph` and `uvestudy workshop suggest`: changing single pictures."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uvestudy.cli.commands import Call, Commands
from uvestudy.cli.terminal import count, note
from uvestudy.errors import Refusal

if TYPE_CHECKING:
    from PIL.Image import Image

    from uvestudy.workshop.sources import SourceFace

_LONGEST_SIDE = 6000
_FORMATS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG"},
    ".webp": {"format": "WEBP", "lossless": True},
    **{suffix: {"format": "JPEG", "quality": 95} for suffix in (".jpg", ".jpeg")},
    **{suffix: {"format": "TIFF"} for suffix in (".tif", ".tiff")},
}


def register(commands: Commands) -> None:
    editor, morpher = commands.add("edit", edit), commands.add("morph", morph)
    suggester = commands.add("workshop suggest", suggest)
    commands.add("workshop edits", edits)
    for parser in (editor, suggester):
        parser.add_argument("image", type=Path, metavar="IMAGE", help="a picture of one face")
    suggester.add_argument("--style-meant", action="store_true", help="leave alone what belongs to the face's style")
    suggester.add_argument("--rest-pose", action="store_true", help="the face is at rest, so do not make it smile")
    how = editor.add_mutually_exclusive_group(required=True)
    how.add_argument(
        "--set",
        nargs="+",
        action="extend",
        metavar="EDIT=N",
        help="edits and their values, as `workshop edits` lists them",
    )
    how.add_argument("--instruction", metavar="TEXT", help="have an image model make the change, such as a hint")
    editor.add_argument("--out", type=Path, required=True, metavar="FILE", help="a PNG, JPEG, WebP or TIFF file")
    add_image_model_options(editor)
    morpher.add_argument("ends", nargs=2, type=Path, metavar="IMAGE", help="the first face and the last")
    morpher.add_argument("--steps", type=count, default=7, metavar="N", help="pictures, both ends included (7)")
    morpher.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
    for parser in (editor, morpher, suggester):
        add_landmarks_option(parser)


def add_landmarks_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--landmarks",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="landmarks from the demo's What if page; face.json goes with face.png",
    )


def add_image_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--image-model", default="", metavar="SPEC", help="a Hub id, a folder, or stability:MODEL")
    parser.add_argument("--seed", type=count, default=1, metavar="N", help="the image model's seed (1)")


def edits(call: Call) -> None:
    """List the edits and their ranges."""
    from uvestudy.faces.edits import EDITS

    lines = (
        f"{e.name:<14}{e.low:>4g} {e.low_label:<12}{e.high:>4g} {e.high_label:<22}no change at {e.neutral:g}"
        for e in EDITS.values()
    )
    call.show([vars(known) for known in EDITS.values()], "\n".join(lines))


def edit(call: Call) -> None:
    """Change features of a face. The picture keeps its size and framing."""
    from uvestudy.faces import edits
    from uvestudy.workshop.sources import CONSENT

    args, typed = call.args, edits.typed_levels(call.args.set or ())
    if several := [name for name, values in typed.items() if len(values) > 1]:
        raise Refusal(f"{several[0]} takes one number, with a point for decimals, such as 1.5.")
    settings = edits.checked({name: values[0] for name, values in typed.items()})
    if args.out.suffix.lower() not in _FORMATS or args.out.is_dir():
        raise Refusal(f"{args.out} cannot be written. Give a file whose name ends in {', '.join(_FORMATS)}.")
    if args.out.exists() and args.out.samefile(args.image):
        raise Refusal(f"{args.out} is the picture itself, which would be lost. Give another name.")
    record: dict[str, Any] = {"settings": settings}
    if args.instruction is not None:
        from uvestudy.workshop.generators import instructed

        record = dict(vars(instructed(args.image_model, _whole(args.image), args.instruction, args.seed)))
        image = record.pop("image")
    else:
        image = (
            edits.edit(*_faces([args.image], args.landmarks)[0].marked, settings) if settings else _whole(args.image)
        )
    _save(image, args.out, record)
    note(CONSENT)
    call.show({"image": args.image, "out": args.out, **record}, f"Wrote {args.out}.")


def morph(call: Call) -> None:
    """Morph one face into another, in shape and colour. All the pictures have the size of the first."""
    from uvestudy.workshop.making import flaw_of, morph_between
    from uvestudy.workshop.recipes import MOST_STEPS
    from uvestudy.workshop.sources import CONSENT

    args = call.args
    if not 2 <= args.steps <= MOST_STEPS:
        raise Refusal(f"--steps is {args.steps}. Give 2 to {MOST_STEPS}, which counts both ends.")
    shares = {args.out / f"morph_{step:03d}.png": step / (args.steps - 1) for step in range(args.steps)}
    if set(args.out.glob("morph_*.png")) - shares.keys():
        raise Refusal(f"{args.out} holds a longer morph, part of which would remain. Empty it, or give another folder.")
    first, second = _faces(args.ends, args.landmarks)
    between = morph_between(first, second)
    for path, share in shares.items():
        _save(between.at(share), path, {"morph": share})
    if first.image.size != second.image.size:
        note(f"{second.name} was resized and cropped to the size of {first.name}.")
    if flaw := flaw_of(between, first, second):
        note(flaw)
    note(CONSENT)
    rows = [{"image": path, "morph": share} for path, share in shares.items()]
    call.show(rows, f"Wrote {args.steps} pictures to {args.out}.")


def suggest(call: Call) -> None:
    """Try up to four edits that suit a face, and list the three that the lite engine expects to help most.

    The JSON is a list of {model, settings, gain}, best first. `settings` can be given to `edit --set`.
    """
    from uvestudy.engines.loading import load_lite
    from uvestudy.engines.specs import LITE, parse_spec
    from uvestudy.files.images import load_image
    from uvestudy.workshop import advice
    from uvestudy.workshop.sources import SourceFace, with_landmarks

    args = call.args
    (face,) = with_landmarks([SourceFace(args.image.name, load_image(args.image))], args.landmarks)
    spec = parse_spec(call.settings.model)
    engine = load_lite(spec if spec.kind == "lite" else LITE)
    found = advice.suggest(*face.marked, engine, advice.Intent(args.style_meant, args.rest_pose))
    lines = [
        f"{one.gain:+.2f}  {one.label}: --set {' '.join(f'{name}={value:g}' for name, value in one.settings.items())}"
        for one in found
    ]
    nothing = "No edit that suits this face raises its predicted affinity."
    rows = [{"model": engine.name, "settings": one.settings, "gain": one.gain} for one in found]
    call.show(rows, "\n".join([*lines, advice.PREDICTED] if found else [nothing]))


def _whole(path: Path) -> "Image":
    from uvestudy.files.images import load_image

    image = load_image(path, max_side=_LONGEST_SIDE + 1)
    if max(image.size) > _LONGEST_SIDE:
        raise Refusal(f"{path.name} is past the limit of {_LONGEST_SIDE:,} pixels a side for editing. Shrink it first.")
    return image


def _faces(paths: Sequence[Path], landmarks: Sequence[Path]) -> list["SourceFace"]:
    """At full size. Landmarks belong to the picture as it is usually loaded, which may be smaller."""
    from uvestudy.files.images import load_image
    from uvestudy.workshop.sources import SourceFace, with_landmarks

    wholes, faces = [_whole(path) for path in paths], []
    small = [SourceFace(path.name, load_image(whole)) for path, whole in zip(paths, wholes, strict=True)]
    for face, whole in zip(with_landmarks(small, landmarks), wholes, strict=True):
        scale = (whole.width / face.image.width, whole.height / face.image.height)
        faces.append(replace(face, image=whole, landmarks=face.marked[1].moved(scale)))
    note(*(face.note for face in faces if face.note))
    return faces


def _save(image: "Image", path: Path, record: dict[str, Any]) -> None:
    """A PNG file keeps the record of what made it, as text."""
    import json

    from PIL.PngImagePlugin import PngInfo

    from uvestudy.files.whole import whole_file

    text = PngInfo()
    text.add_text("uvestudy", json.dumps(record))
    with whole_file(path) as draft:
        image.save(draft, pnginfo=text, **_FORMATS[path.suffix.lower()])
