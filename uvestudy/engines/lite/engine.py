"""The lite engine: a few passes of the vision tower for each image, and arithmetic after them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from PIL.Image import Image
from pydantic import TypeAdapter, ValidationError

from uvestudy.dimensions import DIMENSION_LABELS
from uvestudy.engines.base import Engine
from uvestudy.engines.fitting import COVERAGE
from uvestudy.engines.lite.answers import Screening, answer, screen
from uvestudy.engines.lite.cues import cue_entries, short_phrases
from uvestudy.engines.lite.features import Features, digest
from uvestudy.engines.lite.format1 import Format1
from uvestudy.engines.lite.highlight import FEATURES, Highlight, by_landmarks, by_patches
from uvestudy.engines.lite.refit import Refit
from uvestudy.engines.lite.weights import VERSION, Record, Weights, load_weights
from uvestudy.errors import Refusal
from uvestudy.faces.framing import Face
from uvestudy.pcot.assessment import Assessment

# A highlight or a second assessment of a recent picture needs no pass of the tower, in any engine of this process.
# The keys are the weights' version and a digest, and no pixels are kept.
_recent: LRUCache[tuple[str, str], Features] = LRUCache(64)


class LiteEngine(Engine):
    """As shipped, or with the file of a fit. A fit is answered with the version of the weights that it corrects.

    The benchmarks give other `weights`, which were fitted without the faces that they test.
    """

    def __init__(self, fit: Path | None = None, weights: Weights | None = None) -> None:
        self._fit = _read_fit(fit) if fit else None
        # With a digest, so that answers from before and after a refit are never taken for one model's.
        self.name = f"lite:{fit.stem}-{hashlib.sha256(fit.read_bytes()).hexdigest()[:6]}" if fit else "lite"
        self.version = self._fit.version if isinstance(self._fit, Refit) else VERSION
        self._weights = weights or load_weights(self.version)
        self.standing = "" if weights else _standing(self._weights.record, self._fit)
        self.training_hashes = self._weights.record.training_hashes + (self._fit.training_hashes if self._fit else ())

    def assess_many(self, images: Iterable[Image]) -> Iterator[Assessment | Refusal]:
        for image in images:
            if isinstance(self._fit, Format1):
                yield self._with_format1(image, self._fit)
            else:
                yield assess_features(self.embed(image), self._weights, self._fit, self.name)

    def cue_phrases(self, image: Image, like: Sequence[str] = ()) -> list[str]:
        """The answer to the participants' question: one to three short phrases, or none if there is no face."""
        return short_phrases(self.assess(image).cues, digest(image), like)

    def embed(self, image: Image) -> Features:
        """The features of the largest face."""
        from uvestudy.engines.lite.embedding import embed_with_body

        key = self.version, digest(image)
        found = _recent[key] = _recent.get(key) or embed_with_body(image, self._weights)
        return found

    def faces(self, image: Image) -> list[Face]:
        """The faces in the picture, the largest first."""
        from uvestudy.faces.finder import find_faces

        known = _recent.get((self.version, digest(image)))
        return list(known.faces) if known else find_faces(image)

    def screen(self, image: Image) -> Screening:
        """Whether the picture holds no face, several, or a real person's; for any engine's answer."""
        features = self.embed(image)
        return screen(features, self._weights.predict(features))

    def highlight(self, image: Image, cue_key: str) -> Highlight:
        """The region that one of this engine's cues is about."""
        if cue_key not in cue_entries():
            raise Refusal(f"The lite engine has no cue {cue_key!r}. Choose one of: {', '.join(cue_entries())}.")
        return self._region(image, cue_entries()[cue_key].feature)

    def locate(self, image: Image, feature: str) -> Highlight:
        """Where a feature of the face is, for the cues of engines that cannot point."""
        if feature not in FEATURES:
            raise Refusal(f"The lite engine cannot locate {feature!r}. Choose one of: {', '.join(FEATURES)}.")
        return self._region(image, feature)

    def _region(self, image: Image, feature: str) -> Highlight:
        from uvestudy.engines.lite.embedding import embed_picture

        faces = self.faces(image)
        return by_landmarks(faces[0], image.size, feature) if faces else by_patches(embed_picture(image), feature)

    def _with_format1(self, image: Image, fit: Format1) -> Assessment:
        """The file's scores, with the cues and words of the shipped weights."""
        from uvestudy.engines.lite.embedding import embed_picture

        features, parts = self.embed(image), fit.parts(embed_picture(image))
        scores = {name: part.score for name, part in parts.items() if part.score}
        worded = answer(features, replace(self._weights.predict(features), scores=scores, noise=None), {}, self.name)
        scored: dict[str, Any] = {name: replace(part, text=worded.parts[name].text) for name, part in parts.items()}
        # Those scores are no sum of the cues' effects.
        return replace(worded, cues=tuple(replace(cue, effect=None) for cue in worded.cues), breakdown=None, **scored)


def assess_features(
    features: Features, weights: Weights, refit: Refit | None = None, model: str = "lite"
) -> Assessment:
    prediction = weights.predict(features)
    if refit:
        return answer(features, refit.corrected(features, prediction), refit.errors(), model)
    return answer(features, prediction, weights.record.errors, model)


def _read_fit(path: Path) -> Format1 | Refit:
    advice = "Make one with `uvestudy refit`, or use plain `lite`."
    try:
        return TypeAdapter(Refit | Format1).validate_json(path.read_bytes())
    except OSError as error:
        raise Refusal(f"The fit {path} cannot be read: {error.strerror}. {advice}") from None
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, each['loc'])) or 'file'}: {each['msg']}" for each in error.errors()]
        raise Refusal(f"{path} is not a fit of the lite engine. {advice}", problems[:5]) from None


def _standing(record: Record, fit: Format1 | Refit | None) -> str:
    opening = f"Not the paper's model: SigLIP 2 detects {len(record.cues)} fixed cues, learned from a model's labels."
    if fit:
        results = (f"{DIMENSION_LABELS[name].lower()} r = {found.r:.2f}" for name, found in fit.accuracies.items())
        return f"{opening} Its scores are refitted to {fit.source}. Cross-validated there, {', '.join(results)}."
    return (
        f"{opening} Its scale is that of the people who rated characters for Gorlini, Dixen and Burelli (2023). "
        f"Cross-validated, its affinity has r = {record.affinity_r['characters']:.2f} with their ratings, and "
        f"{record.affinity_r['mathur2016']:.2f} with ratings of robots (Mathur and Reichling, 2016). Both are "
        "optimistic, because the model's form was chosen on these ratings. An interval spans "
        f"{COVERAGE:.0%} of the errors on that kind of face."
    )
