"""A whole study made up by a seeded script, to time and test the report on. Nobody in it is a person."""

import itertools
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from uvestudy.codebook.entries import POLARITIES, Code
from uvestudy.codebook.table import default_codebook
from uvestudy.coding.blindness import sample_to_guess
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import freeze, open_coding
from uvestudy.coding.work import Guess, save_work
from uvestudy.library import NewStimulus, add_stimuli
from uvestudy.staff import invite
from uvestudy.store import models
from uvestudy.store.coding import PoolText
from uvestudy.store.database import Store
from uvestudy.store.participants import Participant
from uvestudy.store.schema.coding import decisions
from uvestudy.store.staff import Member
from uvestudy.study.blocks import Block
from uvestudy.study.creation import create_study
from uvestudy.study.sampling import Sampling
from uvestudy.study.scripted import play
from uvestudy.study.studies import Study, sample_of, set_state
from uvestudy.study.tasks import task_of
from uvestudy.study.tasks.base import Response, Trial

_SALIENT_CUES = 12


@dataclass(frozen=True)
class Size:
    """The defaults are the paper's."""

    per_cell: int = 5
    participants: int = 30
    models: int = 6


class Simulation:
    """Each image has a few salient cues. Texts name them, and coders read the texts right most of the time."""

    def __init__(self, store: Store, size: Size, blocks: Sequence[Block] | None = None, seed: int = 0) -> None:
        self.store, self.size, self.rng = store, size, random.Random(seed)
        self.deviations = self.rng.sample(sorted(default_codebook().deviations), 80)
        self.meanings: dict[str, list[Code]] = {}
        add_stimuli(store, self._faces())
        draft = create_study(store, "simulated", Sampling(per_cell=size.per_cell), seed=1, blocks=blocks)
        self.study = set_state(store, draft, "open")
        self.images = [sampled.stimulus for sampled in sample_of(store, self.study)]
        self.salient = {image.id: [self._any_code() for _ in range(_SALIENT_CUES)] for image in self.images}
        self.coders: list[Member] = []

    def run(self) -> Study:
        self.collect()
        self.code()
        self.reconcile()
        return set_state(self.store, self.study, "closed")

    def take_part(self, milliseconds: float = 9000) -> Participant:
        # The cues are drawn first, because the order of a participant's trials does not follow the seed.
        cues = {image.id: [self._text(image.id, 0.93) for _ in range(self.rng.randint(1, 3))] for image in self.images}
        others = random.Random(self.rng.random())

        def respond(trial: Trial) -> Response:
            if trial.kind == "cues":
                return {"cues": cues[trial.stimuli[0]]}
            return task_of(trial.kind).simulate(trial.detail, trial.images, others)

        return play(self.store, self.study, respond, "real", milliseconds)

    def collect(self) -> None:
        for _ in range(self.size.participants):
            self.take_part()
        with self.store.write() as db:
            for number in range(self.size.models):
                skill = 0.85 - 0.1 * number
                model = models.ensure(db, self.study.id, f"model {number + 1}", "imported", "Made up by a script.", [])
                for image in self.images:
                    text = " ".join(self._text(image.id, skill) for _ in range(self.rng.randint(3, 7)))
                    affinity = min(5, max(1, self.rng.gauss(image.ratings["affinity"] + 0.1 * number, 1.2 - skill)))
                    models.add_text(db, model.id, image.id, text, {"affinity": affinity})

    def open_desk(self) -> None:
        if not self.coders:
            self.coders = [invite(self.store, f"Scripted coder {letter}", "coder")[0] for letter in "ABC"]
            open_coding(self.store, self.study, self.coders)

    def code(self) -> None:
        """Code and freeze the texts that are not frozen yet."""
        self.open_desk()
        ledger = read_ledger(self.store, self.study)
        texts = [text for text in ledger.texts if text.frozen_version is None]
        for coder in self.coders:
            self._decide(coder, [(text, None, self._reading(text.text)) for text in texts])
            guessed = sample_to_guess(ledger, coder.id, ())
            guesses = [Guess(text=text.token, guess=self.rng.choice(["human", "model"])) for text in guessed]
            save_work(self.store, self.study, coder, guesses)
        freeze(self.store, self.study)

    def reconcile(self) -> None:
        ledger = read_ledger(self.store, self.study)
        disputed = [(text, image) for text, image in ledger.cases if ledger.consensus(text, image.id) is None]
        self._decide(self.coders[0], [(text, image.id, self._meaning(text.text)) for text, image in disputed])

    def _decide(self, coder: Member, work: list[tuple[PoolText, int | None, list[Code]]]) -> None:
        """In one statement: the desk's checks, one decision at a time, would take minutes at the larger sizes."""
        rows = [
            {"text_id": text.id, "stimulus_id": image, "coder_id": coder.id, "key": f"{text.id} {image}"}
            | {"verdict": "cues" if codes else "none", "codes": sorted(set(codes)), "note": "scripted" * bool(image)}
            | {"version": 1, "at": time.time()}
            for text, image, codes in work
        ]
        if rows:
            with self.store.write() as db:
                db.execute(decisions.insert(), rows)

    def _faces(self) -> list[NewStimulus]:
        faces = []
        bins = itertools.product([(1, 2.5), (2.6, 3.4), (3.5, 5)], [(1, 2), (2.1, 3), (3.1, 5)])
        for number, (likeness, affinity) in enumerate(list(bins) * self.size.per_cell):
            ratings = {"human_likeness": self.rng.uniform(*likeness), "affinity": self.rng.uniform(*affinity)}
            for name in ("geometry", "texture", "hair"):
                ratings[name] = min(5, max(1, self.rng.gauss(ratings["human_likeness"], 0.7)))
            noise = Image.frombytes("RGB", (8, 8), self.rng.randbytes(192)).resize((256, 256))
            faces.append(NewStimulus(f"noise{number:03d}.png", noise, ratings))
        return faces

    def _any_code(self) -> Code:
        return Code(self.rng.choice(self.deviations), self.rng.choices(POLARITIES, [2, 1, 5])[0])

    def _text(self, image: int, skill: float) -> str:
        """One sentence, with a number in it so that, as in real studies, few texts are the same."""
        weights = [1 / rank for rank in range(1, _SALIENT_CUES + 1)]
        salient = self.rng.choices(self.salient[image], weights, k=self.rng.choices([0, 1, 2], [1, 16, 3])[0])
        wording = f"Cue {len(self.meanings)}"
        self.meanings[wording.casefold()] = [
            code if self.rng.random() < skill else self._any_code() for code in salient
        ]
        return f"{wording}."

    def _meaning(self, text: str) -> list[Code]:
        return self.meanings.get(text.casefold().rstrip("."), [])

    def _reading(self, text: str) -> list[Code]:
        return [code if self.rng.random() < 0.9 else self._any_code() for code in self._meaning(text)]
