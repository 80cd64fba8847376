"""From a face's features and what the weights predict of them to the Assessment that people read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import variance
from typing import Any

import numpy as np

from uvestudy.dimensions import LOCAL_DIMENSIONS
from uvestudy.engines.lite.cues import THRESHOLD, CueEntry, cues_to_name, read_words
from uvestudy.engines.lite.features import Features
from uvestudy.engines.lite.prompts import kind_shares
from uvestudy.engines.lite.weights import Errors, Prediction
from uvestudy.faces.framing import TURNED_AWAY
from uvestudy.pcot.advice import PLAIN_FAULT
from uvestudy.pcot.assessment import PARTS, REAL_PERSON, Assessment, Breakdown, Cue, Part
from uvestudy.stats.conventions import CONFLICT_CUTS

UNRATED = "No human ratings back this score: it is fitted to a model's labels."
_NO_FACE = (
    "No face was found in this picture, so the scores mean little. Use a picture of one humanoid face that fills "
    "most of the frame."
)
_ANIMAL = "This looks like an animal, not a humanoid face, so the scores mean little."
_UNLIKE_THE_RATED = "No face like this one was rated, so this is the widest interval of any kind, and may not hold."
_WHOLE_PICTURE = "No eyes and mouth could be located, so the whole picture was assessed. Crop it to the head."
# The finder seldom misses a face of these kinds, so where it finds none the head is blank, as a mannequin's is.
_SELDOM_MISSED = ("mesh", "sculpture", "render")
# A share that would be shown as 0.00 is no reason.
_SMALLEST_SHARE = 0.005
# Another face of at least this share of the assessed one's size could be the one that was meant.
_RIVAL = 0.5
_REASONS = 4


@dataclass(frozen=True)
class Screening:
    """`warning` casts doubt on any engine's scores for this picture; `note` is advice that does not."""

    warning: str | None = None
    note: str | None = None


def answer(features: Features, prediction: Prediction, errors: Mapping[str, Errors], model: str = "lite") -> Assessment:
    """`errors` are by kind of face, and give the intervals."""
    screened, is_face = screen(features, prediction), not _no_face_warning(features)
    costly = {key for key, share in prediction.shares.items() if share <= PLAIN_FAULT}
    named = cues_to_name(prediction.probabilities, _is_person(prediction), costly) if is_face else []
    named = [cue for cue in named if abs(prediction.shares[cue.key]) >= _SMALLEST_SHARE]
    named.sort(key=lambda cue: -abs(prediction.shares[cue.key]))
    faceless = dict.fromkeys(PARTS, f"{_wording()['sentences']['faceless']}.")
    worded = texts(prediction, named, features.whole is not None) if is_face else faceless
    explained = prediction.from_human_likeness + prediction.conflict + sum(prediction.shares[cue.key] for cue in named)
    unnamed = {key: share for key, share in prediction.shares.items() if key not in {cue.key for cue in named}}
    unexplained = prediction.scores["affinity"] - explained
    parts: dict[str, Any] = {name: _part(name, text, prediction, errors) for name, text in worded.items()}
    return Assessment(
        model,
        cues=tuple(Cue(c.key, c.seen, c.part, c.polarity, c.hint, c.feature, prediction.shares[c.key]) for c in named),
        warning=screened.warning,
        note=screened.note,
        breakdown=Breakdown(prediction.from_human_likeness, prediction.conflict, unexplained, unnamed),
        face=_box(features) if is_face and features.faces else None,
        noise=prediction.noise,
        strengths=prediction.probabilities if is_face else {},
        kind=prediction.kind if is_face else None,
        **parts,
    )


def screen(features: Features, prediction: Prediction) -> Screening:
    if warning := _no_face_warning(features):
        return Screening(warning)
    notes = [REAL_PERSON] if _is_person(prediction) else []
    if not features.faces:
        notes.append(_WHOLE_PICTURE)
    if len(features.faces) > 1:
        several = f"The picture has {len(features.faces)} faces, and the scores are for the largest. Crop it to choose."
        largest, second = (face.box[2] - face.box[0] for face in features.faces[:2])
        if second >= _RIVAL * largest:
            warning = several
        else:
            notes.append(several)
    return Screening(warning, " ".join(notes) or None)


