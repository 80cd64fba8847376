"""The models entered in a study: their names, their place in the blind pool, and their removal."""

from dataclasses import replace

from uvestudy.engines.specs import parse_spec
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.text import folded, plain_name
from uvestudy.library import Stimulus
from uvestudy.stats.conventions import HUMAN
from uvestudy.store import coding, events
from uvestudy.store import models as rows
from uvestudy.store.database import Db, Store
from uvestudy.store.models import Model, Setup
from uvestudy.study.studies import Study, sample_of

_MAX_NAME = 200
MAX_TEXT = 20_000
# Texts are in another language if that explains them better than the study's by this much log-likelihood, and by this
# share of it. The margins keep a few words, or a closely related language, from counting.
_LANGUAGE_MARGIN, _LANGUAGE_SHARE = 10, 0.1
OFF_LANGUAGE = "Its texts are not in the study's language, which would give them away, so they are not coded."


def can_ask_again(model: Model) -> bool:
    """Whether it takes a prompt, can be loaded again, and has not had the participants' own instruction."""
    setup = model.setup
    is_prompted = bool(setup.prompt) and parse_spec(setup.spec).kind not in ("default", "calibrated")
    return is_prompted and setup.prompt_name != "participants" and setup.left_out != "asked again"


def second_name(model: Model) -> str:
    return f"{model.name.removesuffix(f' ({model.setup.prompt_name})')} (participants)"


def coded_texts(db: Db, study: Study, name: str) -> set[str]:
    """The model's texts about the images that the study shows."""
    return {text.text for text in rows.texts(db, study.id) if text.model == name and text.text}


def check_language(db: Db, study: Study, model: Model) -> bool:
    """Whether the model's stored texts are in the study's language, which decides its place in the pool."""
    fits = in_language(study, coded_texts(db, study, model.name))
    admit(db, model, fits)
    return fits


def admit(db: Db, model: Model, is_in_language: bool) -> None:
    """Keep a model out of the blind pool while its texts are not in the study's language."""
    if model.setup.left_out != "asked again":
        rows.set_left_out(db, model.id, "" if is_in_language else "language")


def in_language(study: Study, texts: set[str]) -> bool:
    import py3langid

    if not texts:
        return True
    likelihoods = dict(py3langid.rank("\n".join(sorted(texts))))
    best = max(likelihoods, key=likelihoods.__getitem__)
    if (own := likelihoods.get(study.words["language"].lower().partition("-")[0])) is None:
        return best != "en"  # Of a language that it does not know, the detector can tell only that much.
    return bool(likelihoods[best] - own <= max(_LANGUAGE_MARGIN, _LANGUAGE_SHARE * abs(own)))


def remove_model(store: Store, study: Study, name: str, actor: str = "") -> None:
    with store.write() as db:
        model = next((model for model in rows.of_study(db, study.id) if model.name == name), None)
        if model is None:
            raise Refusal(f"{study.name} has no texts from a model called “{name}”.")
        require_uncoded(db, study, model)
        rows.remove(db, model.id)
        for first in rows.of_study(db, study.id):
            if first.setup.left_out == "asked again" and second_name(first) == name:
                check_language(db, study, replace(first, setup=Setup()))
        events.record(db, "model removed", study_id=study.id, actor=actor, model=name)


def require_uncoded(db: Db, study: Study, model: Model) -> None:
    if coding.first_decision_at(db, study.id) and any(p.model_id == model.id for p in coding.pieces(db, study.id)):
        raise Refusal(f"Coding of the texts of {model.name} has begun, so they stay: agreement rests on them.")


def sample_images(store: Store, study: Study) -> list[Stimulus]:
    if images := [sampled.stimulus for sampled in sample_of(store, study)]:
        return images
    raise Refusal(f"{study.name} has no images of its own to describe.")


def model_named(db: Db, study: Study, name: str, origin: str, standing: str, hashes: tuple[str, ...]) -> Model:
    if folded(name := plain_name(name)) == HUMAN or not 0 < len(name) <= _MAX_NAME:
        raise Refusal(f"A model cannot be called “{name[:_MAX_NAME]}”. Give it a short name other than “{HUMAN}”.")
    model = rows.ensure(db, study.id, name, origin, standing, hashes)
    if (model.origin, model.standing) != (origin, standing):
        cure = Remedy("Remove that model first, or give this one a name of its own (", Option("as"), ").")
        raise Refusal(f"{study.name} has texts from another model called “{name}”. " + cure)
    return model
