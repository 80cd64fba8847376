import json
from hashlib import sha1

import pytest

from tests.hub_mock import Repo, mock_hub
from uvestudy.engines.download import fetch
from uvestudy.errors import Refusal

CONTENT = "x" * 4998


def resolve(body, name):
    return 200, CONTENT, {"X-Repo-Commit": "0" * 40, "ETag": sha1(name.encode()).hexdigest(), "Content-Length": 5000}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    with mock_hub(tmp_path) as hub:
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        names = ("config.json", "model.safetensors", "onnx/model.json", "model.py")
        files = dict.fromkeys(names, json.dumps(CONTENT).encode())
        hub.repos["lab/model"] = Repo("model", private=False, files=files)
        downloads = [(method, "/lab/model/resolve/0+/(.+)", resolve) for method in ("HEAD", "GET")]
        hub.routes = lambda routes=hub.routes: [*routes(), *downloads]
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
