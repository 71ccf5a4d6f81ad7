"""Gibbs sampling of an action, one dimension at a time (eq. 5 of the tiling paper)."""

from collections.abc import Callable
from functools import cache
from typing import Annotated

import numpy as np
from numba import uint64
from pydantic import Field

from learning.config import config_dataclass
from learning.jit import allocation_free_kernel, kernel, specialize, vectorized_kernel
from learning.registry import register_sampler
from learning.rng import draw_grid_point, draw_uniform
from learning.sampling.base import Sampler, compute_q
from learning.sampling.factors import (
    BLOCK_WIDTH,
    NARROW_WIDTH,
    BoltzmannFactors,
    accumulate_probabilities,
    compute_factors,
    compute_normalizer,
    search_level,
)
from learning.tiles import TileIndex, Tiling, pop_tile

ALL_BITS = np.uint64(2**64 - 1)
ANNEALING_SCALES = (1.0, 0.5, 0.25, 0.1, 1e-6)  # temperatures over the weights' root mean square
ANNEALING_SWEEPS = 2  # at each of them
NO_ACTIVATIONS = np.empty(0)


@config_dataclass
class GibbsConfig:
    """Settings of Gibbs sampling."""

    sweeps: Annotated[int, Field(ge=1, le=10_000)] = 40
    """Gibbs sweeps for each action."""


class Gibbs(Sampler):
    """Samples by `sweeps` Gibbs sweeps from a uniform start (section 4.2 of the tiling paper).

    `maximize` returns the best of `restarts` annealed chains.
    """

    def __init__(self, tiles: Tiling, sweeps: int = GibbsConfig.sweeps, restarts: int = 6) -> None:
        if sweeps < 1 or restarts < 1:
            raise ValueError(
                f"sweeps and restarts must be at least 1, but got {sweeps} and {restarts}."
            )
        super().__init__(tiles)
        # In one dimension, the conditional distribution is the joint distribution.
        self.sweeps, self.restarts = (sweeps, restarts) if len(tiles.levels) > 1 else (1, 1)

    def draw(
        self,
        weights: np.ndarray,
        offset: float,
        temperature: float,
        rng_state: np.ndarray,
        action: np.ndarray,
        expected_activations: np.ndarray = NO_ACTIVATIONS,
    ) -> float:
        """Write a sample to `action`, and return its Q. See `run_chain` for the last argument."""
        return _get_draw_entry_point()(
            self.tiles.index,
            np.ascontiguousarray(weights, np.float64),
            offset,
            temperature,
            self.sweeps,
            rng_state,
            action,
            expected_activations,
        )

    def maximize(
        self, weights: np.ndarray, offset: float, rng_state: np.ndarray, action: np.ndarray
    ) -> float:
        return anneal_maximum(self.tiles.index, weights, offset, self.restarts, rng_state, action)


register_sampler("gibbs", lambda context, tiles: Gibbs(tiles, context.settings.sweeps), GibbsConfig)


@cache
def _get_draw_entry_point() -> Callable[..., float]:
    index, floats = Tiling([1], [[0]], [[0]]).index, np.zeros(1)
    rng_state, action = np.zeros(1, np.uint64), np.zeros(1, np.int64)
    return specialize(draw_action, index, floats, 0.0, 0.0, 1, rng_state, action, floats)


@kernel
def run_chain(
    tiles: TileIndex,
    weights: np.ndarray,
    temperature: float,
    sweeps: int,
    rng_state: np.ndarray,
    action: np.ndarray,
    expected_activations: np.ndarray,
) -> BoltzmannFactors:
    """Advance a Gibbs chain in place.

    Args:
        tiles: The action tiles.
        weights: Shape (tiles,), float64.
        temperature: T.
        sweeps: How many times to resample every dimension.
        rng_state: The generator's state.
        action: The chain's state. Shape (dimensions,).
        expected_activations: Shape (0,), or (tiles,) to receive E[g(a)], each tile's probability
            of being active, averaged over the conditionals of the later half of the sweeps.

    Returns:
        The factors, whose `cumulative` holds the conditionals of the last sweep.
    """
    dimension_count, max_levels, word_count = tiles.membership_bitsets.shape
    factors = compute_factors(tiles, weights, temperature, False)
    expected_activations[:] = 0
    bitsets = np.empty((dimension_count, word_count), np.uint64), np.empty(word_count, np.uint64)
    if max_levels <= NARROW_WIDTH:
        _sweep(
            tiles, factors, sweeps, rng_state, action, expected_activations, bitsets, NARROW_WIDTH
        )
    else:
        _sweep(
            tiles, factors, sweeps, rng_state, action, expected_activations, bitsets, BLOCK_WIDTH
        )
    return factors


