import pytest

from tests.hub_mock import Repo, mock_hub
from uvestudy.engines.download import fetch
from uvestudy.errors import Refusal


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    with mock_hub(tmp_path) as hub:
        files = {"config.json": b"{}", "model.safetensors": bytes(5000), "onnx/model.json": b"{}", "model.py": b"x"}
        hub.repos["lab/model"] = Repo("model", private=False, files=files)
        yield hub


def test_a_download_says_how_far_it_is_and_takes_only_what_is_needed(hub):
    assert [path.name for path in fetch("lab/model", weights=False).iterdir()] == ["config.json"]
    told = []
    folder = fetch("lab/model", lambda done, total: told.append((done, total)))
    assert sorted(path.name for path in folder.iterdir()) == ["config.json", "model.safetensors"]
    assert told[-1] == (5000, 5000)


def test_a_model_that_is_not_there_is_refused_by_name(hub):
    with pytest.raises(Refusal, match="no public Hub model called lab/modle"):
        fetch("lab/modle")
