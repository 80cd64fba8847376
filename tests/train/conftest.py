from functools import cache

import pytest

from tests.engines.tiny import tiny_model
from tests.train.runs import write_data


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """Gives the folder of an architecture's tiny model."""
    return cache(lambda architecture: tiny_model(architecture, tmp_path_factory.mktemp(architecture)))


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Five training lines and three test lines."""
    return write_data(tmp_path_factory.mktemp("data"))
