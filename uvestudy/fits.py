"""Models fitted to the researcher's own ratings, and the one of them that the demo uses.

They are kept in the database, except for an adapter's weights, which are in its folder or, once published, on the Hub.
"""

import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from PIL.Image import Image
from pydantic import TypeAdapter

from uvestudy.dimensions import DIMENSION_LABELS
from uvestudy.engines.base import Engine, GenerativeEngine, assess_and_keep
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.copies import copied_in
from uvestudy.files.text import counted, listed
from uvestudy.files.whole import whole_file
from uvestudy.jobs import SILENT, Reporter
from uvestudy.library import Stimulus, list_stimuli, open_image
from uvestudy.pcot.adapter import ADAPTER_FILE, UNMEASURED, read_adapter_info
from uvestudy.pcot.assessment import Assessment
from uvestudy.store import events, meta
from uvestudy.store.database import Db, Store
from uvestudy.study.ratings import image_measures, mean_ratings
from uvestudy.study.studies import Study, list_studies

if TYPE_CHECKING:
    from uvestudy.engines.fitting import Correction
    from uvestudy.engines.lite import LiteEngine
    from uvestudy.engines.rescaled import Rescaling

# Keys in the `meta` table. The names include those of removed fits, so that none is ever given twice.
_NAMES, _ON_DEMO = "fits", "demo fit"


@dataclass(frozen=True)
class RatedPicture:
    """People's mean ratings of a picture, which is opened only when a model needs it."""

    open: Callable[[], Image]
    phash: str
    ratings: Mapping[str, float]
    sha256: str = ""


@dataclass(frozen=True)
class RatedFaces:
    """The pictures outside the test split. `origin` reads on from "the ratings of 40 faces", unless `name` is given."""

    origin: str
    faces: tuple[RatedPicture, ...]
    test_faces: int
    name: str = ""

    def source(self, faces: int) -> str:
        return self.name or f"the ratings of {faces} faces {self.origin}"


@dataclass(frozen=True)
class Gain:
    """One score's accuracy: of the plain model, and of the fit on faces that were held out from it."""

    dimension: str
    faces: int
    r_before: float
    r_after: float
    r_low: float
    r_high: float
    mae_before: float
    mae_after: float

    def __str__(self) -> str:
        return (
            f"{DIMENSION_LABELS[self.dimension]}: r {self.r_before:.2f} → {self.r_after:.2f} on held-out faces, "
            f"MAE {self.mae_before:.2f} → {self.mae_after:.2f}"
        )


@dataclass(frozen=True)
class Fit:
    """`model` is the plain model's name, or an adapter's folder. `file` is the text of the file that a spec names.

    The kind "calibration", which databases hold, is a rescaling of a generative model's scores.
    """

    name: str
    kind: Literal["refit", "calibration", "adapter"]
    model: str
    about: str
    made_at: float
    gains: tuple[Gain, ...] = ()
    notes: tuple[str, ...] = ()
    file: str = ""
    repository: str = ""


_STORED = TypeAdapter(Fit)


def imported_ratings(store: Store, collection: str = "") -> RatedFaces:
    origin = f"in the collection {collection}" if collection else "that were imported"
    return _rated(store, origin, list_stimuli(store, collection))


def collected_ratings(store: Store, study: Study, affinity: str = "") -> RatedFaces:
    """From the participants who count. `affinity` names a measure to stand for it, such as "eeriness reversed"."""
    if study.practice:
        raise Refusal("The practice study's ratings are not from people, so no model is fitted to them.")
    means = mean_ratings(store, study, {"affinity": affinity})
    faces = [replace(face, ratings=means[face.id]) for face in list_stimuli(store, None) if face.id in means]
    target = f", with {affinity} as their affinity" if affinity not in ("", "affinity") else ""
    return _rated(store, f"in the study {study.name}{target}", faces)


def rated_collections(store: Store) -> list[str]:
    return sorted({face.collection for face in list_stimuli(store, None) if face.ratings})


def rating_studies(store: Store) -> list[Study]:
    """Those in which real participants have begun to rate."""
    begun = (study for study in list_studies(store) if study.frozen_at and not study.practice)
    return [study for study in begun if image_measures(study)]


def _rated(store: Store, origin: str, stimuli: list[Stimulus]) -> RatedFaces:
    """The test split stays out, so that it can still score the fit. Too few faces are refused before any is read."""
    from uvestudy.engines.fitting import require_fittable

    rated = [face for face in stimuli if face.ratings]
    if not rated:
        raise Refusal(f"There are no ratings of faces {origin}. Import some with their images, or run a rating study.")
    faces = [
        RatedPicture(partial(open_image, store, f), f.phash, f.ratings, f.sha256) for f in rated if f.split != "test"
    ]
    require_fittable([face.phash for face in faces], [face.ratings for face in faces])
    return RatedFaces(origin, tuple(faces), len(rated) - len(faces))


