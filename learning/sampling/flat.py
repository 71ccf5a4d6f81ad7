"""Flat selection, which enumerates every action (eq. 4 of the tiling paper)."""

import math

import numpy as np
from numba import uint64

from learning.jit import allocation_free_kernel, kernel
from learning.registry import register_sampler
from learning.rng import draw_uniform
from learning.sampling.base import Sampler, compute_q
from learning.sampling.factors import (
    BLOCK_WIDTH,
    BoltzmannFactors,
    accumulate_probabilities,
    compute_factors,
    compute_normalizer,
    search_level,
)
from learning.tiles import TileIndex, Tiling

MAX_ACTIONS = 10**10
CHUNK_SIZE = 2**28  # actions times tiles in one kernel call: at most about 0.1 s


class Flat(Sampler):
    """Samples exactly, in time proportional to the number of actions and in constant memory."""

    draws_per_maximum = 1

    def __init__(self, tiles: Tiling) -> None:
        self.action_count = math.prod(tiles.levels.tolist())
        if self.action_count > MAX_ACTIONS:
            raise ValueError(
                f"Flat selection is limited to 10^10 actions, and this grid has "
                f"10^{math.log10(self.action_count):.0f}. Use gibbs selection or fewer levels."
            )
        super().__init__(tiles)
        row_length = int(tiles.levels[-1])
        self._row_count = self.action_count // row_length
        self._chunk_rows = max(1, CHUNK_SIZE // (len(tiles) * max(row_length, BLOCK_WIDTH)))

    def draw(
        self,
        weights: np.ndarray,
        offset: float,
        temperature: float,
        rng_state: np.ndarray,
        action: np.ndarray,
    ) -> float:
        index, normalizer, mass, value = self.tiles.index, 0.0, 0.0, offset
        # Python handles signals, such as Ctrl-C, only between kernel calls.
        for start in range(0, self._row_count, self._chunk_rows):
            stop = min(start + self._chunk_rows, self._row_count)
            normalizer, mass, value = draw_from_rows(
                index,
                weights,
                offset,
                temperature,
                rng_state,
                action,
                start,
                stop,
                normalizer,
                mass,
            )
        return value

    def maximize(
        self, weights: np.ndarray, offset: float, rng_state: np.ndarray, action: np.ndarray
    ) -> float:
        return self.draw(weights, offset, 0.0, rng_state, action)


register_sampler("flat", lambda context, tiles: Flat(tiles))


@kernel
def draw_from_rows(
    tiles: TileIndex,
    weights: np.ndarray,
    offset: float,
    temperature: float,
    rng_state: np.ndarray,
    action: np.ndarray,
    start: int,
    stop: int,
    normalizer: float,
    mass: float,
) -> tuple[float, float, float]:
    """Continue a weighted reservoir sample over the rows `start` to `stop`.

    A row is the actions that differ only in the last dimension. It replaces `action` with the
    probability of its share of the mass so far.

    Returns:
        `normalizer` and `mass` for the next call, which are 0 in the first, and the Q of `action`.
    """
    dimension_count, _, word_count = tiles.membership_bitsets.shape
    last = dimension_count - 1
    open_bitsets = np.zeros((dimension_count, word_count), np.uint64)
    if dimension_count > 1:
        for word in range(word_count):
            open_bitsets[0, word] = ~tiles.single_bitsets[last, word]
    row, remainder = np.zeros(last, np.int64), start
    for dimension in range(last - 1, -1, -1):
        remainder, row[dimension] = divmod(remainder, tiles.levels[dimension])
    factors = compute_factors(tiles, weights, temperature, True)
    normalizer, mass = _scan_rows(
        tiles, factors, rng_state, action, open_bitsets, row, stop - start, normalizer, mass
    )
    return normalizer, mass, compute_q(tiles, weights, offset, action)


@allocation_free_kernel
def _scan_rows(
    tiles: TileIndex,
    factors: BoltzmannFactors,
    rng_state: np.ndarray,
    action: np.ndarray,
    open_bitsets: np.ndarray,
    row: np.ndarray,
    row_count: int,
    normalizer: float,
    mass: float,
) -> tuple[float, float]:
    """`open_bitsets[d]` holds the tiles that `row` satisfies in the dimensions before d."""
    levels, membership = tiles.levels, tiles.membership_bitsets
    last, first_changed = len(levels) - 1, 0
    for _ in range(row_count):
        for dimension in range(first_changed, last):
            for word in range(membership.shape[2]):
                bits = membership[dimension, uint64(row[dimension]), word]
                open_bitsets[dimension + 1, word] = open_bitsets[dimension, word] & bits
        row_normalizer = compute_normalizer(tiles, factors, last, open_bitsets, BLOCK_WIDTH)
        if row_normalizer > normalizer:
            ratio = normalizer / row_normalizer
            for _ in range(factors.squaring_count):
                ratio *= ratio
            normalizer, mass = row_normalizer, mass * ratio
        row_mass = accumulate_probabilities(
            tiles, factors, last, open_bitsets, normalizer, BLOCK_WIDTH
        )
        mass += row_mass
        threshold = draw_uniform(rng_state) * mass
        if threshold < row_mass:
            for dimension in range(last):
                action[dimension] = row[dimension]
            action[last] = search_level(factors, last, levels[last], threshold, BLOCK_WIDTH)
        for first_changed in range(last - 1, -1, -1):
            row[first_changed] += 1
            if row[first_changed] < levels[first_changed]:
                break
            row[first_changed] = 0
    return normalizer, mass
