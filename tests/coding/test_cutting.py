import pytest
from hypothesis import given
from hypothesis import strategies as st

from uvestudy.coding.cutting import cut, cut_human, cut_model


@pytest.mark.parametrize(
    "typed", ["Waxy skin", "  WAXY   skin. ", "the waxy skin!", "- waxy skin", "“Ｗaxy\u200b skin”"]
)
def test_case_spacing_and_punctuation_do_not_make_another_text(typed):
    assert cut_human(typed) == ["waxy skin"]


@pytest.mark.parametrize("typed", ["=)", "???", "目が怖い", "2 eyes, no nose", "not human-like", "a 1.5 inch nose"])
def test_what_a_person_typed_reaches_the_coders(typed):
    assert cut_human(typed) == [typed]


def test_a_model_loses_its_headings_scores_markup_and_name():
    text = (
        "<think>Let me look.</think>## Stage 4: Affinity\n**Affinity score:** 2.1/5\n"
        "As GPT-4o, I see **waxy skin** (1.5).\n1. *Dead* eyes\n- A [stiff smile](http://x.example), with a score of 2."
    )
    assert cut_model(text, "openai:GPT-4o") == ["i see waxy skin", "dead eyes", "a stiff smile"]


@pytest.mark.parametrize("thoughts", ["<thinking>The hair is odd.</thinking>", "[THINK]The hair is odd.[/THINK]"])
def test_no_models_thoughts_reach_a_coder(thoughts):
    assert cut_model(f"{thoughts}Waxy skin.", "Model-X") == ["waxy skin"]


def test_a_model_named_by_an_ordinary_word_keeps_that_word():
    assert cut_model("The base of the neck is bare.", "base") == ["base of the neck is bare"]


def test_each_item_of_a_long_list_keeps_the_words_that_hold_its_polarity():
    assert cut("The face is unsettling because of the smooth, waxy skin, the dead eyes and a stiff smile.") == [
        "face is unsettling because of the smooth, waxy skin",
        "face is unsettling because of the dead eyes",
        "face is unsettling because of a stiff smile",
    ]
    assert cut("The large, round eyes and the gentle smile make it look very friendly.") == [
        "large, round eyes make it look very friendly",
        "gentle smile make it look very friendly",
    ]


def test_adjectives_stay_with_their_noun():
    text = "While the shape is realistic, the overly smooth, plastic skin and the vacant, glassy stare create unease."
    assert cut(text) == [
        "shape is realistic",
        "overly smooth, plastic skin create unease",
        "vacant, glassy stare create unease",
    ]


def test_a_models_lead_in_to_a_list_is_no_text():
    text = "I'd rate this face 2 out of 5. The main reasons are:\n\n1. **Eyes**: wide and unblinking\n2. A stiff smile"
    assert cut_model(text, "Model-X") == ["eyes: wide and unblinking", "a stiff smile"]


def test_a_contrast_is_two_texts():
    assert cut("The big blue eyes look gentle but the hinged jaw looks worried.") == [
        "big blue eyes look gentle",
        "hinged jaw looks worried",
    ]
    assert cut("The smile is warm, but the eyes are dead.") == ["smile is warm", "eyes are dead"]


def test_a_person_and_a_model_who_write_the_same_are_cut_the_same():
    text = "Its hair looks glued on; the skin is far too smooth and the eyes stare right through you."
    assert cut_human(text) == cut_model(text, "Model-X")
    assert cut_human(text) == ["hair looks glued on", "skin is far too smooth", "eyes stare right through you"]


@pytest.mark.parametrize("loop", ["a big eye but ", "the ", ".", "1", "_", "[a", "<think>"])
def test_a_model_stuck_in_a_loop_adds_a_piece_or_two(loop):
    pieces = cut_model("Waxy skin. " + loop * (20_000 // len(loop)) + "x", "Model-X")
    assert pieces[0] == "waxy skin" and len(pieces) <= 3


@given(st.text(st.characters() | st.sampled_from(list(" ,.;*#-\n")), max_size=200))
def test_any_text_gives_distinct_pieces_that_a_database_can_hold(text):
    for pieces in (cut_human(text), cut_model(text, "Model-X")):
        assert len(set(pieces)) == len(pieces)
        assert all(piece and piece == piece.strip() and b"\0" not in piece.encode() for piece in pieces)
