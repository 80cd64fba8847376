"""The cues that the engine knows, and their detection in a Sight."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from uvestudy.engines.lite.kinds import Shares, is_faceless, is_person, kind_shares
from uvestudy.engines.lite.phrases import direction
from uvestudy.engines.lite.sight import Sight

DETECTORS_FILE = Path(__file__).with_name("detectors.safetensors")
# Naming what is not there costs a designer more than missing what is.
THRESHOLD = 0.6
READINGS = 4
_STRONGEST_PATCHES = 5
_SURELY = 0.8


@dataclass(frozen=True)
class KnownCue:
    """An entry of cues.toml, which explains the fields."""

    key: str
    part: str
    region: str
    phrase: str
    pleasing: str | None = None
    troubling: str | None = None
    hint: str | None = None
    side: str = "affinity"
    on_people: bool = False
    kinds: Sequence[str] = ()
    needs: Mapping[str, Sequence[float]] = field(default_factory=dict)
    excludes: Sequence[str] = ()


Detectors = Mapping[str, np.ndarray]
"""For each cue, the weights of `cue_features` and then an intercept."""


@cache
def known_cues() -> dict[str, KnownCue]:
    entries = tomllib.loads(Path(__file__).with_name("cues.toml").read_text(encoding="utf-8"))
    return {key: KnownCue(key, **entry) for key, entry in entries.items()}


@cache
def shipped_detectors() -> Detectors:
    return load_file(DETECTORS_FILE)


def cue_features(sight: Sight, cue: KnownCue) -> np.ndarray:
    """Four readings, then the view of the cue's region.

    The cue's prompts are read off the whole picture, its region and its strongest patches. Human-likeness is the
    fourth, since most prompts drift with it and a detector must be able to take that out.
    """
    towards, view = direction("cues", cue.key), sight.view(cue.region)
    strongest = np.sort(sight.patches @ towards)[-_STRONGEST_PATCHES:].mean()
    human = sight.whole @ direction("scales", "human_likeness")
    return np.concatenate([[sight.whole @ towards, view @ towards, strongest, human], view])


def evidence(sight: Sight, cue: KnownCue, detectors: Detectors) -> float:
    """The log odds that the cue is there."""
    if cue.kinds:
        shares = kind_shares(sight)
        share = np.clip(sum(shares[kind] for kind in cue.kinds), 1e-9, 1 - 1e-9)
        return float(np.log(share / (1 - share)))
    weights = detectors[cue.key]
    return float(cue_features(sight, cue) @ weights[:-1] + weights[-1])


def detect(sight: Sight, scores: Mapping[str, float], detectors: Detectors) -> list[KnownCue]:
    """The cues that are there, surest first, less any that the scores or a surer cue contradict."""
    shares = kind_shares(sight)
    facts = {**scores, "hair_patches": int((sight.share("hair") > _SURELY).sum())}
    odds = {key: evidence(sight, cue, detectors) for key, cue in known_cues().items() if _possible(cue, facts, shares)}
    found: list[KnownCue] = []
    for key in sorted(odds, key=lambda key: -odds[key]):
        cue = known_cues()[key]
        contradicted = any(key in surer.excludes or surer.key in cue.excludes for surer in found)
        if odds[key] > np.log(THRESHOLD / (1 - THRESHOLD)) and not contradicted:
            found.append(cue)
    return found


def _possible(cue: KnownCue, facts: Mapping[str, float], shares: Shares) -> bool:
    if is_faceless(shares) or (is_person(shares) and not cue.on_people):
        return False
    return all(low <= facts[name] <= high for name, (low, high) in cue.needs.items())
