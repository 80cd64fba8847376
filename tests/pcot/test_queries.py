import json

import pytest

from uvestudy.errors import Refusal
from uvestudy.pcot.adapter import ADAPTER_FILE, AdapterInfo, read_adapter_info, write_adapter_info
from uvestudy.pcot.queries import query_for


@pytest.mark.parametrize(
    ("variant", "heading"), [("no-conflict", "Conflict:"), ("no-local", "Hair:"), ("no-overall", "Human-likeness:")]
)
def test_an_ablation_does_not_ask_for_the_stage_it_drops(variant, heading):
    assert heading in query_for("full").prompt
    assert heading not in query_for(variant).prompt


def test_an_unknown_variant_is_refused_with_the_choices():
    with pytest.raises(Refusal, match="image-only"):
        query_for("fulll")


def test_an_adapter_keeps_its_query_and_hashes(tmp_path):
    assert read_adapter_info(tmp_path) is None
    info = AdapterInfo("no-local", query_for("no-local"), ("ab" * 64, "cd" * 64), "Affinity r .5.")
    write_adapter_info(tmp_path, info)
    assert read_adapter_info(tmp_path) == info


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ("[]", "damaged"), (json.dumps({"format": 2}), "newer")])
def test_an_unreadable_adapter_file_is_refused(tmp_path, text, cause):
    (tmp_path / ADAPTER_FILE).write_text(text)
    with pytest.raises(Refusal, match=cause):
        read_adapter_info(tmp_path)


@pytest.mark.parametrize("key", ["format", "variant", "query", "training_hashes", "standing"])
def test_an_adapter_file_that_lacks_a_key_is_refused_by_it(tmp_path, key):
    write_adapter_info(tmp_path, AdapterInfo("full", query_for("full")))
    saved = json.loads((tmp_path / ADAPTER_FILE).read_text())
    del saved[key]
    (tmp_path / ADAPTER_FILE).write_text(json.dumps(saved))
    with pytest.raises(Refusal, match=f"damaged .'{key}'"):
        read_adapter_info(tmp_path)


@pytest.mark.parametrize("parts", [{}, {"parts": []}, {"parts": ["mood"]}])
def test_an_adapter_file_must_name_known_parts(tmp_path, parts):
    write_adapter_info(tmp_path, AdapterInfo("full", query_for("full")))
    saved = json.loads((tmp_path / ADAPTER_FILE).read_text())
    (tmp_path / ADAPTER_FILE).write_text(json.dumps(saved | {"query": {"prompt": "Look."} | parts}))
    with pytest.raises(Refusal, match=r"damaged .*parts"):
        read_adapter_info(tmp_path)


@pytest.mark.parametrize("change", [{"training_hashes": ["xyz"]}, {"query": {"prompt": 7}}, {"standing": []}])
def test_an_adapter_file_with_a_wrong_value_is_refused_by_its_key(tmp_path, change):
    write_adapter_info(tmp_path, AdapterInfo("full", query_for("full")))
    path = tmp_path / ADAPTER_FILE
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(Refusal, match=next(iter(change))):
        read_adapter_info(tmp_path)
