"""A key–value cache that grows in place.

The stock cache copies itself whole at every token, which on a CPU costs a batch as much as the model does.
"""

from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

_SPARE_TOKENS = 256


class _RoomyLayer(DynamicLayer):
    keys: torch.Tensor
    values: torch.Tensor
    _room: tuple[torch.Tensor, ...] = ()

    def update(self, keys: torch.Tensor, values: torch.Tensor, *args: Any, **kwargs: Any) -> tuple[torch.Tensor, ...]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        start = self.get_seq_length()
        end = start + keys.shape[-2]
        if not self._room or end > self._room[0].shape[-2]:
            self._room = (_grown(self.keys, keys, start, end), _grown(self.values, values, start, end))
        self._room[0][:, :, start:end], self._room[1][:, :, start:end] = keys, values
        self.keys, self.values = (room[:, :, :end] for room in self._room)
        return self.keys, self.values


def _grown(old: torch.Tensor, new: torch.Tensor, start: int, end: int) -> torch.Tensor:
    room = new.new_empty((*new.shape[:2], end + _SPARE_TOKENS, new.shape[-1]))
    if start:
        room[:, :, :start] = old
    return room


def roomy_cache(config: Any) -> DynamicCache:
    cache = DynamicCache(config=config.get_text_config(decoder=True))
    cache.layers = [_RoomyLayer() if type(layer) is DynamicLayer else layer for layer in cache.layers]
    return cache
