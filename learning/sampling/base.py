"""The sampler interface, and the functions of a Boltzmann distribution that samplers share."""

import copy
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from learning.jit import allocation_free_kernel, kernel
from learning.rng import create_rng_state
from learning.tiles import TileIndex, Tiling, get_active_bits, pop_tile


class Sampler(ABC):
    """Draws an action, one level per dimension, with probability ∝ exp(Q(a)/T).

    Q(a) is `offset` plus the `weights` of the tiles that contain a. `sample` validates its
    arguments. The other methods run at every decision and validate nothing: their `weights` are
    contiguous float64 of shape (tiles,), and their actions are int64 of shape (dimensions,).
    """

    draws_per_maximum = 0
    """How many draws one call of `maximize` costs, if it enumerates the actions."""

    def __init__(self, tiles: Tiling) -> None:
        self.tiles = tiles

    @abstractmethod
    def draw(
        self,
        weights: np.ndarray,
        offset: float,
        temperature: float,
        rng_state: np.ndarray,
        action: np.ndarray,
    ) -> float:
        """Write a sample to `action`, and return its Q."""

    @abstractmethod
    def maximize(
        self, weights: np.ndarray, offset: float, rng_state: np.ndarray, action: np.ndarray
    ) -> float:
        """Replace `action` with the best action found, which is no worse, and return its Q."""

    def sample(
        self, weights: ArrayLike, temperature: float, count: int = 1, seed: int | None = None
    ) -> np.ndarray:
        """Draw independent actions.

        Args:
            weights: The weight of each tile. Shape (tiles,).
            temperature: T, in the unit of the weights.
            count: The number of draws.
            seed: The random seed. None draws one from the operating system.

        Returns:
            Levels. Shape (count, dimensions).
        """
        weights = np.array(weights, np.float64)
        if weights.shape != (len(self.tiles),) or not np.isfinite(weights).all():
            raise ValueError(f"weights must be {len(self.tiles)} finite numbers, one per tile.")
        if not temperature > 0:
            raise ValueError(f"temperature must be positive, but got {temperature}.")
        rng_state = create_rng_state(np.random.default_rng(seed))
        actions = np.zeros((count, len(self.tiles.levels)), np.int64)
        for action in actions:
            self.draw(weights, 0.0, float(temperature), rng_state, action)
        return actions

    def find_greedy_action(self, weights: np.ndarray) -> np.ndarray:
        """Return the result of `maximize` as a deterministic function of `weights`."""
        action = self.tiles.levels // 2
        self.maximize(weights, 0.0, np.zeros(1, np.uint64), action)
        return action

    def compute_entropy(self, weights: np.ndarray, temperature: float, action: np.ndarray) -> float:
        """Return Σ_j H(a_j | the other entries of `action`), in nats.

        If no tile couples two dimensions, this is the entropy of the distribution. Otherwise its
        mean over draws is a lower bound on that entropy.
        """
        tiles = self.tiles.index
        return _sum_conditional_entropies(
            tiles.levels, tiles.intervals, weights, temperature, action
        )

    def with_tiles(self, tiles: Tiling) -> Self:
        """Return a sampler with the same settings, for a copy of its tiles."""
        sampler = copy.copy(self)
        sampler.tiles = tiles
        return sampler


@allocation_free_kernel
def compute_q(tiles: TileIndex, weights: np.ndarray, offset: float, action: np.ndarray) -> float:
    """Return `offset` plus the weights of the tiles that contain `action`."""
    total = offset
    for word in range(tiles.membership_bitsets.shape[2]):
        bits = get_active_bits(tiles.membership_bitsets, action, word)
        while bits:
            tile, bits = pop_tile(word, bits)
            total += weights[tile]
    return total


@kernel
def _sum_conditional_entropies(
    levels: np.ndarray,
    intervals: np.ndarray,
    weights: np.ndarray,
    temperature: float,
    action: np.ndarray,
) -> float:
    miss_counts = np.zeros(len(weights), np.int64)  # dimensions in which a tile excludes `action`
    for dimension, level in enumerate(action):
        for tile in range(len(weights)):
            start, stop = intervals[dimension, tile, 0], intervals[dimension, tile, 1]
            miss_counts[tile] += (level < start) | (level >= stop)
    entropy = 0.0
    for dimension, level in enumerate(action):
        values = np.zeros(levels[dimension] + 1)  # first as differences between adjacent levels
        for tile in range(len(weights)):
            start, stop = intervals[dimension, tile, 0], intervals[dimension, tile, 1]
            if miss_counts[tile] == (level < start) | (level >= stop):
                values[start] += weights[tile]
                values[stop] -= weights[tile]
        maximum = values[0]
        for other in range(1, levels[dimension]):
            values[other] += values[other - 1]
            maximum = max(maximum, values[other])
        total = weighted_logits = 0.0
        for other in range(levels[dimension]):
            logit = max((values[other] - maximum) / max(temperature, 1e-290), -700.0)
            probability = np.exp(logit)
            total += probability
            weighted_logits += probability * logit
        entropy += np.log(total) - weighted_logits / total
    return entropy
