"""Copying a study, and packing it into one file from which another lab can run the same study.

The file comes from strangers, so unpacking checks every value, decodes every picture in a child process, writes no
member to the disk under its own name, and stores everything or nothing.
"""

import itertools
import re
import struct
import time
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from uvestudy import __version__
from uvestudy.codebook.entries import Codebook
from uvestudy.codebook.revision import Row, revise, rows_of
from uvestudy.coding.versions import codebook_in, pinned_codebook
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.clips import checked_mp4
from uvestudy.files.folders import member_bytes, open_archive
from uvestudy.files.images import MAX_SIDE
from uvestudy.files.isolation import load_upload
from uvestudy.files.text import counted
from uvestudy.files.whole import whole_file
from uvestudy.jobs import SILENT, Reporter
from uvestudy.library import SWAPPED, NewStimulus, Stimulus, add_rows, keep_files, list_stimuli
from uvestudy.packing.manifest import (
    FORMAT,
    Design,
    Entry,
    Pack,
    PackedStimulus,
    PlanVersion,
    Sampling,
    Swap,
    Version,
    block_collections,
    changed,
    fields_of,
)
from uvestudy.settings import Settings
from uvestudy.store import codebooks, events, images
from uvestudy.store import stimuli as stimulus_rows
from uvestudy.store import studies as study_rows
from uvestudy.store.database import Db, Store, open_store
from uvestudy.study.analysis_plan import PLAN_LOCKED
from uvestudy.study.blocks import MAIN_SET
from uvestudy.study.creation import binnable, checked_name
from uvestudy.study.recruiting import Recruiting
from uvestudy.study.studies import Study, require_study, sample_of, store_design
from uvestudy.study.words import checked_words, default_words
from uvestudy.workshop.sets import recipes_of, record_recipe

SUFFIX = ".uvestudy"

_MANIFEST = "study.json"
_MOST_MANIFEST_BYTES = 20_000_000
_MOST_FILE_BYTES = 50_000_000
# Each is given to one study by its recruiting platform, and whoever knows it can claim pay or credit.
_FOR_PAY = {"platform", "completion_code", "no_consent_code", "failed_checks_code", "completion_url"}


@dataclass(frozen=True)
class NewStudy:
    """The draft that a copy or a file gave, and notes on what its researcher should know or still set."""

    study: Study
    notes: Sequence[str]


def copy_study(store: Store, study: Study, name: str, actor: str = "") -> NewStudy:
    """A draft with the same stimuli and design, and without participants, models' texts, codes or completion codes."""
    with store.write() as db:
        study = require_study(db, study.id)
        cells = {sampled.stimulus.id: sampled.cell for sampled in study_rows.sample(db, study.id)}
        name = _free_name(db, name, "Choose another name.")
        copy = _create(db, _design_of(db, study), name, cells, f"Copied from the study {study.name}", actor)
    return NewStudy(copy, _pay_notes(study))


