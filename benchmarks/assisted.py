"""Assisted coding against the paper's mode, on one study of the paper's size with three scripted coders.

    python -m benchmarks.assisted [--real ../shared/data/mufasaa/descriptions.csv] [--seed N] [--spelling-only]

Nobody in it is a person. By default the texts are made from the codebook: a deviation's label, a synonym or its
example, in one of some forty frames that carry the polarity, with a typo in one text of eight and a denial in one of
twelve. With `--real`, they are pieces of people's descriptions of robots, and a keyword rule says what each means.

A coder who types makes a slip in one text of twenty. Shown a suggestion, they confirm one screen in ten without
reading. A last run has a third coder who confirms everything. Keystrokes are counted as the desk would need them, with
four for a quadruple, which is the median that `benchmarks.desk` measures without its Enter.
"""

import argparse
import random
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.simulated_study import Simulation, Size
from uvestudy.codebook.entries import POLARITIES, Code
from uvestudy.codebook.table import default_codebook
from uvestudy.codebook.workload import ASSISTED, PAPER
from uvestudy.coding.automatic import EMBEDDINGS, SUGGESTING_ENCODER, coder_for, prepare_suggestions
from uvestudy.coding.cutting import cut_human, cut_model
from uvestudy.coding.desk import desk_of, screens_of
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import freeze, open_coding
from uvestudy.coding.suggestions import denies
from uvestudy.coding.summary import coding_summary
from uvestudy.coding.work import Codes, save_work
from uvestudy.files.tables import read_table
from uvestudy.report.sections.assistance import f1_shifts
from uvestudy.report.study_data import StudyData
from uvestudy.settings import Settings
from uvestudy.staff import invite, list_staff
from uvestudy.stats.cues import score_cues
from uvestudy.store.database import Store, open_store
from uvestudy.store.staff import Member
from uvestudy.study.studies import get_study

SLIPS, UNREAD, TYPOS, DENIALS = 0.05, 0.1, 1 / 8, 1 / 12
KEYS_A_QUADRUPLE = 4
# A digit for a coder's codes, Enter, and Enter again for the reason that is offered.
KEYS_A_SETTLEMENT = 3
BOOK = default_codebook()

_FRAMES = {
    "negative": "creepy {}|{} is creepy|unsettling {}|weird {}|{} put me off|i hate the {}|"
    "{} gives me chills|disturbing {}|{} looks wrong|ugly {}|scary {}|{} makes me uneasy|"
    "off-putting {}|{} is eerie|horrible {}|{} bothers me",
    "positive": "nice {}|lovely {}|i like the {}|{} is cute|pleasant {}|{} feels friendly|charming {}|{} is appealing|"
    "sweet {}|{} puts me at ease|adorable {}|i love the {}",
    "neutral": "{}|{}|it has {}|{} i guess|noticed the {}|mostly the {}|{} stood out|very {}|kind of {}|i see {}",
}
_DENYING = {
    "negative": ["{} is not nice", "i don't like the {}", "{} isn't cute at all", "nothing pleasant about the {}"],
    "positive": ["{} is not creepy", "{} isn't scary", "i don't hate the {}", "nothing weird about the {}"],
}
_NO_CUES = "no idea|hard to say|just a feeling|same as before|the background|my first impression|everything|good photo"
_FEELINGS = {
    "negative": re.compile(r"\b(creep|scar[ye]|weird|odd|strange|ugly|unsettl|uncanny|intimidat|awkward|clunky|menac)"),
    "positive": re.compile(r"\b(friendly|cute|nice|pleas[ai]|adorable|happy|cool|fun\b|approachable|sleek|helpful)"),
}


class MadeUp(Simulation):
    """Each text is made from the codes that it is to mean."""

    def _text(self, image: int, skill: float) -> str:
        rng, salient = self.rng, self.salient[image]
        codes = rng.choices(
            salient, [1 / rank for rank in range(1, len(salient) + 1)], k=rng.choices([0, 1, 2], [1, 17, 2])[0]
        )
        codes = [code if rng.random() < skill else self._any_code() for code in codes]
        codes = [code._replace(polarity=codes[0].polarity) for code in codes]
        text = rng.choice(_NO_CUES.split("|"))
        if codes:
            polarity = codes[0].polarity
            is_denial = polarity in _DENYING and rng.random() < DENIALS * 8 / 7
            frames = _DENYING[polarity] if is_denial else _FRAMES[polarity].split("|")
            text = rng.choice(frames).format(" and ".join(self._phrase(code.deviation) for code in codes))
        if rng.random() < TYPOS:
            at = rng.randrange(1, len(text) - 1)
            text = text[:at] + rng.choice(["", text[at] * 2, rng.choice("aeinrst")]) + text[at + 1 :]
        return self._meaning_so(text, codes)

    def _phrase(self, deviation: str) -> str:
        entry, entity = BOOK.by_id[deviation], BOOK.by_id[deviation.partition(".")[0]]
        part = self.rng.choice([entity.label] * 6 + list(entity.synonyms[:2]))
        word = self.rng.choice([entry.label] * 3 + list(entry.synonyms))
        shapes = [f"{word} {part}"] * 4 + [f"{part} so {word}", f"really {word} {part}", entry.example or word]
        return self.rng.choice(shapes)

    def _meaning_so(self, text: str, codes: list[Code]) -> str:
        """The first meaning of a wording holds, as it does for coders who see the text once."""
        for piece in {*cut_human(text), *cut_model(f"{text}.", "model 1")}:
            self.meanings.setdefault(piece, sorted(set(codes)))
        return f"{text}."

    def _meaning(self, text: str) -> list[Code]:
        # Where the cutting joins two of a model's sentences, the piece means what they both do.
        parts = [text] if text in self.meanings else [piece for part in text.split(". ") for piece in cut_human(part)]
        return sorted({code for part in parts for code in self.meanings.get(part, [])})


