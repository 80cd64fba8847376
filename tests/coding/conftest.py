import pytest

from tests.coding.bench import Bench


@pytest.fixture
def bench(store):
    """Two coders, and nothing described yet."""
    return Bench(store)


@pytest.fixture
def opened(bench):
    """Four texts are waiting: one from both sides, two from a person and one from a model."""
    bench.person("Waxy skin.", "big eyes", "no idea")
    bench.model("The waxy skin. Warm smile!")
    return bench.open()