def pack_study(store: Store, study: Study, path: Path) -> list[str]:
    """Write the study's file, and return notes on what it leaves out."""
    with store.read() as db:
        design = _design_of(db, require_study(db, study.id))
    cells = {sampled.stimulus.id: sampled.cell for sampled in sample_of(store, study)}
    named = block_collections(study.blocks)
    recipes = {name: found for name in sorted({*named, *study.collections}) if (found := recipes_of(store, name))}
    library = list_stimuli(store, None, study.practice)
    shown = [one for one in library if one.id in cells or one.collection in named or one.collection in recipes]
    means: Mapping[int, Mapping[str, float]] = {}
    if source := design.sampling.ratings_from:
        # The rating study's answers stay here, so its means travel as the stimuli's ratings.
        means = binnable(store, shown, source, design.sampling.axes)
        design = changed(design, sampling=changed(design.sampling, ratings_from=None))
    paths = {one.id: images.image_path(store, one.clip_sha256 or one.sha256) for one in shown}
    stimuli = [
        {field: getattr(one, field) for field in ("collection", "name", "levels", "category", "split")}
        | {"file": f"files/{paths[one.id].name}", "ratings": means.get(one.id, one.ratings)}
        | {"sampled": one.id in cells, "cell": cells.get(one.id)}
        for one in shown
    ]
    with _checking(f"{study.name} cannot be packed."):
        contents = {"format": FORMAT, "made_by": f"uvestudy {__version__}", "study": design, "stimuli": stimuli}
        pack = Pack.model_validate(contents | {"recipes": recipes})
    try:
        with whole_file(path) as draft:
            with zipfile.ZipFile(draft, "w") as archive:
                archive.writestr(_MANIFEST, pack.model_dump_json(indent=1, exclude_unset=True), zipfile.ZIP_DEFLATED)
                for file in sorted(set(paths.values())):
                    archive.write(file, f"files/{file.name}")
            # A file past the limits would only be refused in the other lab.
            open_archive(draft, path.name).close()
    except OSError as error:
        raise Refusal(f"{path} cannot be written ({error.strerror}). Give the name of a file.") from None
    return _pay_notes(study)


def unpack_study(
    store: Store, path: Path, name: str | None = None, actor: str = "", report: Reporter = SILENT
) -> NewStudy:
    """Store the file's study as a draft, under its own name unless one is given. Nothing stored is changed."""
    rename = Remedy("Give it another name (", Option("as"), ").")
    with _opened(path) as archive, images.changing_files(store) as files:
        pack = _read_manifest(archive, path.name)
        with store.read() as db:
            name = _free_name(db, name or pack.study.name, rename)
        kept = [keep_files(files, _stimulus(archive, one)) for one in report.each("Checking the stimuli", pack.stimuli)]
        with store.write() as db:
            name = _free_name(db, name, rename)
            stored, renamed = _add_stimuli(db, files, pack, kept, name)
            cells = {stored[one.collection, one.name].id: one.cell for one in pack.stimuli if one.sampled}
            design = _with_collections(pack.study, renamed)
            study = _create(db, design, name, cells, "From the study's file", actor)
            files.publish(db)
    notes = [
        f"The stimuli of {f'the collection {old}' if old else 'the main set'} are in the collection {new}, "
        "since that name holds others here."
        for old, new in renamed.items()
        if old != new
    ]
    return NewStudy(study, [*notes, "Read its wording before you open it: the consent may name the other lab."])


def unpack_job(settings: Settings, path: Path, name: str, actor: str, report: Reporter = SILENT) -> str:
    """`unpack_study` for a child process, with its outcome in words."""
    with closing(open_store(settings)) as store:
        made = unpack_study(store, path, name, actor, report)
        count = counted(len(sample_of(store, made.study)), "stimulus", "stimuli")
    return "\n".join([f"Created {made.study.name} as a draft, with a sample of {count}.", *made.notes])


def _design_of(db: Db, study: Study) -> Design:
    plans = events.of_study(db, study.id, PLAN_LOCKED)
    with _checking(f"{study.name} cannot be copied."):
        return Design(
            name=study.name,
            practice=study.practice,
            seed=study.seed,
            sampling=Sampling.model_validate(study.sampling),
            blocks=list(study.blocks),
            conditions=list(study.conditions),
            words=dict(study.words),
            recruiting=Recruiting.model_validate(study.recruiting.model_dump(exclude=_FOR_PAY)),
            plans=[PlanVersion(text=plan.detail["text"], reason=plan.detail["reason"], at=plan.at) for plan in plans],
            swaps=[fields_of(Swap, swap.detail) for swap in events.of_study(db, study.id, SWAPPED)],
            codebook=[fields_of(Entry, vars(row)) for row in rows_of(codebook_in(db, study))],
        )