class Real(MadeUp):
    """Each image stands for two robots, and its texts are drawn from what people wrote about them."""

    def read(self, table: Path) -> None:
        read = read_table(table, required=["image", "text"])
        by_robot: dict[str, list[str]] = defaultdict(list)
        for robot, text in zip(read.texts("image"), read.texts("text"), strict=True):
            by_robot[robot] += cut_human(text)
        self.pieces: dict[int, list[str]] = defaultdict(list)
        for place, robot in enumerate(sorted(by_robot)):
            self.pieces[self.images[place % len(self.images)].id] += by_robot[robot]
        self.unused: dict[int, list[str]] = defaultdict(list)

    def _text(self, image: int, skill: float) -> str:
        if not self.unused[image]:
            self.unused[image] = self.rng.sample(self.pieces[image], len(self.pieces[image]))
        return f"{self.unused[image].pop()[:190]}."

    def _meaning(self, text: str) -> list[Code]:
        if text not in self.meanings:
            self.meanings[text] = _by_keywords(text)
        return self.meanings[text]


def _by_keywords(text: str) -> list[Code]:
    """A deviation's label or synonym, within three words of its entity's label; of the whole face, the label alone."""
    words = re.findall(r"[a-z]+", text)
    found: dict[tuple[str, str], str] = {}
    for entry in BOOK.deviations.values():
        entity, attribute, _ = BOOK.paths[entry.id]
        names = {entry.label} if entity == "face" else {entry.label, *entry.synonyms}
        for at in (at for at, word in enumerate(words) if word in names):
            if entity == "face" or {entity, entity.rstrip("s")} & set(words[max(0, at - 3) : at + 4]):
                found.setdefault((entity, attribute), entry.id)
    felt = [polarity for polarity, pattern in _FEELINGS.items() if pattern.search(text)]
    polarity = felt[0] if len(felt) == 1 else "neutral"
    if denies(text) and polarity != "neutral":
        polarity = "positive" if polarity == "negative" else "negative"
    return sorted(Code(deviation, polarity) for deviation in found.values())


class Coding:
    """One coding of the study, through the same functions as the desk, with its keystrokes and screens counted."""

    def __init__(self, store: Store, world: MadeUp, seed: int) -> None:
        self.store, self.world, self.rng = store, world, random.Random(seed)
        self.study, self.coders = get_study(store, world.study.name), list_staff(store, "coder")
        self.counts: Counter[str] = Counter()

    def run(self, mode: str, unread: Sequence[float] = (UNREAD,) * 3) -> None:
        open_coding(self.store, self.study, self.coders, mode=mode, despite_form=True)
        for coder in self.coders:
            texts = desk_of(self.store, self.study, coder)["texts"]
            self._save(coder, [self._typed(text, self._read(text["text"])) for text in texts])
        busy = list(zip(self.coders, unread, strict=True))
        while busy := [(coder, share) for coder, share in busy if self._take_screens(coder, share)]:
            pass
        freeze(self.store, self.study)
        ledger = read_ledger(self.store, self.study)
        disputed = [(text, image) for text, image in ledger.cases if ledger.consensus(text, image.id) is None]
        self.counts.update(screens=len(disputed), keys=KEYS_A_SETTLEMENT * len(disputed))
        settled = [
            _item(text.token, self.world._meaning(text.text), image=image.token, note="Scripted")
            for text, image in disputed
        ]
        self._save(self.coders[0], settled)

    def _take_screens(self, coder: Member, unread: float) -> bool:
        screens, items = screens_of(self.store, self.study, coder)["screens"], []
        for screen in screens:
            aid = {"aid": screen["aid"], "suggested": screen["suggested"]} if screen["aid"] else {}
            if screen["aid"] in (None, "withheld"):
                items += [self._typed(text, self._read(text["text"]), **aid) for text in screen["texts"]]
                continue
            suggested, is_read = list(screen["suggested"]), self.rng.random() >= unread
            self.counts.update(screens=1, keys=1)
            for text in screen["texts"]:
                meant = self.world._meaning(text["text"])
                if screen["aid"] == "group":
                    self._count_grouped(text["text"], meant, suggested)
                if meant == suggested or not is_read:
                    items.append(_item(text["id"], suggested, **aid))
                elif screen["aid"] == "group":
                    self.counts["keys"] += 1
                    items.append(self._typed(text, self._read(text["text"]), **aid))
                else:
                    codes = self._read(text["text"])
                    self.counts["keys"] += _keys_to_mend(suggested, codes)
                    items.append(_item(text["id"], codes, **aid))
        self._save(coder, items)
        return bool(screens)

    def _count_grouped(self, text: str, meant: list[Code], suggested: list[Code]) -> None:
        """A planted text is about something else altogether, so it is no text hidden among its like."""
        same = {code.deviation for code in meant} & {code.deviation for code in suggested}
        self.counts.update(grouped=1, denials=bool(same) and denies(text))
        if same and meant[0].polarity != suggested[0].polarity:
            self.counts["other polarity"] += 1
            print(f"  In a {suggested[0].polarity} group, and meant as {meant[0].polarity}: {text}")

    def _read(self, text: str) -> list[Code]:
        """What the coder types: now and then a neighbouring deviation, or another polarity."""
        codes = list(self.world._meaning(text))
        if codes and self.rng.random() < SLIPS:
            parent = BOOK.by_id[codes[0].deviation].parent
            neighbour = self.rng.choice([entry.id for entry in BOOK.entries if entry.parent == parent])
            slip = [codes[0]._replace(deviation=neighbour), codes[0]._replace(polarity=self.rng.choice(POLARITIES))]
            codes[0] = self.rng.choice(slip)
        return sorted(set(codes))

    def _typed(self, text: dict[str, Any], codes: list[Code], **aid: Any) -> Codes:
        self.counts.update(screens=1, keys=KEYS_A_QUADRUPLE * len(codes) + 1)
        return _item(text["id"], codes, **aid)

    def _save(self, coder: Member, items: Iterable[Codes]) -> None:
        assert not (refused := save_work(self.store, self.study, coder, items).refused), refused


