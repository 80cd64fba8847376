"""How well the form of a model's texts tells them from people's: length, function words, punctuation and language."""

import math
import re
import tomllib
import zlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from uvestudy.stats.shares import wilson_interval

# A model can be picked out when its balanced accuracy is above this, and its interval above chance.
PICKED_OUT = 0.7
# With fewer different texts on either side, the check is not made.
FEWEST_TEXTS = 20
# A side with more gives a sample. The paper's 30 participants write fewer, and the interval is set by the smaller side.
MOST_TEXTS = 3000

_LISTS = tomllib.loads(Path(__file__).with_name("function_words.toml").read_text(encoding="utf-8"))
FUNCTION_WORDS = frozenset(word for words in _LISTS.values() for word in words.split())
# Japanese and Chinese have no spaces, so each of their characters counts as a word.
_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+(?:'[a-z]+)?|[^\w\s]")
_LENGTHS = (1, 2, 3, 4, 6, 9, 14, 24)
_FOLDS = 5
_GIVEAWAY_GAP, _GIVEAWAYS_LISTED = 0.2, 5


@dataclass(frozen=True)
class Giveaway:
    """A function word, a mark, a length or a language, and the share of each side's texts that have it."""

    sign: str
    model_share: float
    human_share: float

    def __str__(self) -> str:
        return f"{self.sign} ({self.model_share:.0%} of its texts, {self.human_share:.0%} of people's)"


@dataclass(frozen=True)
class FormCheck:
    """`accuracy` is balanced, so chance is 0.5; `low` and `high` bound it at 95%. `texts` counts the model's."""

    texts: int
    accuracy: float
    low: float
    high: float
    giveaways: tuple[Giveaway, ...]

    @property
    def picked_out(self) -> bool:
        return self.accuracy > PICKED_OUT and self.low > 0.5


def words_and_marks(text: str) -> list[str]:
    return _TOKEN.findall(text.casefold())


def language_of(texts: Iterable[str]) -> str:
    """The two-letter code of the language in which the texts, taken together, are most likely written."""
    import py3langid

    return py3langid.classify(". ".join(texts))[0]


def form_check(human: Collection[str], model: Collection[str]) -> FormCheck | None:
    """Tell the two sides apart by logistic regression on form alone, with five-fold cross-validation.

    Equal texts count once, as they do at the desk, and a text that both sides wrote is left out. Gives None when
    either side has fewer than FEWEST_TEXTS.
    """
    sides = [sample_of_texts(set(human) - set(model)), sample_of_texts(set(model) - set(human))]
    if min(map(len, sides)) < FEWEST_TEXTS:
        return None
    import numpy as np
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    languages = {language_of(side) for side in sides}
    signs = [[_signs(text, languages) for text in side] for side in sides]
    features = DictVectorizer(sparse=False).fit_transform(dict.fromkeys(own, 1) for side in signs for own in side)
    is_model = np.repeat([False, True], [len(side) for side in sides])
    classifier = LogisticRegression(class_weight="balanced", solver="liblinear", random_state=0)
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0)
    right = cross_val_predict(classifier, features, is_model, cv=folds) == is_model
    interval = balanced_accuracy([(side.mean(), len(side)) for side in (right[~is_model], right[is_model])])
    return FormCheck(len(sides[1]), *interval, _giveaways(*signs))


def sample_of_texts(texts: set[str]) -> list[str]:
    """About MOST_TEXTS of them, chosen by a checksum of the wording, so that the same texts give the same sample."""
    return sorted(text for text in texts if zlib.crc32(text.encode()) * len(texts) < MOST_TEXTS << 32)


def balanced_accuracy(sides: Iterable[tuple[float, float]]) -> tuple[float, float, float]:
    """The mean of two shares, each given with its sample size, and the ends of its 95% interval.

    The interval combines the shares' Wilson intervals by recovering their variances (MOVER).
    """
    shares = [(float(share), *wilson_interval(share * n, n)) for share, n in sides]
    mean = sum(share for share, _, _ in shares) / 2
    below = math.hypot(*(share - low for share, low, _ in shares))
    above = math.hypot(*(high - share for share, _, high in shares))
    return mean, mean - below / 2, mean + above / 2


def _signs(text: str, languages: set[str]) -> set[str]:
    tokens = words_and_marks(text)
    words = [token for token in tokens if token[0].isalnum()]
    signs = {f"“{token}”" for token in tokens if token in FUNCTION_WORDS or not token[0].isalnum()}
    signs |= {f"over {length} word{'s' * (length > 1)}" for length in _LENGTHS if len(words) > length}
    # A few words are often put in a wrong language, by their content. So only the two sides' own languages count.
    if len(languages) > 1 and (language := language_of([text])) in languages:
        signs.add(f"the language “{language}”")
    return signs or {"a single word"}


def _giveaways(human: list[set[str]], model: list[set[str]]) -> tuple[Giveaway, ...]:
    by_people, by_model = (Counter(sign for signs in side for sign in signs) for side in (human, model))
    every = [
        Giveaway(sign, by_model[sign] / len(model), by_people[sign] / len(human))
        for sign in sorted(by_people | by_model)
    ]
    every.sort(key=lambda one: -abs(one.model_share - one.human_share))
    # The lengths overlap, so only the most telling of them is listed.
    lengths = [one for one in every if one.sign.startswith("over ")]
    telling = [one for one in every if abs(one.model_share - one.human_share) >= _GIVEAWAY_GAP]
    return tuple(one for one in telling if one not in lengths[1:])[:_GIVEAWAYS_LISTED]
