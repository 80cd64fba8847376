from dataclasses import replace

import pytest

from tests.hub_mock import mock_hub


@pytest.fixture
def place(tmp_path):
    return tmp_path / "backup"


@pytest.fixture
def backed(settings, place):
    """The `store` fixture's settings, with a backup in `place`."""
    return replace(settings, backup=str(place), backup_seconds=0.05)


@pytest.fixture
def hub(tmp_path):
    with mock_hub(tmp_path / "hub") as hub:
        yield hub
