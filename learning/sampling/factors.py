"""exp(Q/T) along one action dimension, as a product of one factor for each tile.

A draw evaluates its exponentials once, not in every sweep. Where a product could overflow, it is
computed at the temperature 2ⁿ T, divided by its maximum, and squared n times.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from learning.jit import inline_kernel, vectorized_kernel
from learning.sampling import simd
from learning.tiles import MASK_BITS, TileIndex, pop_tile

MAX_EXPONENT = 600.0
MAX_SQUARINGS = 44  # more would only amplify rounding errors
EPSILON = 1e-290
# Levels are processed in blocks, one vector each. A kernel's `width` is one of these constants.
BLOCK_WIDTH = MASK_BITS
NARROW_WIDTH = 12  # for a single block, where no dimension has more levels
ALL_LANES = 2**MASK_BITS - 1


class BoltzmannFactors(NamedTuple):
    """The action-tile weights of one state, exponentiated at one temperature."""

    tile_factors: np.ndarray
    """[tile]: exp(weight / T)."""
    single_products: np.ndarray
    """[dimension, level]: the product over the tiles that only this dimension bounds."""
    cumulative: np.ndarray
    """[dimension, n]: the unnormalized probability of the first n levels, as last computed."""
    squaring_count: int


@vectorized_kernel
def compute_factors(
    tiles: TileIndex, weights: np.ndarray, temperature: float, flat: bool
) -> BoltzmannFactors:
    """Exponentiate `weights`, of shape (tiles,).

    Gibbs sampling needs `single_products` for every dimension. Flat selection needs it for the
    last dimension, and `tile_factors` for the tiles of all others.
    """
    dimension_count, max_levels, word_count = tiles.membership_bitsets.shape
    tile_count = len(tiles.inverse_orders)
    weight_norm = EPSILON
    for tile in range(tile_count):
        weight_norm += abs(weights[tile])
    inverse_temperature, squaring_count = 1 / max(temperature, EPSILON), 0
    while inverse_temperature * weight_norm > MAX_EXPONENT and squaring_count < MAX_SQUARINGS:
        inverse_temperature, squaring_count = inverse_temperature / 2, squaring_count + 1
    inverse_temperature = min(inverse_temperature, MAX_EXPONENT / weight_norm)

    tile_factors = np.empty(tile_count)
    for tile in range(tile_count):
        if tiles.inverse_orders[tile] < 1 or (flat and dimension_count > 1):
            tile_factors[tile] = np.exp(weights[tile] * inverse_temperature)
    shape = dimension_count, count_blocks(max_levels, BLOCK_WIDTH) * BLOCK_WIDTH + 1
    products = np.zeros(shape)
    for dimension in range(dimension_count - 1 if flat else 0, dimension_count):
        for word in range(word_count):
            bits = tiles.single_bitsets[dimension, word]
            while bits:  # Q along the dimension, as differences between adjacent levels
                tile, bits = pop_tile(word, bits)
                products[dimension, uint64(tiles.intervals[dimension, tile, 0])] += weights[tile]
                products[dimension, uint64(tiles.intervals[dimension, tile, 1])] -= weights[tile]
        value = 0.0
        for level in range(tiles.levels[dimension]):
            value += products[dimension, level]
            products[dimension, level] = np.exp(value * inverse_temperature)
        products[dimension, tiles.levels[dimension]] = 0
    return BoltzmannFactors(tile_factors, products, np.zeros(shape), squaring_count)


@inline_kernel
def compute_normalizer(
    tiles: TileIndex,
    factors: BoltzmannFactors,
    dimension: int,
    open_bitsets: np.ndarray,
    width: int,
) -> float:
    """Return the divisor of a dimension's products: their maximum if they are squared, else 1."""
    if not factors.squaring_count:
        return 1.0
    maximum = 0.0
    for block in range(count_blocks(tiles.levels[dimension], width)):
        product = _multiply_factors(tiles, factors, dimension, open_bitsets, block, width)
        maximum = max(maximum, simd.reduce_max(product))
    return maximum


@inline_kernel
def accumulate_probabilities(
    tiles: TileIndex,
    factors: BoltzmannFactors,
    dimension: int,
    open_bitsets: np.ndarray,
    normalizer: float,
    width: int,
) -> float:
    """Fill `cumulative[dimension]` for the tiles in `open_bitsets[dimension]`. Return the total."""
    for block in range(count_blocks(tiles.levels[dimension], width)):
        probabilities = _multiply_factors(tiles, factors, dimension, open_bitsets, block, width)
        if factors.squaring_count:
            probabilities = simd.multiply_masked(probabilities, 1 / normalizer, ALL_LANES)
            for _ in range(factors.squaring_count):
                probabilities = simd.square(probabilities)
        sums, start = simd.prefix_sum(probabilities), uint64(block * width)
        if block:
            sums = simd.add(sums, factors.cumulative[dimension, start])
        simd.store(factors.cumulative, dimension, start + uint64(1), sums)
    return factors.cumulative[dimension, uint64(tiles.levels[dimension])]


@inline_kernel
def search_level(
    factors: BoltzmannFactors, dimension: int, level_count: int, threshold: float, width: int
) -> int:
    """Return the level at which `cumulative[dimension]` exceeds `threshold`."""
    level = 0
    for block in range(count_blocks(level_count, width)):
        sums = simd.load(factors.cumulative, dimension, block * width + 1, width)
        level += simd.count_less_equal(sums, threshold)
    return min(level, level_count - 1)


@inline_kernel
def count_blocks(level_count: int, width: int) -> int:
    """Return the number of vectors that hold `level_count` levels."""
    return 1 if width == NARROW_WIDTH else (level_count + width - 1) // width


@inline_kernel
def _multiply_factors(
    tiles: TileIndex,
    factors: BoltzmannFactors,
    dimension: int,
    open_bitsets: np.ndarray,
    block: int,
    width: int,
) -> Any:
    product = simd.load(factors.single_products, dimension, block * width, width)
    for word in range(open_bitsets.shape[1]):
        bits = open_bitsets[dimension, word]
        while bits:
            tile, bits = pop_tile(word, bits)
            mask = tiles.level_masks[dimension, block, tile]
            product = simd.multiply_masked(product, factors.tile_factors[tile], mask)
    return product
