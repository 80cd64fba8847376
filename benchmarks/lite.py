"""The lite engine on faces that it was not fitted to: rigs, harmless changes, ratings, edits, intervals and cues.

The whole fit is repeated in five folds, with each identity or character on one side. The face finder is not; it saw
neither `characters` nor `mufasaa`, and no rating. Nor is the gaze network, so the faults that it reads are counted
only on the characters that it never saw.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL.Image import Image

from benchmarks import unseen_edits, unseen_rigs
from train.lite import examples, gaze, renders, repainted
from train.lite.basis import embedded
from train.lite.cache import CACHE_HELP, cached
from train.lite.faults import FAULTS, HARMLESS
from train.lite.fitting import all_prompts
from train.lite.folds import Drift, HeldOut, cross_validate, errors_by_kind, harmless_changes, noise_by_kind
from uvestudy.characters.renderer import Renderer
from uvestudy.coding.cutting import cut_human, cut_model
from uvestudy.comparing import compare
from uvestudy.engines.lite.answers import answer
from uvestudy.engines.lite.cues import cue_entries, short_phrases
from uvestudy.engines.lite.embedding import embed_with_body
from uvestudy.engines.lite.engine import assess_features
from uvestudy.engines.lite.features import Features, digest
from uvestudy.engines.lite.weights import Weights, load_weights
from uvestudy.files.images import load_image
from uvestudy.pcot.assessment import Assessment
from uvestudy.stats.cue_scores import cue_summary
from uvestudy.stats.predictions import prediction_scores
from uvestudy.stats.text_form import form_check, words_and_marks

_EDITED_FACES = 10
# In words.
_SHORT_PIECE = 8
_GAZE_FAULTS = ("crossed eyes", "one eye out", "stuck lid", "no eyeballs")


@dataclass(frozen=True)
class Answered:
    """A held-out face and what the engine says of it. Its interval comes from the errors of the other folds."""

    held_out: HeldOut
    assessment: Assessment

    @property
    def face(self) -> examples.Example:
        return self.held_out.face

    def score(self, name: str) -> float:
        return self.held_out.prediction.scores[name]

    def covers(self, name: str, rating: float) -> bool:
        low, high = self.assessment.parts[name].interval or (np.nan, np.nan)
        return low <= rating <= high


def answered(held_out: Sequence[HeldOut]) -> list[Answered]:
    folds = {each.weights for each in held_out}
    errors = {fold: errors_by_kind([each for each in held_out if each.weights is not fold]) for fold in folds}
    return [Answered(each, answer(each.face.features, each.prediction, errors[each.weights])) for each in held_out]


def share(truths: Iterable[object]) -> str:
    counted = [bool(truth) for truth in truths]
    return f"{sum(counted)} of {len(counted)} ({np.mean(counted):.0%})"


def agreement(predicted: Sequence[float], rated: Sequence[float]) -> str:
    found = prediction_scores(np.array(predicted), np.array(rated))
    return "r {r:.3f} ({r_low:.2f}–{r_high:.2f}), MAE {mae:.2f}, bias {bias:+.2f}".format(**found)


def against_ratings(faces: Sequence[Answered], name: str) -> str:
    return agreement([each.score(name) for each in faces], [each.face.ratings[name] for each in faces])


def rig_features(data: Path, cache: Path | None) -> dict[Path, dict[str, Features]]:
    found: dict[Path, dict[str, Features]] = {}
    with Renderer() as renderer:
        studio, folder = renders.Studio(renderer, cache), data / examples.RENDERS
        for path in [*sorted(folder.glob("valid_*.glb")), *(folder / name for name in unseen_rigs.OTHER_MAKERS)]:
            scenes = unseen_rigs.scenes(path)
            found[path] = {name: examples.features(studio.draw(path, rig, scene), cache) for name, rig, scene in scenes}
    return found


def rig_outcomes(
    drawn: Mapping[Path, Mapping[str, Features]], unseen_by: Mapping[Path, Weights], drifts: Sequence[Drift]
) -> pd.DataFrame:
    """Each change against its character at rest. A fold's noise comes from the other folds' harmless changes."""
    rows, gaze_seen = [], gaze.learned_from(list(unseen_by))
    for path, changes in drawn.items():
        weights = unseen_by.get(path) or load_weights()
        noise = noise_by_kind([drift for drift in drifts if drift.weights is not weights])
        answers = {name: assess_features(features, weights) for name, features in changes.items()}
        answers = {name: replace(found, noise=noise[found.kind or "cg"]) for name, found in answers.items()}
        for name, found in answers.items():
            verdict, spoilt = compare(answers["rest"], found), unseen_rigs.FAULTS.get(name, ("",))[0]
            if not (name in _GAZE_FAULTS and path in gaze_seen):
                rows.append(
                    {
                        "maker": "VALID" if path in unseen_by else path.stem.split("_")[0],
                        "character": path.stem,
                        "name": name,
                        "change": verdict.change,
                        "named": spoilt in {cue.feature for cue in verdict.new_cues},
                        "worse": verdict.worse,
                        "warned": bool(found.warning),
                        "false_fault": any(
                            cue.key in {*repainted.WAYS, *renders.RIG_FAULTS} for cue in verdict.new_cues
                        ),
                    }
                )
    return pd.DataFrame(rows)


def rigs(table: pd.DataFrame) -> None:
    print("1. Faults of rigs, on unseen characters and at unseen strengths")
    faults = table[table.name.isin(unseen_rigs.FAULTS)]
    for label, group in [*faults.groupby("maker"), *faults[faults.maker == "VALID"].groupby("name", sort=False)]:
        print(
            f"  {label:16} falls by 0.25 and is named {share((group.change <= -0.25) & group.named)}, mean "
            f"{group.change.mean():+.2f}; rises {sum(group.change > 0)}; compare fails it {share(group.worse)}"
        )
    smiles, moods = table[table.name == "smile"], table[table.name.isin(["smile", *unseen_rigs.EXPRESSIONS])]
    print(f"  A smile lowers affinity in {share(smiles.change < 0)}; the least change is {smiles.change.min():+.2f}")
    print(f"  A sound expression is named as a fault of the rig in {share(moods.false_fault)}")
    for character, group in table.groupby("character"):
        if group.warned.any():
            print(f"  {character} is warned of in {share(group.warned)}")


def harmless(table: pd.DataFrame, drifts: Sequence[Drift]) -> None:
    def report(label: object, changes: pd.Series, failed: Iterable[object]) -> None:
        within = f"{share(changes.abs() <= 0.15)}, by 0.1 or less {np.mean(changes.abs() <= 0.1):.0%}"
        print(f"  {label:16} moves by 0.15 or less {within}; compare fails it {share(failed)}")

    print("2. Harmless changes of renders, one at a time")
    renders = table[table.name.isin(unseen_rigs.HARMLESS) & (table.character != Path(unseen_rigs.FACELESS).stem)]
    for label, group in [*renders.groupby("maker"), *renders[renders.maker == "VALID"].groupby("name", sort=False)]:
        report(label, group.change, group.worse)
    tones = table[table.name.isin(unseen_rigs.TONES)].pivot(index="character", columns="name", values="change")
    apart = tones["lighter skin"] - tones["darker skin"]
    print(
        f"  Lighter less darker skin: within 0.1 {share(apart.abs() <= 0.1)}, mean {apart.mean():+.2f}, "
        f"at most {apart.abs().max():.2f}"
    )
    painted = [abs(d.change) for d in drifts if d.copy.source != examples.RENDERS and d.copy.change == "skin tone"]
    print(f"  Pictures whose skin was painted lighter or darker: within 0.1 {share(np.less_equal(painted, 0.1))}")
    print("  Of pictures, mostly several at once and made as for the fit")
    folds = {drift.weights for drift in drifts}
    noise = {fold: noise_by_kind([drift for drift in drifts if drift.weights is not fold]) for fold in folds}
    pictures = pd.DataFrame(
        {"kind": drift.kind, "change": drift.change, "worse": drift.change < -noise[drift.weights][drift.kind]}
        for drift in drifts
        if drift.copy.source != examples.RENDERS and drift.copy.change != "skin tone"
    )
    for label, group in [("all", pictures), *pictures.groupby("kind")]:
        report(label, group.change, group.worse)


def conflicts(fitted_to: Sequence[examples.Example], held_out: Sequence[HeldOut]) -> None:
    def named(example: examples.Example) -> set[str]:
        return {cue.key for cue in assess_features(example.features, unseen_by[example.identity]).cues}

    unseen_by = {each.face.identity: each.weights for each in held_out}
    for fault in repainted.GRAFTS:
        found = share(fault in named(copy) for copy in fitted_to if copy.fault == fault)
        print(f"  {fault:16} set in as for the fit: named {found}")
    faults = {*repainted.WAYS, *repainted.GRAFTS} - {"untextured"}
    accused = share(named(each.face) & faults for each in held_out)
    print(f"  Unedited faces that are given a conflict or a fault of a rig: {accused}")


def characters(faces: Sequence[Answered]) -> None:
    print(f"3. Against ratings\n  characters, {len(faces)} faces")
    for name in ("affinity", "human_likeness"):
        print(f"  {name}: {against_ratings(faces, name)}")
    for kind in ("cg", "cartoon", "person"):
        of_kind = [each for each in faces if each.face.kind == kind]
        likeness = np.mean([each.score("human_likeness") for each in of_kind])
        print(f"  {kind}: affinity {against_ratings(of_kind, 'affinity')}; mean human-likeness {likeness:.2f}")
    texts = [each.assessment.parts["affinity"].text for each in faces if each.face.kind == "cg"]
    reasons = Counter(frozenset(text.rstrip(".").split(". ")) for text in texts)
    print(f"  CG faces whose reasons, in any order, no other got: {list(reasons.values()).count(1)} of {len(texts)}")


def robots(faces: Sequence[Answered], data: Path, cache: Path | None) -> None:
    print("  Robots, against their own raters' scale")
    for name in ("affinity", "human_likeness"):
        print(f"  mathur2016, {name}: {against_ratings(faces, name)}")
    eeriness = pd.read_csv(data / "twente" / "faces.csv", index_col="image").eeriness
    pairs = [(each.score("affinity"), eeriness[each.face.path.name]) for each in faces]
    print(f"  twente, other people's eeriness of the same robots: r {np.corrcoef(pairs, rowvar=False)[0, 1]:.3f}")
    table = pd.read_csv(data / "mufasaa" / "robots.csv")
    images = (load_image(data / "mufasaa" / "images" / name) for name in table.image)
    answers = [assess_features(_as_served(image, cache), load_weights()) for image in images]
    scores = [each.parts["affinity"].score or np.nan for each in answers]
    print(f"  mufasaa, with the shipped weights: {agreement(scores, (1 + table.affinity) / 2)}")
    print(
        f"  mufasaa: a face was found on {share(a.face for a in answers)}; warned {share(a.warning for a in answers)}"
    )
    phrases(answers, data)


def _as_served(image: Image, cache: Path | None) -> Features:
    return cached(cache, f"{digest(image)}-served", lambda: embed_with_body(image, load_weights()))


def phrases(answers: Sequence[Assessment], data: Path) -> None:
    """The engine's phrases for a study, against the pieces that people's texts about the same robots are cut into."""

    def worded(like: Sequence[str]) -> list[str]:
        said = (short_phrases(found.cues, str(seed), sorted(set(like))) for seed, found in enumerate(answers))
        return [piece for each in said for phrase in each for piece in cut_model(phrase, "lite")]

    texts = pd.read_csv(data / "mufasaa" / "descriptions.csv").text.dropna()
    pieces = [piece for text in texts for piece in cut_human(text)]
    theirs = [piece for piece in pieces if len(piece.split()) <= _SHORT_PIECE]
    ours = worded(theirs)
    by_model, by_people = (Counter(w for text in side for w in set(words_and_marks(text))) for side in (ours, theirs))
    telling = [w for w, count in by_model.items() if count > len(ours) / 2 and by_people[w] < len(theirs) / 10]
    ((commonest, count),) = by_model.most_common(1)
    print(f"  mufasaa, {len(ours)} phrases: the commonest word, “{commonest}”, is in {count / len(ours):.0%}")
    print(f"  Words in over half of them and under a tenth of people's {len(theirs)} short pieces: {telling or 'none'}")
    for label, human in (("the short pieces", theirs), ("pieces of any length", pieces)):
        if check := form_check(human, worded(human)):
            print(f"  Form alone tells them from {label} with a balanced accuracy of {check.accuracy:.2f}")


def edits(faces: Sequence[Answered], cache: Path | None) -> None:
    print("4. Edits of an implementation that the fit did not use")
    rows = []
    for each in _faces_to_edit(faces):
        image, points = load_image(each.face.path), each.face.features.faces[0].landmarks
        for change in (*FAULTS, *HARMLESS):
            edited = (unseen_edits.strong if change in FAULTS else unseen_edits.harmless)(image, points, change)
            rows.append(_outcome(each, change, examples.features(edited, cache)))
    table = pd.DataFrame(rows)
    strong, mild = table[table.change.isin(FAULTS)], table[table.change.isin(HARMLESS)]
    for label, group in [("all", strong), *strong.groupby("kind"), *strong.groupby("change", sort=False)]:
        print(
            f"  {label:16} falls by 0.3 or more {share(group.affinity <= -0.3)}, mean {group.affinity.mean():+.2f}; "
            f"feature named {share(group.feature_named)}; that very cue {share(group.cue_named)}"
        )
    for label, group in [("harmless", mild), *mild.groupby("change", sort=False)]:
        print(f"  {label:16} moves by 0.2 or less {share(group.affinity.abs() <= 0.2)}")
    print(f"  Edits of the eyes move Hair by {strong[strong.change.str.endswith('eyes')].hair.abs().mean():.2f}")


def _faces_to_edit(faces: Sequence[Answered]) -> list[Answered]:
    """People whom the face finder never saw either, and lifelike CG heads, each identity once."""
    pool = sorted((each for each in faces if examples.may_be_altered(each.face)), key=lambda each: each.face.path)
    people = [each for each in pool if each.face.path.stem.endswith("_neutral")][::3]
    heads = {
        each.face.identity: each
        for each in pool
        if each.face.kind == "cg" and each.face.labels["geometry"] >= 3.6 and examples.shows_faults(each.face)
    }
    drawn = np.random.default_rng(0).permutation(len(heads))[:_EDITED_FACES]
    return people[:_EDITED_FACES] + [list(heads.values())[index] for index in drawn]


def _outcome(original: Answered, change: str, features: Features) -> dict[str, object]:
    prediction = original.held_out.weights.predict(features)
    against = [cue for cue in answer(features, prediction, {}).cues if cue.polarity == "negative"]
    return {
        "kind": original.face.kind,
        "change": change,
        **{name: prediction.scores[name] - original.score(name) for name in ("affinity", "hair")},
        "feature_named": change in FAULTS and cue_entries()[change].feature in {cue.feature for cue in against},
        "cue_named": change in {cue.key for cue in against},
    }


def people(faces: Sequence[Answered]) -> None:
    print("5. Plain photographs of people")
    checks = pd.DataFrame(
        {
            "human-likeness ≥ 4.2": each.score("human_likeness") >= 4.2,
            "affinity ≥ 3.0": each.score("affinity") >= 3,
            "no negative cue of the eyes or skin": not any(
                cue.polarity == "negative" and cue.feature in ("eyes", "skin") for cue in each.assessment.cues
            ),
        }
        for each in faces
        if each.face.kind == "person"
    )
    for name, passed in [*checks.items(), ("all three", checks.all(axis=1))]:
        print(f"  {name}: {share(passed)}")
    neutral = pd.DataFrame(
        {"kind": each.face.kind, "tone": each.face.skin_tone, **each.held_out.prediction.scores}
        for each in faces
        if each.face.kind in ("person", "cg") and each.face.skin_tone and "no_expression" in each.face.cues
    )
    print("  With no expression, by model-labelled skin tone:")
    for (kind, tone), group in neutral.groupby(["kind", "tone"]):
        means = f"human-likeness {group.human_likeness.mean():.2f}, affinity {group.affinity.mean():.2f}"
        print(f"    {kind}, {tone}, {len(group)} faces: {means}")


def intervals(faces: Sequence[Answered]) -> None:
    print("6. The 90% intervals, with mathur2016's ratings equated to the shipped scale")
    for kind in ("all", "cg", "cartoon", "person", "robot"):
        of_kind = [each for each in faces if kind in ("all", each.face.kind)]
        covered = {
            name: share(each.covers(name, each.held_out.ratings[name]) for each in of_kind)
            for name in ("affinity", "human_likeness")
        }
        print(f"  {kind:8} affinity {covered['affinity']}, human-likeness {covered['human_likeness']}")


def cues(faces: Sequence[Answered], each_cue: bool) -> None:
    rows = [
        (str(each.face.path), source, "labels", cue.feature, cue.part, cue.key, cue.polarity)
        for each in faces
        for source, keys in (("human", each.face.cues), ("lite", [cue.key for cue in each.assessment.cues]))
        for cue in (cue_entries()[key] for key in keys if key in cue_entries())
    ]
    columns = ["image", "source", "participant", "entity", "attribute", "deviation", "polarity"]
    table = pd.DataFrame(rows, columns=columns)
    found = cue_summary(table)["lite"]["polarity"]
    print(f"  Cues against the model's labels of {len(faces)} faces:")
    print(
        "    precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f}; image-blind F1 {image_blind_f1:.2f}; "
        "above it: {above_image_blind}".format(**found)
    )
    named = [(cue.key, cue.key in each.face.cues) for each in faces for cue in each.assessment.cues]
    print(f"    {len(dict(named))} different cues were named, {len(named) / len(faces):.1f} a face")
    for label, group in (("all faces", faces), ("characters", [f for f in faces if f.face.source == "characters"])):
        rest = [each.assessment.breakdown.unexplained for each in group if each.assessment.breakdown]
        explained = 1 - np.var(rest) / np.var([each.score("affinity") for each in group])
        print(f"  Stages and named cues explain {explained:.0%} of the variance in its affinity, on {label}")
    for key in cue_entries() if each_cue else ():
        right = [is_right for name, is_right in named if name == key]
        labelled = sum(key in each.face.cues for each in faces)
        print(f"    {key:20} labelled {labelled:3}, named {len(right):3}, right {sum(right):3}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"{examples.DATA_HELP}, and also mufasaa and twente")
    parser.add_argument("--cache", type=Path, metavar="DIR", help=CACHE_HELP)
    parser.add_argument("--split", type=int, default=0, help="the seed of the folds; the model was developed on 0 to 2")
    parser.add_argument("--each-cue", action="store_true", help="print every cue's counts too")
    parser.add_argument("--answers", type=Path, metavar="FILE", help="keep the held-out answers, to be read")
    args = parser.parse_args()
    fitted_to = examples.all_examples(args.data, args.cache)
    held_out = list(cross_validate(fitted_to, embedded(all_prompts(), args.cache), args.split))
    faces, drifts = answered(held_out), harmless_changes(fitted_to, held_out)
    folds = {each.face: each.weights for each in held_out}
    unseen_by = {path: folds[face] for path, face in examples.avatars(args.data, list(folds)).items()}
    outcomes = rig_outcomes(rig_features(args.data, args.cache), unseen_by, drifts)
    rigs(outcomes)
    harmless(outcomes, drifts)
    characters([each for each in faces if each.face.source == "characters"])
    robots([each for each in faces if each.face.source == "mathur2016"], args.data, args.cache)
    edits(faces, args.cache)
    conflicts(fitted_to, held_out)
    people(faces)
    intervals([each for each in faces if each.face.ratings])
    cues(faces, args.each_cue)
    if args.answers:
        lines = (json.dumps({"image": str(each.face.path), **each.assessment.to_json()}) for each in faces)
        args.answers.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