@vectorized_kernel
def compute_diversity(levels: np.ndarray, factors: BoltzmannFactors) -> float:
    """Return the probability that two draws of a conditional differ, averaged over dimensions."""
    cumulative, collision_probability = factors.cumulative, 0.0
    for dimension, level_count in enumerate(levels):
        scale = 1 / cumulative[dimension, level_count]
        for level in range(level_count):
            mass = cumulative[dimension, level + 1] - cumulative[dimension, level]
            collision_probability += (mass * scale) ** 2
    return 1 - collision_probability / len(levels)


@allocation_free_kernel
def _sweep(
    tiles: TileIndex,
    factors: BoltzmannFactors,
    sweeps: int,
    rng_state: np.ndarray,
    action: np.ndarray,
    expected_activations: np.ndarray,
    bitsets: tuple[np.ndarray, np.ndarray],
    width: int,
) -> None:
    """A dimension's conditional depends on its open tiles: those that all others satisfy.

    `prefix_bitset` holds the tiles that the dimensions already resampled in this sweep satisfy.
    """
    open_bitsets, prefix_bitset = bitsets
    levels, membership, cumulative = tiles.levels, tiles.membership_bitsets, factors.cumulative
    dimension_count, word_count, burn_in = len(levels), membership.shape[2], sweeps // 2
    for sweep in range(sweeps):
        for word in range(word_count):
            suffix_bits = prefix_bitset[word] = ALL_BITS
            for dimension in range(dimension_count - 1, -1, -1):
                open_bitsets[dimension, word] = suffix_bits & tiles.coupled_bitsets[dimension, word]
                suffix_bits &= membership[dimension, uint64(action[dimension]), word]
        for dimension in range(dimension_count):
            uniform = draw_uniform(rng_state)
            normalizer = compute_normalizer(tiles, factors, dimension, open_bitsets, width)
            total = accumulate_probabilities(
                tiles, factors, dimension, open_bitsets, normalizer, width
            )
            level = search_level(factors, dimension, levels[dimension], uniform * total, width)
            action[dimension] = level
            if dimension + 1 < dimension_count:
                for word in range(word_count):
                    prefix_bits = prefix_bitset[word] & membership[dimension, uint64(level), word]
                    prefix_bitset[word] = prefix_bits
                    open_bitsets[dimension + 1, word] &= prefix_bits
            if len(expected_activations) and sweep >= burn_in:
                scale = 1 / (total * (sweeps - burn_in))
                for word in range(word_count):
                    bits = open_bitsets[dimension, word] | tiles.single_bitsets[dimension, word]
                    while bits:
                        tile, bits = pop_tile(word, bits)
                        start = uint64(tiles.intervals[dimension, tile, 0])
                        stop = uint64(tiles.intervals[dimension, tile, 1])
                        mass = cumulative[dimension, stop] - cumulative[dimension, start]
                        expected_activations[tile] += mass * scale * tiles.inverse_orders[tile]


@kernel
def draw_action(
    tiles: TileIndex,
    weights: np.ndarray,
    offset: float,
    temperature: float,
    sweeps: int,
    rng_state: np.ndarray,
    action: np.ndarray,
    expected_activations: np.ndarray,
) -> float:
    """Call `run_chain` from a uniform start, and return the Q of the resulting `action`."""
    draw_grid_point(tiles.levels, rng_state, action)
    run_chain(tiles, weights, temperature, sweeps, rng_state, action, expected_activations)
    return compute_q(tiles, weights, offset, action)


@kernel
def anneal_maximum(
    tiles: TileIndex,
    weights: np.ndarray,
    offset: float,
    restarts: int,
    rng_state: np.ndarray,
    action: np.ndarray,
) -> float:
    """Estimate the maximum of eq. 8 by annealing. Improve `action` in place and return its Q."""
    best_value = compute_q(tiles, weights, offset, action)
    square_sum = 0.0
    for weight in weights:
        square_sum += weight * weight
    root_mean_square = np.sqrt(square_sum / len(weights))
    candidate, no_activations = np.empty_like(action), np.empty(0)
    sweeps = np.int64(ANNEALING_SWEEPS)  # a literal would compile `run_chain` a second time
    for _ in range(restarts):
        draw_grid_point(tiles.levels, rng_state, candidate)
        for scale in ANNEALING_SCALES:
            temperature = scale * root_mean_square
            run_chain(tiles, weights, temperature, sweeps, rng_state, candidate, no_activations)
        value = compute_q(tiles, weights, offset, candidate)
        if value > best_value:
            best_value = value
            for dimension, level in enumerate(candidate):
                action[dimension] = level
    return best_value
