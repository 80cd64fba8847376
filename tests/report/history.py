"""A random history of a study's coding, played beside a plain record of what was done."""

import random
from collections import Counter
from types import SimpleNamespace

from tests.coding.bench import Bench, decision
from tests.factory import take_part
from uvestudy.codebook import edits
from uvestudy.coding import calibration, stages
from uvestudy.coding.assistance import check_of
from uvestudy.coding.desk import screens_of
from uvestudy.coding.versions import change_codebook
from uvestudy.errors import Refusal
from uvestudy.store import models
from uvestudy.store.coding import PLANTED
from uvestudy.study.participants import set_excluded

DEVIATIONS = [
    *("face.likeness.machine", "face.likeness.toy", "skin.material.waxy", "eyes.size.large", "eyes.gaze.staring"),
    *("mouth.expression.smiling", "mouth.overall.absent", "teeth.overall.absent", "teeth.look.bared"),
]
TOPICS = ["hair", "skin", "eyes", "nose", "mouth", "chin", "ears", "brow", "lips", "teeth", "cheek", "neck", "jaw"]


def shares_deviation(codes, others):
    return bool(dict(codes or ()).keys() & dict(others).keys())


class History:
    """Does things to a study, and keeps its own record of them. It never reads a count from the product."""

    def __init__(self, store, seed, cues_each, is_careless):
        self.rng, self.bench = random.Random(seed), Bench(store, coders=3)
        self.store, self.study = store, self.bench.study
        self.entries, self.version, self.heirs = list(DEVIATIONS), 1, []
        self.pieces, self.excluded, self.failed = set(), set(), {}
        self.people, self.coders, self.frozen, self.calibrated = [], [0, 1, 2], {}, set()
        self.first, self.settled, self.aids = {}, {}, {}
        self.edits = {"before": Counter(), "during": Counter(), "after": Counter()}
        self.began = self.unblinded = self.unfinished = False
        self.batches, self.rounds, self.plants, self.cues_each = [], [], {}, cues_each
        self.after_scores, self.scores_seen, self.late_models = Counter(), False, []
        self.settled_late, self.confirming = set(), 1 if is_careless else 0.3

    def person(self):
        usual, given = [self._cue(10) for _ in range(self.cues_each)], {}

        def cues(stimulus_id):
            token = next(image.token for image in self.bench.images if image.id == stimulus_id)
            given[token] = set(self.rng.sample(usual, 3))
            return sorted(given[token])

        self.people.append(person := take_part(self.store, self.study, cues))
        self.pieces |= {(person.id, image, cue) for image, some in given.items() for cue in some}
        self.after_scores["joined"] += self.scores_seen

    def _cue(self, topics):
        return f"{self.rng.choice(TOPICS[:topics])} {self.rng.choice(['here', 'there', 'again', 'too', 'above'])}"

    def model(self):
        name, failing = f"M{len(self.failed)}x", self.rng.sample(self.bench.images, self.rng.choice([0, 0, 2, 9]))
        self.failed[name] = len(failing)
        self.after_scores["added"] += self.scores_seen
        self.late_models += [name] if self.began and len(failing) < 9 else []
        with self.store.write() as db:
            model = models.ensure(db, self.study.id, name, "engine", "", ())
            for image in self.bench.images:
                text = "" if image in failing else self._cue(len(TOPICS))
                models.add_text(db, model.id, image.id, text, {}, None if text else "Timed out.")
                self.pieces |= {(name, image.token, text)} if text else set()

    def exclude(self):
        if len(counting := [person for person in self.people if person.id not in self.excluded]) > 1:
            set_excluded(self.store, counting[-1:], True, "careless")
            self.excluded.add(counting[-1].id)
            self.after_scores["excluded"] += self.scores_seen

    def calibrate(self):
        calibration.start_round(self.store, self.study, 2)
        given = {}

        def codes_for(text):
            given.setdefault(text, []).append(codes := set(self._codes(text, unsure=0)))
            return list(codes)

        for coder in self.coders:
            self.bench.calibrate(coder, codes_for)
        calibration.begin_first_pass(self.store, self.study)
        self.calibrated |= set(given)
        self.rounds.append((len(self.coders), list(given.values())))

    def code(self, coders=None, share=0.7):
        for coder in coders or [self.rng.choice(self.coders)]:
            for item in self.bench.desk(coder)["texts"]:
                if not item["work"] and self.rng.random() < share:
                    self._code(coder, item)
            for screen in screens_of(self.store, self.study, self.bench.coders[coder])["screens"]:
                for item in screen["texts"]:
                    self._code(coder, item, screen)

    def _codes(self, text, unsure=1):
        usual = self.entries[TOPICS.index(text.split()[0]) % len(self.entries)]
        slips = [[(self.entries[0], "positive")], [(usual, "negative"), (self.entries[-1], "neutral")], []]
        return self.rng.choices([[(usual, "negative")], *slips, "Unsure"], [12, 1, 1, 1, unsure])[0]

    def _code(self, coder, item, screen=None):
        text, aid = item["text"], screen and screen["aid"]
        suggested = [tuple(code) for code in screen["suggested"]] if aid else []
        is_shown = aid in ("group", "alone")
        codes = suggested if is_shown and self.rng.random() < self.confirming else self._codes(text)
        helped = {"aid": aid, "suggested": suggested} if aid else {}
        assert not self.bench.save(coder, decision(item["id"], codes, **helped))
        self.began, given = True, None if codes == "Unsure" else set(codes)
        if is_shown and check_of(self.study, SimpleNamespace(text=text)) == PLANTED:
            aid, is_taken = "planted", shares_deviation(given, suggested)
            self.plants[text] = coder, suggested, not is_taken
            if is_taken:
                self.first.pop((text, coder), None)
                return
        self.first[text, coder] = given, self.version
        self.aids[text, coder] = aid, given == set(suggested), suggested

    def drop_coder(self):
        if len(self.coders) > 2 and not self.frozen:
            self.coders.pop()
            self.bench.open(coders=self.bench.coders[:2])

    def merge(self):
        if len(self.entries) > 3:
            gone = self.entries.pop(self.rng.randrange(1, len(self.entries)))
            self._edit("merge", gone, self.entries[0], lambda book: edits.merge(book, gone, self.entries[0]))

    def split(self):
        entry, wording = self.rng.choice(self.entries), edits.Wording(f"new kind {self.version}")
        self._edit("split", entry, None, lambda book: edits.split(book, entry, wording))

    def _edit(self, kind, entry, heir, edit):
        change_codebook(self.store, self.study, edit)
        self.version += 1
        self.heirs.append((self.version, entry, heir))
        self.edits["after" if self.batches else "during" if self.began else "before"][kind] += 1

    def freeze(self):
        if self.rng.random() < 0.7:
            self.code(self.coders, share=1)
        try:
            stages.freeze(self.store, self.study)
        except Refusal:
            stages.freeze(self.store, self.study, unfinished=True)
            self.unfinished = True
        new = self.texts - set(self.frozen)
        self.batches.append((len(new), len({who for who, _, text in self.counting if text in new} - set(self.failed))))
        self.frozen = dict.fromkeys(self.texts, self.version) | self.frozen

    def settle(self):
        cases = self.bench.open_cases()
        cases, codes = cases[: self.rng.choice([3, len(cases), len(cases)])], [(self.entries[-1], "neutral")]
        self.bench.settle(codes, cases)
        if self.scores_seen:
            self.settled_late |= {(case["text"], case["image"]) for case in cases}
        self.settled |= {(case["text"], case["image"]): (set(codes), self.version) for case in cases}

    def unblind(self):
        stages.unblind(self.store, self.study)
        self.unblinded = self.scores_seen = True

    def note_if_done(self):
        """Scores can be seen from the moment that nothing is open."""
        outcomes = {self.outcome(text, image) for _, image, text in self.counting}
        self.scores_seen |= bool(self.frozen) and "open" not in outcomes

    @property
    def counting(self):
        return {piece for piece in self.pieces if piece[0] not in self.excluded}

    @property
    def texts(self):
        return {text for _, _, text in self.counting}

    def carried(self, codes, version, until=None):
        for since, old, new in self.heirs:
            if codes and version < since <= (until or since) and old in dict(codes):
                codes = new and {(new if deviation == old else deviation, sign) for deviation, sign in codes}
        return codes

    def codes_of(self, text):
        return {coder: self.first[text, coder] for coder in self.coders if (text, coder) in self.first}

    def consensus(self, text, image, if_suggested=False):
        """The codes of a case that is not open."""
        settled = self.settled.get((text, image))
        codes = self.carried(*(settled or next(iter(self.codes_of(text).values()))))
        for coder, (_, version) in self.codes_of(text).items():
            aid, _, suggested = self.aids[text, coder]
            if if_suggested and aid == "withheld" and (taken := self.carried(set(suggested), version)) is not None:
                return taken
        return codes

    def outcome(self, text, image):
        if (text, image) in self.settled:
            return "open" if self.carried(*self.settled[text, image]) is None else "settled"
        given = [self.carried(*one) for one in self.codes_of(text).values()]
        agreed = text in self.frozen and given and given[0] is not None and given.count(given[0]) == len(given)
        return "accepted" if agreed else "open"
