"""The layout of an observation, from which every space and spec is derived."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from crawler.world import World


class ObservationLayout:
    """The index range and the bounds of each term. Terms with no entries are omitted.

    Attributes:
        terms: The terms by name, in order.
        slices: The index range of each term, by name.
        size: The total entry count.
        low, high, binary: Arrays of shape (size,).
    """

    def __init__(self, world: World, names: Iterable[str]) -> None:
        self.slices: dict[str, slice] = {}
        self.size = 0
        registry = world.settings.task_config.observation_registry
        for name in names:
            term = registry[name]
            size = term.size(world) if callable(term.size) else term.size
            if size is None:
                assert callable(term.function), "A compiled term declares its size."
                size = np.size(term.function(world))
            if size:
                self.slices[name] = slice(self.size, self.size + size)
                self.size += size
        if not self.size:
            raise ValueError(f"The terms in observe = {list(names)} have no entries on this robot.")
        self.terms = {name: registry[name] for name in self.slices}
        self.low, self.high = np.empty(self.size), np.empty(self.size)
        self.binary = np.empty(self.size, bool)
        for name, entries in self.slices.items():
            term = self.terms[name]
            self.low[entries], self.high[entries] = term.low, term.high
            self.binary[entries] = term.binary
