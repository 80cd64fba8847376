"""A study read from the store into tidy tables. They hold no recruiter id and no participant's secret."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from uvestudy.coding import results
from uvestudy.coding.ledger import Ledger, read_ledger
from uvestudy.coding.summary import Summary, coding_summary
from uvestudy.files.copies import near_copy
from uvestudy.files.headers import DIMENSIONS
from uvestudy.files.text import listed
from uvestudy.stats.cues import FIELDS
from uvestudy.store import events
from uvestudy.store import participants as participant_rows
from uvestudy.store.database import Store
from uvestudy.store.models import Model, ModelText
from uvestudy.store.participants import Participant
from uvestudy.store.stimuli import Stimulus
from uvestudy.store.studies import Sampled
from uvestudy.study.answers import answers_of
from uvestudy.study.baselines import baseline_predictions
from uvestudy.study.descriptions import model_texts, models_of
from uvestudy.study.participants import counts, is_recruited, list_participants
from uvestudy.study.ratings import given_ratings, mean_ratings
from uvestudy.study.stimuli import list_stimuli
from uvestudy.study.studies import Study, get_study, sample_of

_WORD = re.compile(r"\w(?:[\w@.+-]*\w)?")
_SHORTEST_ID = 5


@dataclass(frozen=True)
class StudyData:
    """Each part is read when it is first asked for, and once."""

    store: Store
    study: Study

    @cached_property
    def sample(self) -> list[Sampled]:
        return sample_of(self.store, self.study)

    @cached_property
    def stimuli(self) -> dict[int, Stimulus]:
        return {stimulus.id: stimulus for stimulus in list_stimuli(self.store, None, None)}

    @cached_property
    def everyone(self) -> list[Participant]:
        return list_participants(self.store, self.study)

    @cached_property
    def recruited(self) -> list[Participant]:
        """Those who would count had they finished and not been excluded."""
        return [person for person in self.everyone if is_recruited(person, self.study)]

    @cached_property
    def counted(self) -> list[Participant]:
        return [person for person in self.everyone if counts(person, self.study)]

    @cached_property
    def history(self) -> list[events.Event]:
        with self.store.read() as db:
            return events.of_study(db, self.study.id)

    @cached_property
    def collected_means(self) -> pd.DataFrame:
        means = pd.DataFrame({name: table.mean(axis=1) for name, table in self.collected_ratings.items()})
        return means.rename_axis("image").reset_index()

    @cached_property
    def demographics(self) -> pd.DataFrame:
        """The answers to questions named age and gender, for those who count."""
        asked_once = (a for a in answers_of(self.store, self.study, "questionnaire") if not a.trial.stimuli)
        given = [{name.casefold(): value for name, value in a.response["answers"].items()} for a in asked_once]
        return pd.DataFrame(given, columns=["age", "gender"])

    @cached_property
    def models(self) -> list[Model]:
        return models_of(self.store, self.study)

    @property
    def standings(self) -> list[str]:
        """What each model is, said once for the models of which the same is true."""
        names = defaultdict(list)
        for model in self.models:
            names[model.standing.rstrip(".")].append(model.name)
        return [f"About {listed(models)}: {standing}." for standing, models in names.items() if standing]

    @cached_property
    def model_texts(self) -> list[ModelText]:
        return model_texts(self.store, self.study)

    @cached_property
    def seen_in_training(self) -> dict[str, list[str]]:
        """For each model, the study's images of which it was trained on a copy or a near copy."""
        images = [sampled.stimulus for sampled in self.sample]
        return {
            model.name: [s.name for s in images if any(near_copy(s.phash, seen) for seen in model.training_hashes)]
            for model in self.models
        }

    @cached_property
    def imported_ratings(self) -> pd.DataFrame:
        """Of the whole set from which the study's images were drawn."""
        library = list_stimuli(self.store, practice=self.study.practice) if self.sample else []
        rows = [{"image": stimulus.name, **stimulus.ratings} for stimulus in library if stimulus.ratings]
        return pd.DataFrame(rows, columns=["image", *DIMENSIONS]).dropna(axis=1, how="all")

    @cached_property
    def collected_ratings(self) -> dict[str, pd.DataFrame]:
        """For each dimension that this study's participants rated, a table of images × participants."""
        given, labels = given_ratings(self.store, self.study), {person.id: person.label for person in self.everyone}
        return {
            dimension: pd.DataFrame.from_dict(given[dimension], orient="index", dtype=float)
            .rename(index=lambda key: self.stimuli[key].name, columns=labels)
            .rename_axis("image")
            .sort_index()
            for dimension in DIMENSIONS
            if dimension in given
        }

    @cached_property
    def rated_affinity(self) -> tuple[str, dict[str, float]]:
        """Where the affinity that models are scored against comes from, and its value for each image that has one."""
        images = [sampled.stimulus for sampled in self.sample]
        if imported := {s.name: s.ratings["affinity"] for s in images if "affinity" in s.ratings}:
            return "the imported ratings", imported
        source = get_study(self.store, self.study.sampling.get("ratings_from") or self.study.id)
        means = mean_ratings(self.store, source)
        rated = {s.name: means[s.id]["affinity"] for s in images if "affinity" in means.get(s.id, {})}
        return f"the ratings collected in the study {source.name}", rated

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each rated image and each model that predicts affinity; NaN where it gave none."""
        given = {(t.model, self.stimuli[t.stimulus_id].name): t.scores.get("affinity") for t in self.model_texts}
        scoring = dict.fromkeys(model for (model, _), score in given.items() if score is not None)
        _, rated = self.rated_affinity
        rows = [(image, model, given.get((model, image)), rated[image]) for model in scoring for image in rated]
        rows += baseline_predictions(self.store, self.study).itertuples(index=False, name=None)
        return pd.DataFrame(rows, columns=["image", "model", "predicted", "rated"]).astype({"predicted": float})

    @cached_property
    def ledger(self) -> Ledger:
        """One reading for every table, so that they agree even while coders are at work."""
        return read_ledger(self.store, self.study)

    @cached_property
    def coding(self) -> Summary:
        return coding_summary(self.store, self.study, ledger=self.ledger)

    @cached_property
    def first_codes(self) -> pd.DataFrame:
        return results.first_codes(self.store, self.study, ledger=self.ledger)

    @cached_property
    def guesses(self) -> pd.DataFrame:
        return results.guesses(self.store, self.study, ledger=self.ledger)

    @cached_property
    def consensus(self) -> pd.DataFrame:
        """Empty while results by source are hidden."""
        if self.coding.blind:
            return pd.DataFrame()
        return self._placed(results.consensus_cues(self.store, self.study, ledger=self.ledger))

    @cached_property
    def automatic(self) -> pd.DataFrame:
        if not self.coding.automatic_coder:
            return pd.DataFrame()
        return self._placed(results.automatic_cues(self.store, self.study, ledger=self.ledger))

    def coder_labels(self, names: Iterable[str]) -> list[str]:
        """What the report calls each coder, since it may be published."""
        labels = {name: f"Coder {number}" for number, name in enumerate(self.coding.coders, 1)}
        return [labels.get(name, "Another coder") for name in names]

    def without_ids(self, text: str) -> str:
        """The text without any recruiter id that was typed into it, as participants sometimes do."""
        return _WORD.sub(lambda word: "[recruiter id]" if word[0].casefold() in self._ids else word[0], text)

    @cached_property
    def _ids(self) -> set[str]:
        with self.store.read() as db:
            ids = participant_rows.recruiter_ids(db, self.study.id).values()
        # An id that is a plain word or a small number could as well be an answer.
        return {one.casefold() for one in ids if len(one) >= _SHORTEST_ID and not one.isalpha()}

    def _placed(self, cues: pd.DataFrame) -> pd.DataFrame:
        labels = {str(person.id): person.label for person in self.everyone}
        cells = {sampled.stimulus.name: sampled.cell for sampled in self.sample}
        placed = cues.assign(participant=cues.participant.map(labels), cell=cues.image.map(cells))
        return placed[["image", "cell", "source", "participant", "text_id", "text", *FIELDS]]
