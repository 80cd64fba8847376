from dataclasses import replace

import pytest

from tests.coding.bench import RUBBERY, WAXY
from uvestudy.codebook import edits
from uvestudy.codebook.edits import Wording
from uvestudy.codebook.entries import Code, Codebook
from uvestudy.codebook.exercises import exercises_for
from uvestudy.codebook.revision import Row, revise, rows_of
from uvestudy.codebook.table import default_codebook, read_rows, write_codebook
from uvestudy.errors import Refusal

BOOK = default_codebook()


def carried(codebook, *codes, version=1):
    codes = codebook.carry_over([Code(*code) for code in codes], version)
    return codes and sorted(map(codebook.quadruple, codes))


def test_every_default_entry_has_a_definition_and_an_example():
    assert all(entry.definition and entry.example for entry in BOOK.entries)
    assert all(set(BOOK.branch(entry.id)) & set(BOOK.deviations) for entry in BOOK.entries)


def test_a_codebook_survives_being_stored():
    merged = revise(BOOK, edits.merge(BOOK, WAXY[0], RUBBERY[0])).codebook
    assert Codebook.from_json(merged.to_json()) == merged


@pytest.mark.parametrize("name", ["book.csv", "book.xlsx"])
def test_a_table_that_was_written_reads_back_unchanged(tmp_path, name):
    book = revise(BOOK, edits.add(BOOK, ("none", "NA"), Wording("=1+1", "- odd; “text”", "007"))).codebook
    write_codebook(book, tmp_path / name)
    revision = revise(book, read_rows(tmp_path / name)[0])
    assert (revision.changes, revision.codebook.entries) == ((), book.entries)


def test_a_table_of_labels_alone_keeps_the_ids_that_it_matches(tmp_path):
    (tmp_path / "own.csv").write_text("Entity;Attribute;Deviation\nSkin;material;waxy\nhorns;size;long\n")
    book = revise(BOOK, read_rows(tmp_path / "own.csv")[0]).codebook
    assert list(book.deviations) == ["skin.material.waxy", "horns.size.long"]


def test_a_rename_keeps_the_id_and_carries_its_children_and_codes():
    revision = revise(BOOK, edits.reword(BOOK, "skin", Wording("complexion")))
    assert revision.changes == ("Renamed skin to complexion",)
    assert carried(revision.codebook, WAXY) == [("complexion", "material", "waxy", "negative")]


def test_a_merge_carries_codes_over_and_keeps_the_old_words_findable():
    book = revise(BOOK, edits.merge(BOOK, WAXY[0], RUBBERY[0])).codebook
    assert carried(book, WAXY, RUBBERY) == [("skin", "material", "rubbery", "negative")]
    assert {"waxy", "wax"} <= set(book.by_id[RUBBERY[0]].synonyms)


def test_merging_entities_joins_their_namesakes_and_moves_the_rest():
    book = revise(BOOK, edits.merge(BOOK, "teeth", "mouth")).codebook
    assert carried(book, ("teeth.look.bared", "neutral"), ("teeth.overall.absent", "neutral")) == [
        ("mouth", "look", "bared", "neutral"),
        ("mouth", "overall", "absent", "neutral"),
    ]
    assert "mouth.overall.absent" in book.by_id and "teeth.overall.absent" in book.retired


def test_a_split_reopens_earlier_codes_only():
    book = revise(BOOK, edits.split(BOOK, WAXY[0], Wording("soapy"))).codebook
    assert carried(book, WAXY, RUBBERY) is None
    assert carried(book, RUBBERY) and carried(book, WAXY, version=2)


def test_splitting_an_entity_reopens_all_that_is_under_it():
    assert carried(revise(BOOK, edits.split(BOOK, "skin", Wording("scalp"))).codebook, WAXY) is None


def test_a_merge_into_an_entry_that_was_split_before_reopens_nothing():
    second = revise(BOOK, edits.split(BOOK, RUBBERY[0], Wording("gummy"))).codebook
    third = revise(second, edits.merge(second, WAXY[0], RUBBERY[0])).codebook
    assert carried(third, WAXY) == [("skin", "material", "rubbery", "negative")]


def test_a_retired_id_is_never_given_again():
    second = revise(BOOK, edits.remove(BOOK, WAXY[0])).codebook
    third = revise(second, edits.add(second, ("skin", "material"), Wording("waxy"))).codebook
    assert "skin.material.waxy-2" in third.by_id and carried(third, WAXY) is None


def test_every_fault_of_a_table_is_listed_with_its_row():
    rows = [
        Row(("skin", "material", "Waxy"), where="row 1"),
        Row(("skin", "", "cold"), where="row 2"),
        Row(("skin", "material", "soapy"), id=WAXY[0], where="row 3"),
        Row(("skin", "material", "oily"), replaces=("nothing",), where="row 4"),
        Row(("skin", "material", "gummy"), replaces=("eyes",), where="row 5"),
    ]
    with pytest.raises(Refusal) as refused:
        revise(BOOK, rows_of(BOOK) + rows)
    expected = ["there twice", "attribute is empty", "another row", "not an id", "stays at its level"]
    assert len(refused.value.problems) == len(expected)
    for row, words, problem in zip(rows, expected, refused.value.problems, strict=True):
        assert problem.startswith(row.where) and words in problem


@pytest.mark.parametrize("typed", ["cafe\u0301", "Café.", "ｃａｆé"])
def test_a_parent_that_is_typed_another_way_is_the_same_parent(typed):
    book = revise(BOOK, [*rows_of(BOOK), Row(("café",)), Row((typed, "colour", "brown"))]).codebook
    assert [path for key, path in book.paths.items() if key not in BOOK.by_id] == [
        ("café",),
        ("café", "colour"),
        ("café", "colour", "brown"),
    ]


def test_renaming_onto_a_sibling_is_refused_rather_than_merged():
    rows = [replace(row, path=("skin", "material", "waxy")) if row.id == RUBBERY[0] else row for row in rows_of(BOOK)]
    with pytest.raises(Refusal, match="there twice"):
        revise(BOOK, rows)


def test_the_practice_round_follows_the_codebook():
    assert len(exercises_for(BOOK)) == 10
    merged = revise(BOOK, edits.merge(BOOK, WAXY[0], RUBBERY[0])).codebook
    assert exercises_for(merged)[0].codes == {RUBBERY}
    assert len(exercises_for(revise(BOOK, edits.remove(BOOK, "skin")).codebook)) == 9
