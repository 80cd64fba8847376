"""Random histories of coding are played beside a plain record, and the methods must say what the record does."""

import math
import re
import statistics
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import permutations

import pytest
from statsmodels.stats.inter_rater import fleiss_kappa

from tests.report.history import History, shares_deviation
from uvestudy.coding import assistance
from uvestudy.coding.blindness import recorded_form
from uvestudy.coding.reading import ledger_in, read_ledger
from uvestudy.errors import Refusal
from uvestudy.report.analyses import Scoring
from uvestudy.report.methods import methods_paragraphs, versions
from uvestudy.report.study_data import StudyData
from uvestudy.stats import text_form
from uvestudy.stats.bootstrap import Resampling

FIGURE = r"(undefined|−?\d*\.\d+)"
LEVELS = {
    "attribute": lambda deviation, _: deviation.rpartition(".")[0],
    "deviation": lambda deviation, _: deviation,
    "polarity": lambda *code: code,
}


class Methods:
    """The text, which remembers what has been read of it, so that no number can go unchecked."""

    def __init__(self, text):
        self.text, self.unread = text, list(text)

    def groups(self, pattern):
        found = list(re.finditer(pattern, self.text))
        for one in found:
            for start, end in one.regs[1:]:
                self.unread[start:end] = " " * (end - start)
        return [one.groups() for one in found]

    def numbers(self, pattern):
        """The whole numbers in each group of the pattern, or None if the text does not have it."""
        found = self.groups(pattern)
        return [list(map(int, re.findall(r"\d+", group or ""))) for group in found[0]] if found else None

    def count(self, pattern):
        """The number in a phrase that is left out when it would be 0."""
        return (self.numbers(pattern) or [[0]])[0][0]

    def edits(self, lead):
        told = "".join(found for (found,) in self.groups(rf"{lead}, the codebook had (.*?)\."))
        return Counter({kind: int(n) for n, kind in re.findall(r"(\d+) ([a-z]+?)s?\b", told)})


def is_figure(told, value):
    if told == "undefined":
        return math.isnan(value)
    return float(told.replace("−", "-")) == pytest.approx(value, abs=0.00051)


def at_level(level, units):
    return [[frozenset(LEVELS[level](*code) for code in codes) for codes in unit] for unit in units]


def alpha(units):
    """Krippendorff's α with the MASI distance, pair by pair as it is defined."""

    def distance(a, b):
        return 0 if a == b else 1 - len(a & b) / len(a | b) * (2 if a < b or b < a else 1) / 3

    values = [value for unit in units for value in unit]
    within = sum(distance(*pair) / (len(unit) - 1) for unit in units for pair in permutations(unit, 2))
    between = sum(distance(*pair) for pair in permutations(values, 2)) / (len(values) - 1)
    return 1 - within / between if between else math.nan


def kappa(units, coders):
    whole = [unit for unit in units if len(unit) == coders]
    kinds = {value for unit in whole for value in unit}
    return fleiss_kappa([[unit.count(kind) for kind in kinds] for unit in whole]) if len(kinds) > 1 else math.nan


def mean_f1(history, model, level, if_suggested):
    named = defaultdict(set)
    for writer, image, text in history.counting:
        if history.outcome(text, image) != "open":
            codes = history.consensus(text, image, if_suggested)
            named[writer if writer in history.failed else "people", image] |= {LEVELS[level](*code) for code in codes}
    pairs = [(own, named.get(("people", image))) for (writer, image), own in named.items() if writer == model]
    scores = [2 * len(own & people) / (len(own) + len(people)) for own, people in pairs if people]
    return statistics.fmean(scores) if scores else 0


def check_people_and_models(history, methods):
    text, people, excluded = methods.text, len(history.people), len(history.excluded)
    assert methods.numbers(r"Of (\d+) participants? who consented, (\d+) finished") == [[people], [people]]
    told = methods.numbers(r"and (\d+) of those \w+ excluded, leaving (\d+)")
    assert told == ([[excluded], [people - excluded]] if excluded else None)
    for name, failed in history.failed.items():
        assert bool(re.search(rf"The same images were described by [^.]*{name}", text)) == (not failed)
        told = methods.numbers(rf"{name} described (\d+) of the (9) images, and gave no answer for (\d+)")
        assert told == ([[9 - failed], [9], [failed]] if failed else None)
        assert bool(re.search(rf"final affinity texts of [^.]*{name}", text)) == (failed < 9)
        assert bool(re.search(rf"{name}[^.]* added after coding began", text)) == (name in history.late_models)
        if "The cue scores of " + name in text:
            own = [(image, one) for writer, image, one in history.pieces if writer == name]
            still_open = sum(history.outcome(one, image) == "open" for image, one in own)
            assert methods.count(rf"of {name} leave out[^.]*?(\d+) images? whose texts have no") == still_open
            assert methods.count(rf"of {name} leave out[^.]*?(\d+) images? for which") == failed