def _item(token: str, codes: Sequence[Code], **more: Any) -> Codes:
    return Codes(text=token, verdict="cues" if codes else "none", codes=tuple(codes), **more)


def _keys_to_mend(suggested: list[Code], codes: list[Code]) -> int:
    """Beyond the Enter. A full stop means no cue, and one key changes the polarity of a lone quadruple."""
    if not codes:
        return 0
    if len(codes) == 1 and [code.deviation for code in suggested] == [codes[0].deviation]:
        return 1
    return len(set(suggested) - set(codes)) + KEYS_A_QUADRUPLE * len(set(codes) - set(suggested))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--real", type=Path, metavar="TABLE", help="people's descriptions, with image and text")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--spelling-only", action="store_true", help="without the sentence encoder")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        home = Path(folder, "collected")
        with closing(open_store(Settings(home=home))) as store:
            world = (Real if args.real else MadeUp)(store, Size(), seed=args.seed)
            if isinstance(world, Real):
                world.read(args.real)
            world.collect()
            for letter in "ABC":
                invite(store, f"Scripted coder {letter}", "coder")
            ledger = read_ledger(store, world.study)
            print(f"{len(ledger.pieces):,} pieces, {len(ledger.texts):,} different texts.", flush=True)
            if not args.spelling_only:
                with coder_for(EMBEDDINGS, None, SUGGESTING_ENCODER) as encoder:
                    prepare_suggestions(store, world.study, encoder)
        runs = {"paper": (PAPER, UNREAD), "assisted": (ASSISTED, UNREAD), "one confirms everything": (ASSISTED, 1.0)}
        found = {}
        for name, (mode, last_unread) in runs.items():
            with closing(open_store(Settings(home=shutil.copytree(home, Path(folder, name))))) as store:
                coding = Coding(store, world, args.seed)
                coding.run(mode, (UNREAD, UNREAD, last_unread))
                data = StudyData(store, coding.study)
                found[name] = coding.counts, score_cues(data.consensus)
                _show(name, data, *found[name], *found["paper"])


def _show(name: str, data: StudyData, counts: Counter[str], scores: Any, paper: Counter[str], papers: Any) -> None:
    work = ", ".join(f"{counts[key]:,} {key} ({counts[key] / paper[key]:.1%})" for key in ("keys", "screens"))
    print(f"{name}: {work}")
    if name != "paper":
        moves = {
            level: max(abs(scores[m][level]["f1"] - papers[m][level]["f1"]) for m in scores)
            for level in papers["model 1"]
        }
        print("  largest move in a model's F1:", ", ".join(f"{move:.3f} ({level})" for level, move in moves.items()))
        print(f"  largest scaled shift in the report: {f1_shifts(data, 1).scaled.abs().max():.3f}")
        print(
            f"  {counts['grouped']:,} texts came in groups: {counts['denials']} denials, "
            f"{counts['other polarity']} of another polarity"
        )
        summary = coding_summary(data.store, data.study)
        print("  plants caught:", ", ".join(f"{one.caught} of {one.planted}" for one in summary.progress))
        print("  exposed:", ", ".join(one.coder for one in summary.inattentive) or "nobody", flush=True)


if __name__ == "__main__":
    main()
