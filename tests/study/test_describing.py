import pytest

from tests.factory import make_study, take_part
from uvestudy.coding.ledger import read_ledger
from uvestudy.coding.stages import open_coding
from uvestudy.coding.work import Codes, save_work
from uvestudy.engines.base import Engine
from uvestudy.errors import Refusal
from uvestudy.pcot.assessment import Assessment, Part
from uvestudy.study.describing import describe, import_texts, remove_model
from uvestudy.study.descriptions import descriptions, model_texts, models_of
from uvestudy.study.staff import invite


class Counting(Engine):
    name = "counting"
    standing = "A test's stand-in."

    def __init__(self, fails_at=None):
        self.seen, self.fails_at = 0, fails_at

    def assess_many(self, images):
        for _ in images:
            self.seen += 1
            answer = Assessment(self.name, hair=Part("None.", 1), affinity=Part(f"Text {self.seen}.", 2.5))
            yield Refusal("unreadable") if self.seen == self.fails_at else answer


def test_a_failure_is_counted_and_a_second_run_retries_only_that(any_store):
    study = make_study(any_store)
    *_, last = describe(any_store, study, Counting(fails_at=4))
    assert (last.done, last.failed, len(descriptions(any_store, study))) == (8, 1, 8)
    *_, last = describe(any_store, study, again := Counting())
    assert (last.done, last.failed, again.seen) == (9, 0, 1)
    first = model_texts(any_store, study)[0]
    assert (first.text, first.scores) == ("Text 1.", {"hair": 1, "affinity": 2.5})


def test_imported_texts_say_which_images_are_silent(store, tmp_path):
    study = make_study(store)
    (tmp_path / "t.csv").write_text("Image,Model,Text\nFACE00,A,- dead eyes\nface01.png,A,NA\nface00.png,B,=)\n")
    imported = import_texts(store, study, tmp_path / "t.csv")
    assert [(d.source, d.text) for d in descriptions(store, study)] == [("A", "- dead eyes"), ("A", "NA"), ("B", "=)")]
    assert imported.texts == {"A": 2, "B": 1}
    assert "A has no text for 7 images" in imported.notes[0]
    remove_model(store, study, "A")
    assert [description.source for description in descriptions(store, study)] == ["B"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("face00.png,A,x\nface00.png,A,y\nother.png,A,z", r"(?s)row 3: A already has.*row 4: there is no image"),
        ("face00.png,A,x\nface00.png,Human,y", "cannot be called “Human”"),
    ],
)
def test_a_faulty_table_of_texts_imports_nothing(store, tmp_path, rows, cause):
    study = make_study(store)
    (tmp_path / "t.csv").write_text(f"image,model,text\n{rows}\n")
    with pytest.raises(Refusal, match=cause):
        import_texts(store, study, tmp_path / "t.csv")
    assert models_of(store, study) == []


def test_imported_texts_cannot_pass_for_an_engines(store, tmp_path):
    study = make_study(store)
    next(describe(store, study, Counting()))
    (tmp_path / "t.csv").write_text("image,text\nface00.png,x\n")
    with pytest.raises(Refusal, match="another model called “counting”"):
        import_texts(store, study, tmp_path / "t.csv", "counting")


def test_a_model_stays_once_its_texts_are_being_coded(store):
    study = make_study(store)
    take_part(store, study)
    list(describe(store, study, Counting()))
    coder = invite(store, "Scripted coder", "coder")[0]
    open_coding(store, study, [coder, invite(store, "Second scripted coder", "coder")[0]])
    text = read_ledger(store, study).texts[0]
    save_work(store, study, coder, [Codes(text=text.token, verdict="none", codes=[])])
    with pytest.raises(Refusal, match="has begun"):
        remove_model(store, study, "counting")
