"""The practice study's scripted participants, model and coders."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

from uvestudy.codebook.entries import Code, Codebook
from uvestudy.coding.cutting import cut_human, cut_model
from uvestudy.coding.ledger import FROZEN
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import open_coding, unblind
from uvestudy.coding.work import Codes, save_work
from uvestudy.errors import Refusal
from uvestudy.staff import invite
from uvestudy.store import coding, events, models
from uvestudy.store.database import Store
from uvestudy.store.staff import Member
from uvestudy.study.scripted import play
from uvestudy.study.studies import Study, sample_of
from uvestudy.study.tasks.base import Response, Trial

MODEL = "Scripted model"
ACTOR = "The practice script"
_SCRIPT = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_PARTICIPANTS = 12
_LEFT_TO_CODE = ("waxwork", "sunny")


def describe(store: Store, study: Study) -> None:
    """Scripted participants take the study, and a scripted model describes each face."""
    script = {key: _SCRIPT[face] for key, face in _faces(store, study).items()}
    rng = Random(study.seed)

    def respond(trial: Trial) -> Response:
        return {"cues": rng.sample(list(script[trial.stimuli[0]]["participants"]), rng.randint(1, 3))}

    for _ in range(_PARTICIPANTS):
        play(store, study, respond, milliseconds=rng.uniform(8000, 20000))
    with store.write() as db:
        standing = "No model ran: its texts and predictions were written beforehand, for practice."
        model = models.ensure(db, study.id, MODEL, "imported", standing, ())
        for stimulus_id, face in script.items():
            text = " ".join(f"{sentence}." for sentence in face["model"])
            models.add_text(db, model.id, stimulus_id, text, {"affinity": face["predicted"]})


def code(store: Store, study: Study, visitor: Member) -> None:
    """Have two scripted coders code every text, then freeze and settle those of all but two faces.

    That leaves the visitor a short first pass. The study is unblinded, so there are results to read at once.
    """
    careful, hasty = (invite(store, f"Practice coder {letter} (scripted)", "coder", study.id)[0] for letter in "AB")
    open_coding(store, study, [careful, hasty, visitor], by=ACTOR, despite_form=True)
    ledger, faces, right = read_ledger(store, study), _faces(store, study), _scripted_codes()
    slips = {text.text: _slip(right[text.text], ledger.codebook, text.text) for text in ledger.texts}
    for coder, codes in ((careful, right), (hasty, slips)):
        _save(store, study, coder, [Codes(text=t.token, verdict="cues", codes=(codes[t.text],)) for t in ledger.texts])
    left = {text for text, stimulus in ledger.cases if faces[stimulus.id] in _LEFT_TO_CODE}
    done = [text.id for text in ledger.texts if text not in left]
    with store.write() as db:
        coding.freeze(db, done, ledger.codebook.version)
        events.record(db, FROZEN, study_id=study.id, actor=ACTOR, texts=len(done), unfinished=[])
    settlements = [
        Codes(text=text.token, image=stimulus.token, verdict="cues", codes=(right[text.text],), note="As scripted.")
        for text, stimulus in ledger.cases
        if text not in left and slips[text.text] != right[text.text]
    ]
    _save(store, study, careful, settlements)
    unblind(store, study, ACTOR)


def _faces(store: Store, study: Study) -> Mapping[int, str]:
    return {sampled.stimulus.id: Path(sampled.stimulus.name).stem for sampled in sample_of(store, study)}


def _scripted_codes() -> dict[str, Code]:
    """The scripted codes, keyed by each text as it stands in the pool."""
    codes: dict[str, Code] = {}
    for face in _SCRIPT.values():
        codes |= {piece: Code(*code) for cue, code in face["participants"].items() for piece in cut_human(cue)}
        codes |= {piece: Code(*code) for cue, code in face["model"].items() for piece in cut_model(cue, MODEL)}
    return codes


def _slip(code: Code, codebook: Codebook, text: str) -> Code:
    """Sometimes choose a neighbouring deviation or a milder polarity, so that there is something to reconcile."""
    rng = Random(text)
    luck = rng.random()
    if luck < 0.1:
        attribute = codebook.by_id[code.deviation].parent
        return code._replace(deviation=rng.choice([e.id for e in codebook.entries if e.parent == attribute]))
    return code._replace(polarity="neutral") if luck < 0.22 else code


def _save(store: Store, study: Study, coder: Member, work: Sequence[Codes]) -> None:
    if refused := save_work(store, study, coder, work).refused:
        raise Refusal("The practice script does not fit the codebook.", refused)