def fit_scores(
    engine: Engine, rated: RatedFaces, report: Reporter = SILENT, spec: str = "", store: Store | None = None
) -> Fit:
    """Refit the lite engine, or rescale the scores of any other. The fit has no name until it is kept.

    Another model needs the `spec` that names it, and a `store` that keeps its answers as they come.
    """
    if engine.plain is not engine:
        raise Refusal(f"{engine.name} is fitted already. Choose the plain {engine.plain.name}.")
    notes = [f"Left out {counted(rated.test_faces, 'image')} of the test split."] if rated.test_faces else []
    if isinstance(engine, GenerativeEngine):
        assert store
        rescaling = _rescaling(store, rated, engine, spec, report)
        about, lines, known = f"{engine.name}, rescaled to {rescaling.source}.", rescaling.lines, engine.training_hashes
        fit = Fit("", "calibration", engine.name, about, time.time(), file=rescaling.to_json())
        if failed := len(rated.faces) - len(rescaling.training_hashes):
            notes.append(f"Left out {counted(failed, 'image')} without an answer, which a second fit asks about again.")
    else:
        from uvestudy.engines.lite.refit import refit
        from uvestudy.engines.lite.weights import load_weights

        lite, turns = cast("LiteEngine", engine), report.each("Looking at the faces", rated.faces)
        faces = [(lite.embed(face.open()), face.phash, face.ratings) for face in turns]
        report.progress("Fitting…")
        refitted = refit(faces, rated.source(len(faces)))
        about, lines = f"The lite engine, refitted to {refitted.source}.", refitted.corrections
        fit = Fit("", "refit", "lite", about, time.time(), file=refitted.model_dump_json())
        known = load_weights().record.training_hashes
    if seen := sum(copied_in(face.phash, known) for face in rated.faces):
        notes.append(f"{fit.model} was itself fitted to {seen} of these pictures, so both figures flatter it.")
    gains = tuple(_gain(name, line) for name, line in lines.items())
    if worse := [DIMENSION_LABELS[gain.dimension].lower() for gain in gains if gain.mae_after >= gain.mae_before]:
        notes.append(f"For {listed(worse)}, the fit errs no less than the plain model.")
    return replace(fit, gains=gains, notes=tuple(notes))


def fit_model(
    store: Store, rated: RatedFaces, engine: Engine, spec: str, actor: str = "", report: Reporter = SILENT
) -> Fit:
    """Fit the engine that `spec` names, and keep the result."""
    fit = fit_scores(engine, rated, report, spec, store)
    with store.write() as db:
        return _keep(db, replace(fit, name=_next_name(db, "refit" if fit.kind == "refit" else "rescaled")), actor)


def _gain(name: str, line: "Correction") -> Gain:
    before, after = line.before, line.after
    return Gain(name, after.faces, before.r, after.r, after.r_low, after.r_high, before.mae, after.mae)


def _rescaling(store: Store, rated: RatedFaces, engine: GenerativeEngine, spec: str, report: Reporter) -> "Rescaling":
    from uvestudy.engines.fitting import ScoredFace, fit_corrections
    from uvestudy.engines.rescaled import Rescaling

    version, scores = _scores(store, rated, engine, report)
    faces = [ScoredFace(scores[face.sha256], face.phash, face.ratings) for face in rated.faces if face.sha256 in scores]
    folder = Path(spec).expanduser()
    return Rescaling(
        spec=str(folder.resolve()) if folder.is_dir() else spec,
        name=engine.name,
        version=version,
        decoding=engine.decoding,
        source=rated.source(len(faces)),
        lines=fit_corrections(faces),
        training_hashes=tuple(face.hash for face in faces),
    )


def _scores(
    store: Store, rated: RatedFaces, engine: GenerativeEngine, report: Reporter
) -> tuple[str, Mapping[str, Mapping[str, float]]]:
    """The engine's version, and its scores by each picture's SHA-256.

    They are stored as they come, so a run that was stopped, or ran out of quota, resumes and never pays twice.
    """
    key = "scores " + hashlib.sha256(repr((engine.name, engine.query, engine.decoding)).encode()).hexdigest()
    failures: list[Refusal] = []

    def stored(db: Db) -> tuple[str, dict[str, dict[str, float]]]:
        version, scores = meta.get(db, key, ("", {}))
        return (version, scores) if engine.version in ("", version) else (engine.version, {})

    def keep(face: RatedPicture, result: Assessment | Refusal) -> None:
        if isinstance(result, Refusal):
            failures.append(result)
            return
        with store.write() as db:
            version, scores = stored(db)
            scores[face.sha256] = {name: part.score for name, part in result.parts.items() if part.score is not None}
            meta.put(db, key, (version, scores))

    with store.read() as db:
        known = stored(db)[1]
    # A remote server names its version only when it answers, so one picture is always asked about.
    waiting = [face for face in rated.faces if face.sha256 not in known] or list(rated.faces[:1])
    report.progress(f"Asking {engine.name}", 0, len(waiting))
    with closing(assess_and_keep(engine, waiting, lambda face: face.open(), keep, report.stopping)) as answers:
        for done, _ in enumerate(answers, 1):
            report.progress(f"Asking {engine.name}", done, len(waiting))
    report.progress("Fitting…")
    with store.read() as db:
        version, scores = stored(db)
    if 2 * (answered := sum(face.sha256 in scores for face in rated.faces)) <= len(rated.faces):
        cause = failures[0].message if failures else "Its version has changed, so its earlier answers were dropped."
        raise Refusal(
            f"{engine.name} has scored only {answered} of {len(rated.faces)} faces. " + cause + " Fit again to go on."
        )
    return version, scores