def check_first_pass(history, methods):
    texts, frozen = history.texts, history.texts & set(history.frozen)
    assert methods.numbers(r"The (\d+) pieces came to (\d+) different") == [[len(history.counting)], [len(texts)]]
    rounds = methods.groups(
        rf"round (\d+), (\d+) coders coded (2) texts .*?α = {FIGURE} at the (\w+) level\), and the codebook had (0)"
    )
    assert [(int(told[0]), int(told[1])) for told in rounds] == [(n + 1, r[0]) for n, r in enumerate(history.rounds)]
    for (*_, told, level, _), (_, units) in zip(rounds, history.rounds, strict=True):
        assert is_figure(told, alpha(at_level(level, units)))
    first = [(coder, version) for one in frozen for coder, (_, version) in history.codes_of(one).items()]
    told = methods.numbers(r"image, (\d+) coders? coded the texts.*?polarity(?: \(codebook (.*?)\))?\.")
    assert told == [[len(dict(first))], sorted({version for _, version in first})]
    assert methods.edits("Between the first code and the freeze") == history.edits["during"]
    assert methods.edits("After the first codes were frozen") == history.edits["after"]


def check_form(history, methods):
    with history.store.read() as db:
        recorded = recorded_form(db, history.study)
    told = methods.groups(rf"{FIGURE} for (M\dx)")
    assert [model for _, model in told] == list(recorded)
    assert all(is_figure(accuracy, recorded[model].accuracy) for accuracy, model in told)
    told = methods.groups(rf"(M\dx) \(balanced accuracy {FIGURE} \[{FIGURE}, {FIGURE}")
    assert [model for model, *_ in told] == [model for model, check in recorded.items() if check.picked_out]
    for model, *figures in told:
        assert all(map(is_figure, figures, (recorded[model].accuracy, recorded[model].low, recorded[model].high)))


def check_agreement(history, methods):
    def unaided(one):
        coded = history.codes_of(one).items()
        return {coder: given for coder, given in coded if history.aids[one, coder][0] in (None, "withheld")}

    texts, twice = history.texts, {one for one in history.frozen if len(unaided(one)) > 1}
    told = methods.numbers(r"The codes of (\w+) were frozen .*?, and (\w+) had been coded at least twice")
    assert told == [[] if some == texts else [len(some)] for some in (texts & set(history.frozen), twice & texts)]
    assert methods.count(r"Agreement also covers (\d+)") == len(twice - texts)
    assert methods.count(r"Agreement leaves out (\d+)") == len(twice & history.calibrated)
    usable = [
        {coder: codes for coder, given in unaided(one).items() if (codes := history.carried(*given, at)) is not None}
        for one, at in history.frozen.items()
        if one not in history.calibrated
    ]
    units = [list(unit.values()) for unit in usable if len(unit) > 1]
    assert methods.count(r"which left (\d+) texts? with fewer") == len(twice - history.calibrated) - len(units)
    assert methods.count(r"With a text as the unit \(n = (\d+)\)") == len(units)
    told = methods.groups(rf"α = {FIGURE}(?:, (95)% CI \[{FIGURE}, {FIGURE}\])? and κ = {FIGURE} at the (\w+) level")
    assert [level for *_, level in told] == list(LEVELS) * bool(units)
    for told_alpha, _, low, high, told_kappa, level in told:
        value = alpha(at_level(level, units))
        assert is_figure(told_alpha, value)
        assert not low or float(low.replace("−", "-")) - 0.001 <= value <= float(high.replace("−", "-")) + 0.001
        assert is_figure(told_kappa, kappa(at_level(level, units), len({coder for unit in usable for coder in unit})))


def check_assistance(history, methods):
    frozen = history.texts & set(history.frozen)
    aids = [history.aids[one, coder] for one in frozen for coder in history.codes_of(one)]
    shown = [is_taken for aid, is_taken, _ in aids if aid in ("group", "alone")]
    plants = {
        one: (coder, is_caught)
        for one, (coder, suggested, is_caught) in history.plants.items()
        if one in history.texts and coder in history.coders
        if not any(shares_deviation(codes, suggested) for codes, _ in history.codes_of(one).values())
    }
    for number, *told in methods.groups(r"Coder (\d) caught only (\d+) of (\d+) planted"):
        own = [is_caught for coder, is_caught in plants.values() if coder == int(number) - 1]
        assert list(map(int, told)) == [sum(own), len(own)]
    caught = [is_caught for one, (_, is_caught) in plants.items() if one in frozen]
    withheld = sum(aid == "withheld" for aid, *_ in aids)
    told = methods.numbers(r"Of the (\d+) suggestions? shown, (\d+) .*? caught (\d+) of (\d+) planted .*? For (\d+) t")
    counts = len(shown), sum(shown), sum(caught), len(caught), withheld
    assert told == ([[count] for count in counts] if any(counts) else None)
    for (told,) in methods.groups(rf"F1 by more than {FIGURE}"):
        level = StudyData(history.store, history.study).primary_level
        shifts = [mean_f1(history, name, level, True) - mean_f1(history, name, level, False) for name in history.failed]
        assert is_figure(told, max(map(abs, shifts)))


