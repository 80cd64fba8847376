"""A study read from the store into tidy tables. They hold no recruiter id and no participant's secret."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd
from PIL import Image

from uvestudy.coding import results
from uvestudy.coding.history import CodingHistory, coding_history
from uvestudy.coding.ledger import Ledger
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.summary import Summary, coding_summary
from uvestudy.dimensions import DIMENSIONS
from uvestudy.files.copies import copied_in
from uvestudy.files.text import listed
from uvestudy.instruments.baselines import baseline_predictions
from uvestudy.library import list_stimuli, open_image
from uvestudy.report.formats import day
from uvestudy.stats.codes import agreement_by_part
from uvestudy.stats.conventions import PRIMARY_LEVEL
from uvestudy.stats.cues import CUE_FIELDS, FITTED, Level, index_cues
from uvestudy.store import coding as coding_rows
from uvestudy.store import events
from uvestudy.store import participants as participant_rows
from uvestudy.store.database import Store
from uvestudy.store.models import Model, ModelText
from uvestudy.store.participants import Participant
from uvestudy.store.stimuli import Stimulus
from uvestudy.store.studies import Sampled
from uvestudy.study.analysis_plan import LockedPlan, locked_plans
from uvestudy.study.answers import answers_of
from uvestudy.study.descriptions import library_of, model_texts, models_of, prediction_images
from uvestudy.study.participants import counts, is_recruited, list_participants
from uvestudy.study.quality import review
from uvestudy.study.ratings import mean_ratings
from uvestudy.study.studies import Study, get_study, sample_of
from uvestudy.study.tasks.questionnaire import QuestionnaireResponse
from uvestudy.study.tasks.rating import RatingResponse

_WORD = re.compile(r"\w(?:[\w@.+-]*\w)?")
_SHORTEST_ID = 5
_THUMBNAIL = 320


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
    def finished(self) -> list[Participant]:
        """Those who count, and those who would had they not been excluded."""
        return [person for person in self.recruited if person.finished_at is not None]

    @cached_property
    def flagged(self) -> set[str]:
        """The labels of those who finished with a sign of careless work."""
        return {work.participant.label for work in review(self.store, self.study, self.finished) if work.flags}

    @cached_property
    def plans(self) -> list[LockedPlan]:
        return locked_plans(self.store, self.study)

    @property
    def primary_level(self) -> str:
        return self.plans[-1].plan.primary_level if self.plans else PRIMARY_LEVEL

    @cached_property
    def thumbnails(self) -> dict[str, Image.Image]:
        """Of the study's images, by name."""
        images = {}
        for sampled in self.sample:
            images[sampled.stimulus.name] = image = open_image(self.store, sampled.stimulus)
            image.thumbnail((_THUMBNAIL, _THUMBNAIL))
        return images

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
        given = [
            {name.casefold(): value for name, value in a.parsed(QuestionnaireResponse).answers.items()}
            for a in asked_once
        ]
        return pd.DataFrame(given, columns=["age", "gender"])

    @cached_property
    def models(self) -> list[Model]:
        return models_of(self.store, self.study)

    @property
    def pooled_models(self) -> list[Model]:
        """Those whose texts are coded."""
        return [model for model in self.models if model.in_pool]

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
    def failures(self) -> dict[str, int]:
        """For each model, the number of the study's images for which it has no answer."""
        answers = {(text.model, text.stimulus_id): text for text in self.model_texts}
        images = [sampled.stimulus.id for sampled in self.sample]
        return {m.name: sum(results.has_failed(m, answers.get((m.name, key))) for key in images) for m in self.models}

    def dates_of(self, model: Model) -> str:
        """The day on which its texts were stored, or the first and the last."""
        times = [text.added_at for text in self.all_model_texts if text.model == model.name] or [model.added_at]
        return " to ".join(dict.fromkeys([day(min(times)), day(max(times))]))

    @cached_property
    def seen_in_training(self) -> dict[str, list[str]]:
        """For each model, the study's images of which it was trained on a copy or a near copy."""
        return {model.name: self.trained_on(model, [one.stimulus for one in self.sample]) for model in self.models}

    def trained_on(self, model: Model, images: Iterable[Stimulus]) -> list[str]:
        return [image.name for image in images if copied_in(image.phash, model.training_hashes)]

    @cached_property
    def imported_ratings(self) -> pd.DataFrame:
        """Of the whole set from which the study's images were drawn."""
        library = library_of(self.store, self.study) if self.sample else []
        rows = [{"image": stimulus.name, **stimulus.ratings} for stimulus in library if stimulus.ratings]
        return pd.DataFrame(rows, columns=["image", *DIMENSIONS]).dropna(axis=1, how="all")

    @cached_property
    def single_ratings(self) -> pd.DataFrame:
        """A row for each participant who finished and each image that they rated, with their first ratings of it."""
        rated = any(block.kind == "rating" for block in self.study.blocks)
        rows = [
            {
                "participant": a.participant.label,
                "image": self.stimuli[a.trial.stimuli[0]].name,
                **a.parsed(RatingResponse).ratings,
            }
            for a in (answers_of(self.store, self.study, "rating", self.finished) if rated else ())
        ]
        table = pd.DataFrame(rows, columns=["participant", "image", *DIMENSIONS]).astype(
            dict.fromkeys(DIMENSIONS, float)
        )
        return table.groupby(["participant", "image"]).first().dropna(axis=1, how="all").reset_index()

    @cached_property
    def counted_ratings(self) -> pd.DataFrame:
        return self.single_ratings[self.single_ratings.participant.isin({person.label for person in self.counted})]

    @cached_property
    def collected_ratings(self) -> dict[str, pd.DataFrame]:
        """For each dimension that this study's participants rated, a table of images × participants."""
        given = {name: self.counted_ratings.dropna(subset=name) for name in self.counted_ratings.columns[2:]}
        return {
            name: rows.pivot(index="image", columns="participant", values=name).rename_axis(columns=None)
            for name, rows in given.items()
            if len(rows)
        }

    @cached_property
    def rated_affinity(self) -> tuple[str, dict[str, float]]:
        """Where the affinity that models are scored against comes from, and its value for each image that has one."""
        images = library_of(self.store, self.study)
        if any("affinity" in sampled.stimulus.ratings for sampled in self.sample):
            return "the imported ratings", {s.name: s.ratings["affinity"] for s in images if "affinity" in s.ratings}
        rating_study = get_study(self.store, self.study.sampling.get("ratings_from") or self.study.id)
        means = mean_ratings(self.store, rating_study)
        rated = {s.name: means[s.id]["affinity"] for s in images if "affinity" in means.get(s.id, {})}
        return f"the ratings collected in the study {rating_study.name}", rated

    @cached_property
    def prediction_images(self) -> list[Stimulus]:
        """The test split, or all rated images. The 3×3 sample is stratified on affinity, which distorts r and R²."""
        images = prediction_images(self.store, self.study) or [sampled.stimulus for sampled in self.sample]
        return [image for image in images if image.name in self.rated_affinity[1]]

    @cached_property
    def all_model_texts(self) -> list[ModelText]:
        """For the study's images, and for the other prediction images."""
        return model_texts(self.store, self.study, beyond_sample=True)

    @cached_property
    def sample_only_models(self) -> set[str]:
        """Those that were asked about fewer than half of the prediction images outside the sample."""
        beyond = {image.id for image in self.prediction_images} - {sampled.stimulus.id for sampled in self.sample}
        asked = Counter(text.model for text in self.all_model_texts if text.stimulus_id in beyond)
        return {model.name for model in self.models if 2 * asked[model.name] < len(beyond)}

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each model that predicts affinity and each image that it is scored on; NaN where it gave none.

        A model is not scored on the images that it was fitted to.
        """
        given = {(t.model, self.stimuli[t.stimulus_id].name): t.scores.get("affinity") for t in self.all_model_texts}
        _, rated = self.rated_affinity
        sample = [sampled.stimulus for sampled in self.sample if sampled.stimulus.name in rated]
        predicting = {model for (model, _), score in given.items() if score is not None}
        rows = []
        for model in (model for model in self.models if model.name in predicting):
            images = sample if model.name in self.sample_only_models else self.prediction_images
            fitted = set(self.trained_on(model, images))
            names = [image.name for image in images if image.name not in fitted]
            rows += [(name, model.name, given.get((model.name, name)), rated[name]) for name in names]
        rows += baseline_predictions(self.store, self.study, self.prediction_images).itertuples(index=False, name=None)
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
    def coding_history(self) -> CodingHistory:
        return coding_history(self.store, self.study, ledger=self.ledger)

    @property
    def scores_visible_at(self) -> float:
        """When scores by source could first be seen; infinity if they have not been."""
        return self.coding_history.scores_visible_at or math.inf

    @cached_property
    def agreement_codes(self) -> pd.DataFrame:
        """The first codes on which agreement is computed, as `stats codes` takes them."""
        return self.as_code_table(results.agreement_codes(self.store, self.study, ledger=self.ledger))

    @cached_property
    def calibration_codes(self) -> pd.DataFrame:
        return results.calibration_codes(self.store, self.study, ledger=self.ledger)

    @cached_property
    def agreement(self) -> pd.DataFrame:
        return agreement_by_part(self.agreement_codes)

    @property
    def level_agreement(self) -> pd.DataFrame:
        """Indexed by level, and empty unless some text was coded twice."""
        if self.agreement_codes.empty:
            return pd.DataFrame(columns=["krippendorff_alpha"])
        return self.agreement.query("scope == 'level' and n > 0").set_index("part")

    @cached_property
    def guesses(self) -> pd.DataFrame:
        return results.guesses(self.store, self.study, ledger=self.ledger, by_model=True)

    @cached_property
    def consensus(self) -> pd.DataFrame:
        """Empty while results by source are hidden."""
        if self.coding.blind:
            return pd.DataFrame()
        return self._placed(results.consensus_cues(self.store, self.study, ledger=self.ledger))

    @cached_property
    def consensus_levels(self) -> dict[str, Level]:
        """The consensus, arranged for scoring. It needs cues from people."""
        return index_cues(self.consensus)

    @cached_property
    def consensus_with_excluded(self) -> pd.DataFrame:
        """The consensus with the cues of excluded participants put back, as far as they were coded."""
        ledger, excluded = self.ledger, {person.id for person in self.finished if person.exclusion is not None}
        if self.coding.blind or not excluded:
            return self.consensus
        with self.store.read() as db:
            theirs = [piece for piece in coding_rows.pieces(db, self.study.id) if piece.participant_id in excluded]
        frozen = [piece for piece in theirs if ledger.all_texts[piece.text_id].frozen_version is not None]
        coded = [piece for piece in frozen if ledger.consensus(ledger.all_texts[piece.text_id], piece.stimulus_id)]
        whole = replace(ledger, pieces=[*ledger.pieces, *coded])
        return self._placed(results.consensus_cues(self.store, self.study, ledger=whole))

    @cached_property
    def suggestions(self) -> pd.DataFrame:
        """Those of assisted coding, with the coders as the report calls them."""
        rows = results.suggestions(self.store, self.study, ledger=self.ledger)
        return rows.assign(coder=self.coder_labels(rows.coder))

    @cached_property
    def cues_if_suggested(self) -> pd.DataFrame:
        return self._placed(results.cues_if_suggested(self.store, self.study, ledger=self.ledger))

    @cached_property
    def automatic(self) -> pd.DataFrame:
        if not self.coding.automatic_coder:
            return pd.DataFrame()
        return self._placed(results.automatic_cues(self.store, self.study, ledger=self.ledger))

    def levels_of(self, cues: pd.DataFrame) -> dict[str, Level]:
        return self.consensus_levels if cues is self.consensus else index_cues(cues)

    def as_code_table(self, codes: pd.DataFrame) -> pd.DataFrame:
        """Coders' codes without their abstentions, their names or the texts' wording."""
        decided = codes[codes.verdict != "unclear"]
        return decided.assign(text=decided.text_id, coder=self.coder_labels(decided.coder))[
            ["text", "coder", *CUE_FIELDS]
        ]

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
        for model, images in self.seen_in_training.items():
            placed.loc[(cues.source == model) & cues.image.isin(images) & (cues.left_out == ""), "left_out"] = FITTED
        categories = {one.stimulus.name: one.stimulus.category for one in self.sample if one.stimulus.category}
        about = ["image", "cell", "category"] if categories else ["image", "cell"]
        return placed.assign(category=cues.image.map(categories))[
            [*about, "source", "participant", "text_id", "text", *CUE_FIELDS, "left_out"]
        ]
