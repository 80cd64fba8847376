"""What people and models said about a study's images."""

from dataclasses import dataclass

from uvestudy.stats.conventions import HUMAN
from uvestudy.store import models as model_rows
from uvestudy.store.database import Store
from uvestudy.store.models import Model, ModelText
from uvestudy.study.answers import answers_of
from uvestudy.study.studies import Study


@dataclass(frozen=True)
class Description:
    """One cue that a participant typed, or a model's whole affinity text. `source` is "human" or the model's name."""

    stimulus_id: int
    source: str
    participant_id: int | None
    text: str


def descriptions(store: Store, study: Study) -> list[Description]:
    """The cues of the participants who count, then each model's texts. A model's failures have none."""
    human = [
        Description(answer.trial.stimuli[0], HUMAN, answer.participant.id, cue)
        for answer in answers_of(store, study, "cues")
        for cue in answer.response["cues"]
    ]
    return human + [Description(t.stimulus_id, t.model, None, t.text) for t in model_texts(store, study) if t.text]


def models_of(store: Store, study: Study) -> list[Model]:
    with store.read() as db:
        return model_rows.of_study(db, study.id)


def model_texts(store: Store, study: Study) -> list[ModelText]:
    with store.read() as db:
        return model_rows.texts(db, study.id)
