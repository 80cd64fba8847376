import pytest
import torch

from uvestudy.engines.linear import favour_few_rows


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(1, 1, 8), (5, 1, 8), (2, 3, 8), (4, 8), (40, 1, 8)])
def test_a_layer_gives_the_same_values_for_any_number_of_rows(shape, bias):
    torch.manual_seed(0)
    layer, states = torch.nn.Linear(8, 3, bias=bias), torch.randn(shape)
    expected = layer(states)
    favour_few_rows(layer)
    torch.testing.assert_close(layer(states), expected)
