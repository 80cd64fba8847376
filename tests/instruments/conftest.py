import json

import pytest

from uvestudy.cli import main


@pytest.fixture
def command(capsys, settings):
    """Runs `uvestudy … --json` in this process, and gives its one value or its lines."""

    def run(*args, status=0):
        capsys.readouterr()
        assert main([*map(str, args), "--json", "--home", str(settings.home)]) == status
        printed = capsys.readouterr()
        run.stderr = printed.err
        lines = [json.loads(line) for line in printed.out.splitlines()]
        return lines[0] if len(lines) == 1 else lines

    return run


@pytest.fixture
def expected(shared):
    return json.loads((shared / "data/reference/expected.json").read_text())


@pytest.fixture(scope="session")
def tiny_network(tmp_path_factory):
    """A random ResNet with 16 features."""
    import torch
    from transformers import ConvNextImageProcessor, ResNetConfig, ResNetModel

    folder = tmp_path_factory.mktemp("network")
    torch.manual_seed(0)
    ResNetModel(ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])).save_pretrained(folder)
    ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(folder)
    return str(folder)