def keep_adapter(store: Store, folder: Path, actor: str = "") -> Fit:
    """List an adapter among the fits, or bring its entry up to date."""
    if (info := read_adapter_info(folder)) is None:
        raise Refusal(f"{folder} is neither a fit's name nor an adapter's folder (it has no {ADAPTER_FILE}).")
    # One in the home folder moves with it.
    folder, home = folder.resolve(), store.home.resolve()
    place = (folder.relative_to(home) if folder.is_relative_to(home) else folder).as_posix()
    with store.write() as db:
        known = next((fit for fit in _every(db) if fit.kind == "adapter" and fit.model == place), None)
        fit = known or Fit(_next_name(db, "adapter"), "adapter", place, "", time.time())
        return _keep(db, replace(fit, about=info.standing or UNMEASURED), actor)


def note_published(store: Store, name: str, repository: str, actor: str = "") -> None:
    with store.write() as db:
        _keep(db, replace(_require(db, name), repository=repository), actor)


def list_fits(store: Store) -> list[Fit]:
    """The newest first."""
    with store.read() as db:
        return _every(db)[::-1]


def get_fit(store: Store, name: str) -> Fit:
    with store.read() as db:
        return _require(db, name)


def spec_of(store: Store, fit: Fit) -> str | None:
    """What to give as a model's spec. None for an adapter whose folder is gone and that was never published."""
    if fit.kind == "adapter":
        folder = store.home.resolve() / fit.model
        return str(folder) if (folder / ADAPTER_FILE).is_file() else fit.repository or None
    content = fit.file.encode()
    # After a restore, a name may come to mean another fit.
    path = store.home.resolve() / "fits" / hashlib.sha256(content).hexdigest()[:8] / f"{fit.name}.json"
    if not path.is_file():
        with whole_file(path) as draft:
            draft.write_bytes(content)
    return f"{'lite' if fit.kind == 'refit' else 'calibrated'}:{path}"


def offered_fits(store: Store) -> dict[str, str]:
    """The name of each usable fit, by its spec."""
    return {spec: fit.name for fit in list_fits(store) if (spec := spec_of(store, fit))}


def demo_fit(store: Store) -> Fit | None:
    with store.read() as db:
        return _find(db, meta.get(db, _ON_DEMO, ""))


def demo_spec(store: Store) -> str | None:
    return spec_of(store, fit) if (fit := demo_fit(store)) else None


def use_on_demo(store: Store, name: str | None, actor: str = "") -> None:
    """None returns to the server's own model. A running server follows at its next answer."""
    if name and spec_of(store, get_fit(store, name)) is None:
        raise Refusal(f"The files of {name} are gone, and it was never published. Train it again.")
    with store.write() as db:
        meta.put(db, _ON_DEMO, name or "")
        events.record(db, "demo model", actor=actor, fit=name)


def remove_fit(store: Store, name: str, actor: str = "") -> None:
    """Texts that it made stay in their studies, and an adapter's folder stays on the disk."""
    with store.write() as db:
        _require(db, name)
        if meta.get(db, _ON_DEMO) == name:
            raise Refusal(Remedy(f"The demo uses {name}. Return to the plain model first (", Option("plain"), ")."))
        meta.put(db, _key(name), {})
        events.record(db, "fit removed", actor=actor, fit=name)


def _next_name(db: Db, prefix: str) -> str:
    return f"{prefix}-{1 + sum(name.startswith(prefix) for name in meta.get(db, _NAMES, []))}"


def _keep(db: Db, fit: Fit, actor: str) -> Fit:
    if fit.name not in (names := meta.get(db, _NAMES, [])):
        meta.put(db, _NAMES, [*names, fit.name])
        events.record(db, "fit", actor=actor, fit=fit.name)
    meta.put(db, _key(fit.name), _STORED.dump_python(fit, mode="json"))
    return fit


def _every(db: Db) -> list[Fit]:
    return [fit for name in meta.get(db, _NAMES, []) if (fit := _find(db, name))]


def _find(db: Db, name: str) -> Fit | None:
    stored = name and meta.get(db, _key(name))
    return _STORED.validate_python(stored) if stored else None


def _require(db: Db, name: str) -> Fit:
    if fit := _find(db, name):
        return fit
    raise Refusal(f"There is no fit called “{name}”. There are: {', '.join(f.name for f in _every(db)) or 'none'}.")


def _key(name: str) -> str:
    return f"fit {name}"