def _no_face_warning(features: Features) -> str | None:
    """The finder misses many a robot's head, so it is the prompts that say whether there is a face at all."""
    if features.turned_away:
        return TURNED_AWAY
    shares = kind_shares(features.view("head"))
    faceless = shares["faceless"] + (0 if features.faces else sum(shares[kind] for kind in _SELDOM_MISSED))
    if faceless + shares["animal"] <= 0.5:
        return None
    return _ANIMAL if shares["animal"] > faceless else _NO_FACE


def _is_person(prediction: Prediction) -> bool:
    return prediction.kind == "person" and prediction.kinds["person"] > 0.5


def _box(features: Features) -> tuple[float, float, float, float]:
    left, top, right, bottom = np.clip(np.divide(features.faces[0].box, features.size * 2), 0, 1).tolist()
    return left, top, right, bottom


def _part(name: str, text: str, prediction: Prediction, errors: Mapping[str, Errors]) -> Part:
    if name == "conflict":
        return Part(text)
    score, margins = prediction.scores[name], [kind.margins[name] for kind in errors.values() if name in kind.margins]
    if not margins:
        return Part(text, score, caveat=UNRATED)
    own = errors.get(prediction.kind)
    if own and _is_among(prediction.scores["human_likeness"], own):
        margin, caveat = own.margins[name], None
    else:
        margin, caveat = max(margins), _UNLIKE_THE_RATED
    return Part(text, score, (max(score - margin, 1.0), min(score + margin, 5.0)), caveat)


def _is_among(human_likeness: float, rated: Errors) -> bool:
    (lowest, highest), slack = rated.human_likeness, rated.margins.get("human_likeness", 0)
    return lowest - slack <= human_likeness <= highest + slack


def texts(prediction: Prediction, cues: Sequence[CueEntry], with_body: bool = False) -> dict[str, str]:
    """A text for each of the six parts. The cues come heaviest first, and the affinity text holds them alone."""
    kind = [_wording()["kinds"][prediction.kind]] if prediction.kinds[prediction.kind] > THRESHOLD else []
    body = [_wording()["sentences"]["with_body"]] if with_body else []
    sentences: dict[str, list[str]] = {
        "human_likeness": [_verdict("human_likeness", prediction), *kind, *body],
        "conflict": [cue.seen for cue in cues if cue.part == "conflict"] or [_conflict(prediction)],
        "affinity": [cue.reason for cue in cues[:_REASONS]] or [_wording()["sentences"]["no_reason"]],
    }
    for name in LOCAL_DIMENSIONS:
        sentences[name] = [_verdict(name, prediction), *(cue.seen for cue in cues if cue.part == name)]
    return {part: " ".join(f"{sentence}." for sentence in sentences[part]) for part in PARTS}


def _conflict(prediction: Prediction) -> str:
    """By the paper's three groups of the conflict index."""
    slight, marked = CONFLICT_CUTS
    index, names, scores = variance(prediction.gaps.values()), _wording()["names"], prediction.scores
    low, *_, high = sorted(LOCAL_DIMENSIONS, key=prediction.gaps.__getitem__)
    if index < slight or round(scores[low], 1) >= round(scores[high], 1):
        return _wording()["sentences"]["even"]
    sentence = _wording()["sentences"]["marked" if index >= marked else "slight"]
    return sentence.format(low=names[low], high=names[high], low_score=scores[low], high_score=scores[high])


def _verdict(part: str, prediction: Prediction) -> str:
    """By the score as it is shown, or a 2.2 could be worded as if it were below 2.2."""
    return [words for lowest, words in _wording()["verdicts"][part] if round(prediction.scores[part], 1) >= lowest][-1]


def _wording() -> dict[str, Any]:
    return read_words("wording.toml")
