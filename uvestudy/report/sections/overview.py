"""What a reader must know before the numbers, and who and what they are about."""

import math
import re
from collections import Counter

import pandas as pd

from uvestudy.files.text import counted, listed, some
from uvestudy.report.document import Block, Caution, Column, Paragraph, Section, Table
from uvestudy.report.formats import day
from uvestudy.report.study_data import StudyData

# A researcher may have given it another name.
_LITE = re.compile(r"^lite\b|SigLIP 2 detects")


def _notices(data: StudyData) -> list[Block]:
    return [*(Caution(text) for text in cautions(data)), *(Paragraph(text) for text in _still_to_come(data))]


def cautions(data: StudyData) -> list[str]:
    """Staff go unnamed here, since a report may be published; the Coding tab names them."""
    texts = []
    if data.study.practice:
        texts.append(
            "This is the practice study. Its faces are drawings, their ratings are not from people, and its example "
            "participants and codes are scripted. Nothing here is a finding."
        )
    elif data.study.state != "closed" and data.counted:
        texts.append("The study has not been closed, so these numbers may still change.")
    return [*texts, *_changes(data), *_training(data), *_coding(data)]


def _changes(data: StudyData) -> list[str]:
    texts = []
    if removed := [event.detail["model"] for event in data.history if event.kind == "model removed"]:
        texts.append(f"The texts of {listed(removed)} were added to the study and later removed.")
    late = [e for e in data.history if e.kind == "reworded" and e.at > (data.study.frozen_at or math.inf)]
    if keys := list(dict.fromkeys(key for event in late for key in event.detail["keys"])):
        texts.append(f"Some of the study's wording changed after its first participant joined: {some(keys)}.")
    return texts


def _training(data: StudyData) -> list[str]:
    total = counted(len(data.sample), "image")
    texts = [
        f"{len(seen):,} of the study's {total}, or near copies of them, were in the training data of {model}: "
        f"{some(seen)}. Its scores on them are no test of it."
        for model, seen in data.seen_in_training.items()
        if seen
    ]
    if data.models and (of_train := [s.stimulus.name for s in data.sample if s.stimulus.split == "train"]):
        texts.append(f"Some images are of the training split, which a tuned model may have seen: {some(of_train)}.")
    if any(model.origin == "engine" and _LITE.search(f"{model.name} {model.standing}") for model in data.models):
        texts.append(
            "The lite engine is not the paper's model. It words its cues from a fixed vocabulary, which can flatter "
            "its score and reveal it to coders."
        )
    return texts


def _coding(data: StudyData) -> list[str]:
    coding, texts = data.coding, []
    if coding.late_models:
        late = listed(list(coding.late_models))
        texts.append(f"The texts of {late} were added after coding began, so they were not mixed in from the start.")
    if coding.reviewer_coders:
        who = listed(data.coder_labels(coding.reviewer_coders))
        texts.append(f"{who} also validated UVE-R, and may know a tuned model's style.")
    if coding.dropped_coders:
        texts.append(f"The codes of {counted(len(coding.dropped_coders), 'coder')} taken off the study are not used.")
    if coding.unblinded_at:
        texts.append(f"A researcher unblinded the results on {day(coding.unblinded_at)}, before the coding was done.")
    if coding.automatic_coder and coding.automatic_texts < coding.texts:
        texts.append(f"The automatic coder has coded only {coding.automatic_texts:,} of the {coding.texts:,} texts.")
    if not coding.blind and coding.unsettled:
        texts.append(
            f"{coding.unsettled:,} of the {coding.cases:,} pairs of a text and an image have no consensus yet, and "
            "are left out of the cue scores."
        )
    return texts


def _still_to_come(data: StudyData) -> list[str]:
    if not data.counted:
        return ["No participant counts yet. Results use real participants who finished and are not excluded."]
    if not any(block.kind == "cues" for block in data.study.blocks):
        return []
    if data.coding.blind:
        return [
            f"Results by source are hidden until the coding is reconciled; it is at the stage “{data.coding.stage}”. "
            "Finish it on the Coding tab, or unblind there, which this report will record."
        ]
    return []


def overview_section(data: StudyData) -> Section:
    models = [_models(data)] if data.models else []
    standings = [Paragraph(text) for text in data.standings]
    return Section("The study", [*_notices(data), _flow(data), *models, *standings])


def _flow(data: StudyData) -> Table:
    finished = [person for person in data.recruited if person.finished_at is not None]
    reasons = Counter(data.without_ids(person.exclusion) for person in finished if person.exclusion is not None)
    rows = [
        ("Consented", len(data.recruited)),
        ("Did not finish", len(data.recruited) - len(finished)),
        *((f"Finished, and excluded: {reason}", count) for reason, count in reasons.most_common()),
        ("Analysed", len(data.counted)),
    ]
    notes = []
    if others := len(data.everyone) - len(data.recruited):
        notes.append(f"Not shown or analysed: {counted(others, 'run')} as a pilot, preview or rehearsal.")
    if withdrawals := sum(event.kind == "withdrawal" for event in data.history):
        notes.append(f"The data of {counted(withdrawals, 'more participant')} was erased when they withdrew.")
    columns = [Column("step", "Step", "text"), Column("participants", "Participants", "count")]
    frame = pd.DataFrame(rows, columns=["step", "participants"])
    return Table("participants", "From consent to analysis", frame, columns, " ".join(notes))


def _models(data: StudyData) -> Table:
    texts = Counter(text.model for text in data.model_texts if text.text)
    frame = pd.DataFrame(
        {
            "model": model.name,
            "origin": "run here" if model.origin == "engine" else "imported",
            "standing": model.standing,
            "texts": texts[model.name],
            "without_text": len(data.sample) - texts[model.name],
            "in_training": len(data.seen_in_training[model.name]) if model.training_hashes else None,
        }
        for model in data.models
    )
    columns = [
        Column("model", "Model", "text"),
        Column("origin", "Texts", "text"),
        Column("texts", "Images described", "count"),
        Column("without_text", "Not described", "count"),
        Column("in_training", "Seen in training", "count", "unknown"),
    ]
    note = (
        "An image that a model did not describe counts as its silence. Seen in training: study images that match, by "
        "perceptual hash, one that the model was tuned or calibrated on. Pre-training data is not known."
    )
    return Table("models", "The models", frame, columns, note)