def _create(db: Db, design: Design, name: str, cells: Mapping[int, str | None], origin: str, actor: str) -> Study:
    # A text that this version no longer shows is left out, so that an older file still opens.
    words = checked_words({key: text for key, text in design.words.items() if key in default_words()})
    study_rows.add(
        db,
        cells,
        name=name,
        state="draft",
        practice=design.practice,
        seed=design.seed,
        sampling=design.sampling.model_dump(mode="json", exclude_unset=True),
        blocks=[],
        words=words,
        # A file could otherwise send this lab's participants, with their ids, to an address of its own choosing.
        recruiting=design.recruiting.model_dump(exclude=_FOR_PAY),
        created_at=time.time(),
    )
    study = require_study(db, name)
    try:
        store_design(db, study.id, design.blocks, design.conditions)
    except (LookupError, TypeError, ValueError, ArithmeticError):
        raise Refusal("The study's blocks cannot be run on its stimuli. Pack it again.") from None
    events.record(db, "copied", study_id=study.id, actor=actor, origin=origin)
    for plan in design.plans:
        # Whatever happened in the first study, this one has not opened yet.
        detail = {"text": plan.text, "reason": plan.reason, "after_opening": False, "joined": 0}
        events.record_at(db, plan.at, PLAN_LOCKED, study.id, actor, detail)
    for swap in design.swaps:
        events.record(db, SWAPPED, study_id=study.id, actor=actor, removed_id=None, **swap.model_dump())
    _add_codebook(db, study, [Row(**dict(entry), where=" › ".join(entry.path)) for entry in design.codebook], origin)
    return require_study(db, study.id)


def _add_codebook(db: Db, study: Study, rows: Sequence[Row], origin: str) -> None:
    """Version 1 is always the default codebook, so one that differs becomes version 2."""
    default, given = pinned_codebook(db, study), revise(Codebook(), rows).codebook
    if given.entries != default.entries:
        codebooks.add(db, study.id, replace(given, version=default.version + 1), [origin], "")


def _free_name(db: Db, name: str, remedy: str) -> str:
    name = checked_name(name, "a study")
    if study_rows.find(db, name):
        raise Refusal(f"There is already a study called “{name}”. " + remedy)
    return name


def _pay_notes(study: Study) -> list[str]:
    if study.recruiting.model_dump(include=_FOR_PAY, exclude_defaults=True):
        return [f"The completion codes and address stay with {study.name}. The new study needs its own, under Recruit."]
    return []


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    if not path.is_file():
        raise Refusal(f"{path} is no file. Give the file of a packed study.")
    if not zipfile.is_zipfile(path):
        raise Refusal(f"{path.name} is not a whole packed study. Copy it again, or ask for it to be packed again.")
    with open_archive(path, path.name) as archive:
        yield archive


def _member(archive: zipfile.ZipFile, member: str, name: str, most: int) -> bytes:
    try:
        return member_bytes(archive, archive.getinfo(member), name, most)
    except KeyError:
        raise Refusal(f"The file has no {member}, so it is not a whole packed study.") from None


def _read_manifest(archive: zipfile.ZipFile, name: str) -> Pack:
    content = _member(archive, _MANIFEST, f"{_MANIFEST} in {name}", _MOST_MANIFEST_BYTES)
    with _checking(f"{name} does not hold a study that can be used."):
        if (stated := Version.model_validate_json(content).format) > FORMAT:
            raise Refusal(f"{name} has format {stated}, from a later uvestudy than this one. Upgrade, and try again.")
        if re.search(rb"(?<!\\)(\\\\)*\\u0000", content):
            raise Refusal(f"{name} holds a NUL character, which no study does. Ask for it to be packed again.")
        return Pack.model_validate_json(content)