def check_settling(history, methods):
    outcomes = {(one, image): history.outcome(one, image) for _, image, one in history.counting}
    counts, text = Counter(outcomes.values()), methods.text
    told = methods.numbers(
        r"Of the (\d+) pairs .*?, (\d+) \w+ accepted as coded and (\d+) \w+ settled .*? view(?: \((.*?)\))?(, and \d+)?"
    )
    under = sorted({history.settled[case][1] for case, how in outcomes.items() if how == "settled"})
    still_open = [counts["open"]] if counts["open"] else []
    assert told == [[len(outcomes)], [counts["accepted"]], [counts["settled"]], under, still_open]
    after = {
        deed: methods.count(rf"After scores by source[^.]*?(\d+) (?:more )?[a-z]+ (?:was |were )?{deed}")
        for deed in ("joined", "excluded", "added", "settled")
    }
    assert Counter(after) == history.after_scores + Counter(settled=len(history.settled_late))
    assert [int(n) for (n,) in methods.groups(r"A late batch of (\d+) text")] == [n for n, _ in history.batches[1:]]
    told = methods.groups(r"A late batch of \d+ texts?(?:, by (\d+) participant)?")
    assert [int(n or 0) for (n,) in told] == [n for _, n in history.batches[1:]]
    dropped = {coder for _, coder in history.first} - set(history.coders)
    assert methods.count(r"The codes of (\d+) coders? taken off") == len(dropped)
    claims = {
        "unblinded the results": history.unblinded,
        "frozen before every coder had finished": history.unfinished,
        "passed to the entry that replaced it": any(history.edits[when]["merge"] for when in ("during", "after")),
        "were reopened": any(history.edits[when]["split"] for when in ("during", "after")),
        # Each cell has one image, so there is nothing to compare within it.
        "of the cell": False,
    }
    assert {claim: claim in text for claim in claims} == claims
    if history.unblinded or counts["open"]:
        assert "stayed hidden" not in text
    if counts["open"] and not history.unblinded:
        assert "Precision, recall and F1" not in text


@pytest.mark.parametrize("seed", range(12))
def test_the_methods_say_what_a_random_history_did(store, seed, monkeypatch):
    monkeypatch.setattr(assistance, "PLANTED_SHARE", 0.3)
    monkeypatch.setattr(assistance, "WITHHELD_SHARE", 0.2)
    monkeypatch.setattr(text_form, "FEWEST_TEXTS", 5)
    is_assisted = seed % 2
    history = History(store, seed, cues_each=25 if is_assisted else 4, is_careless=seed % 4 == 1)
    for step in (history.person, history.person, history.model):
        step()
    history.bench.open(despite_form=True, **({"mode": "assisted", "overlap": 0.4} if is_assisted else {}))
    rare = [history.person, history.model, history.exclude, history.drop_coder, history.calibrate, history.unblind]
    usual = [history.code, history.code, history.merge, history.split]
    steps = [*history.rng.choices(rare + 2 * usual, k=7), history.freeze]
    steps += history.rng.choices([*rare, *usual, history.freeze, *[history.settle] * 5], k=5)
    for step in [*steps, history.settle]:
        with suppress(Refusal):
            step()
        history.note_if_done()
        kept = read_ledger(store, history.study)
        with store.read() as db:
            assert +kept.tally == +ledger_in(db, history.study).tally
    scoring = Scoring(resampling=Resampling(100, seed))
    _, _, *paragraphs = methods_paragraphs(StudyData(store, history.study), scoring)
    methods = Methods(" ".join(paragraphs))
    check_people_and_models(history, methods)
    for check in (check_first_pass, check_form, check_agreement, check_assistance, check_settling):
        check(history, methods)
    assert methods.count(r"had a (\d+)% chance") == 40 * is_assisted
    assert methods.numbers(r"named by at least (\d+) .*?\((\d+) resamples, seed (\d+)") in (None, [[1], [100], [seed]])
    names = "|".join(re.escape(f"{name} {version}") for name, version in versions().items())
    methods.groups(rf"({names}|\d+ [A-Z][a-z]+ \d{{4}}|M\dx|F1|scored 0)")
    assert re.findall(r".{0,60}\d.{0,40}", "".join(methods.unread)) == []