@contextmanager
def _checking(message: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        found = [(".".join(map(str, problem["loc"])), problem["msg"]) for problem in error.errors()[:10]]
        lines = [f"{place[:100] or 'The study'}: {text.removeprefix('Value error, ')}" for place, text in found]
        raise Refusal(message, lines) from None


def _stimulus(archive: zipfile.ZipFile, packed: PackedStimulus) -> NewStimulus:
    content, clip = _member(archive, packed.file, packed.name, _MOST_FILE_BYTES), None
    if packed.file.endswith(".mp4"):
        clip = checked_mp4(content, packed.name)
    # A PNG's size stands at a fixed place. Reading it there keeps thousands of huge ones from being decoded.
    elif not content.startswith(b"\x89PNG") or max(struct.unpack(">II", content[16:24].ljust(8))) > MAX_SIDE:
        raise Refusal(f"{packed.name} is not a picture as uvestudy stores it.")
    image = clip.poster if clip else load_upload(content, packed.name)
    return NewStimulus(packed.name, image, packed.ratings, packed.category, packed.split, packed.levels, clip)


def _add_stimuli(
    db: Db, files: images.FileChange, pack: Pack, kept: Sequence[Mapping[str, Any]], study_name: str
) -> tuple[dict[tuple[str, str], Stimulus], dict[str, str]]:
    """The stored stimuli by the file's collection and name, and the name here of each of the file's collections."""
    stored: dict[tuple[str, str], Stimulus] = {}
    renamed: dict[str, str] = {}
    whole = block_collections(pack.study.blocks)
    in_file = list(dict.fromkeys(one.collection for one in pack.stimuli))
    for collection in in_file:
        values = [own for own, one in zip(kept, pack.stimuli, strict=True) if one.collection == collection]
        taken = {*in_file, *renamed.values()} - {collection}
        for name in _collection_names(collection, study_name, taken):
            held = stimulus_rows.every(db, name, pack.study.practice)
            if not held or _holds(held, values, and_no_more=collection in whole):
                break
        renamed[collection] = name
        if not held:
            held = add_rows(db, files, values, name, pack.study.practice)
            for recipe in pack.recipes.get(collection, ()):
                products = {product.name for product in recipe.products}
                record_recipe(db, name, recipe, [one for one in held if one.name in products])
        stored |= {(collection, one.name): one for one in held}
    return stored, renamed


def _collection_names(own: str, study_name: str, taken: Collection[str]) -> Iterator[str]:
    """The names to try in turn: the collection's own, and then the study's."""
    stem = f"{study_name} {own}"[:56].rstrip(" .-")
    numbered = (f"{stem} {number}" for number in itertools.count(2))
    return (name for name in itertools.chain([own, stem], numbered) if name not in taken)


def _holds(held: Sequence[Stimulus], wanted: Sequence[Mapping[str, Any]], and_no_more: bool) -> bool:
    """Whether a stored collection has these very stimuli, so that it can serve unchanged."""
    by_name = {stimulus.name: vars(stimulus) for stimulus in held}
    has_all = all(own.items() <= by_name.get(own["name"], {}).items() for own in wanted)
    return has_all and (len(held) == len(wanted) or not and_no_more)


def _with_collections(design: Design, renamed: Mapping[str, str]) -> Design:
    """The design with each collection called by its name here."""
    moved = {old: new for old, new in renamed.items() if old != new}
    if not moved:
        return design
    sampling = design.sampling
    if sampling.collections:
        sampling = changed(sampling, collections=[moved.get(name, name) for name in sampling.collections])
    elif sampling.collection in moved:
        sampling = changed(sampling, collection=moved[sampling.collection])
    blocks = [
        replace(block, options=block.options | {"collection": moved[name]})
        if (name := block.options.get("collection")) and name in moved
        else block
        for block in design.blocks
    ]
    groups = {old or MAIN_SET: new for old, new in moved.items()}
    conditions = [
        changed(condition, stimuli=tuple(groups.get(name, name) for name in condition.stimuli))
        for condition in design.conditions
    ]
    return changed(design, sampling=sampling, blocks=blocks, conditions=conditions)
