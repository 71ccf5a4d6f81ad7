"""Rectangular tiles on a grid (section 3 of the tiling paper)."""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import ArrayLike

from learning.jit import allocation_free_kernel, inline_kernel
from learning.state import Stateful

WORD_BITS = 64
MASK_BITS = 16
MAX_LEVELS = 4096


class TileIndex(NamedTuple):
    """A tiling in the form that kernels read. A bitset holds 64 tiles in each word."""

    levels: np.ndarray
    """The level count of each dimension."""
    membership_bitsets: np.ndarray
    """[dimension, level, word]: the tiles whose interval contains that level."""
    single_bitsets: np.ndarray
    """[dimension, word]: the tiles that only this dimension bounds."""
    coupled_bitsets: np.ndarray
    """[dimension, word]: the tiles that this dimension and at least one other bound."""
    intervals: np.ndarray
    """[dimension, tile]: the half-open interval (start, stop) of levels."""
    level_masks: np.ndarray
    """[dimension, block of 16 levels, tile]: a bit for each level in the interval."""
    inverse_orders: np.ndarray
    """[tile]: one over the number of dimensions that bound the tile."""


class Tiling(Stateful):
    """A set of boxes on a grid. Tile k contains the points x with low[k] <= x <= high[k]."""

    STATE = {"low": "low", "high": "high"}

    def __init__(self, levels: ArrayLike, low: ArrayLike, high: ArrayLike) -> None:
        """Create a tiling.

        Args:
            levels: The level count of each dimension. Shape (dimensions,).
            low: The first level inside each tile. Shape (tiles, dimensions).
            high: The last level inside each tile. Shape (tiles, dimensions).
        """
        self.levels = validate_levels(levels)
        self.low, self.high = np.array(low, np.int64), np.array(high, np.int64)
        self.build_index()

    def __len__(self) -> int:
        return len(self.low)

    @classmethod
    def random(
        cls, levels: ArrayLike, count: int, rng: np.random.Generator, density: float = 0.3
    ) -> Tiling:
        """Draw the paper's tiles: each dimension bounds a tile with probability `density`.

        Its edges are two distinct grid lines. A tile with no bounded dimension is drawn again.
        """
        levels = validate_levels(levels)
        if not 0 < density <= 1:
            raise ValueError(f"density must be in (0, 1], but got {density}.")
        is_bounded = np.zeros((count, len(levels)), bool)
        while (is_empty := ~is_bounded.any(axis=1)).any():
            is_bounded[is_empty] = rng.random((is_empty.sum(), len(levels))) < density
        first_edge = rng.integers(levels + 1, size=is_bounded.shape)
        second_edge = rng.integers(levels, size=is_bounded.shape)
        start, stop = np.sort([first_edge, second_edge + (second_edge >= first_edge)], axis=0)
        return cls(levels, np.where(is_bounded, start, 0), np.where(is_bounded, stop, levels) - 1)

    @classmethod
    def from_thresholds(
        cls, levels: ArrayLike, pair_count: int, rng: np.random.Generator
    ) -> Tiling:
        """Create every tile x[d] >= level, then `pair_count` random quadrants in two dimensions."""
        levels = validate_levels(levels)
        thresholds = [
            (dimension, level)
            for dimension, level_count in enumerate(levels)
            for level in range(1, level_count)
        ]
        varying_dimensions = np.flatnonzero(levels > 1)
        pair_count = pair_count if len(varying_dimensions) > 1 else 0
        low = np.zeros((len(thresholds) + pair_count, len(levels)), np.int64)
        high = low + levels - 1
        for tile, (dimension, level) in enumerate(thresholds):
            low[tile, dimension] = level
        for tile in range(len(thresholds), len(low)):
            for dimension in rng.choice(varying_dimensions, 2, replace=False):
                # Edges near the middle keep a quadrant from being almost always inactive.
                edge = 1 + rng.binomial(levels[dimension] - 2, 0.5)
                if rng.random() < 0.5:
                    low[tile, dimension] = edge
                else:
                    high[tile, dimension] = edge - 1
        return cls(levels, low, high)

    @classmethod
    def from_grid_points(cls, levels: ArrayLike) -> Tiling:
        """Create one tile for each grid point, in row-major order, as a table needs."""
        points = np.array(list(np.ndindex(*validate_levels(levels))))
        return cls(levels, points, points)

    def holds(self, points: ArrayLike) -> np.ndarray:
        """Return which tiles contain each grid point.

        Args:
            points: Integer levels. Shape (..., dimensions).

        Returns:
            Booleans. Shape (..., tiles).
        """
        points = np.asarray(points)
        has_layout = points.shape[-1:] == self.levels.shape and points.dtype.kind in "iu"
        if not has_layout or (points < 0).any() or (points >= self.levels).any():
            raise ValueError(f"{points} is not on a grid with levels {self.levels}.")
        bitsets = self.index.membership_bitsets[np.arange(len(self.levels)), points]
        packed = np.bitwise_and.reduce(bitsets, axis=-2).view(np.uint8)
        return np.unpackbits(packed, axis=-1, count=len(self), bitorder="little").astype(bool)

    def compute_coverage(self) -> np.ndarray:
        """Return the fraction of the grid that each tile contains. Shape (tiles,), float32."""
        return ((self.high - self.low + 1) / self.levels).prod(axis=1, dtype=np.float32)

    def build_index(self) -> None:
        """Validate `low` and `high`, and rebuild `index`. Call it after changing them."""
        low, high, levels = self.low, self.high, self.levels
        if low.shape != high.shape or low.ndim != 2 or low.shape[1] != len(levels) or not len(low):
            raise ValueError(
                f"Expected low and high of shape (tiles, {len(levels)}) but got {low.shape} and "
                f"{high.shape}."
            )
        if not ((low >= 0) & (low <= high) & (high < levels)).all():
            raise ValueError("Tile edges must satisfy 0 <= low <= high < levels.")
        grid = np.arange(levels.max())
        is_inside = (low.T[..., None] <= grid) & (grid <= high.T[..., None])
        is_bounded = ((low > 0) | (high < levels - 1)).T
        orders = is_bounded.sum(axis=0)
        # A tile that covers the whole grid is assigned to the first dimension.
        is_bounded[0] |= orders == 0
        self.index = TileIndex(
            levels,
            _pack_bits(is_inside.transpose(0, 2, 1), WORD_BITS),
            _pack_bits(is_bounded & (orders <= 1), WORD_BITS),
            _pack_bits(is_bounded & (orders > 1), WORD_BITS),
            np.ascontiguousarray(np.stack([low.T, high.T + 1], axis=-1), np.uint16),
            np.ascontiguousarray(_pack_bits(is_inside, MASK_BITS).transpose(0, 2, 1)),
            1 / np.maximum(orders, 1),
        )

    def on_state_loaded(self) -> None:
        self.build_index()


def validate_levels(levels: ArrayLike) -> np.ndarray:
    """Return `levels` as an int64 array, or raise ValueError if it does not describe a grid."""
    array = np.asarray(levels)
    if array.ndim != 1 or array.dtype.kind not in "iu" or not array.size or array.min() < 1:
        raise ValueError(f"levels must be one positive integer per dimension, but got {levels!r}.")
    if array.max() > MAX_LEVELS:
        raise ValueError(
            f"Expected at most {MAX_LEVELS} levels per dimension but got {array.max()}."
        )
    return array.astype(np.int64)


def _pack_bits(bits: np.ndarray, word_bits: int) -> np.ndarray:
    padding = [(0, 0)] * (bits.ndim - 1) + [(0, -bits.shape[-1] % word_bits)]
    packed = np.packbits(np.pad(bits, padding), axis=-1, bitorder="little")
    return np.ascontiguousarray(packed).view(f"u{word_bits // 8}")


@inline_kernel
def pop_tile(word: int, bits: int) -> tuple[int, int]:
    """Return the first tile in word `word` of a bitset, and `bits` without it."""
    return uint64(word * WORD_BITS) + uint64(trailing_zeros(bits)), bits & (bits - uint64(1))


@inline_kernel
def get_active_bits(membership_bitsets: np.ndarray, point: np.ndarray, word: int) -> int:
    """Return word `word` of the bitset of the tiles that contain `point`."""
    bits = membership_bitsets[0, uint64(point[0]), word]
    for dimension in range(1, len(point)):
        bits &= membership_bitsets[dimension, uint64(point[dimension]), word]
    return bits


@allocation_free_kernel
def mark_active_tiles(membership_bitsets: np.ndarray, point: np.ndarray, out: np.ndarray) -> int:
    """Set `out[k]` to 1 for each tile k that contains `point`, and return their number."""
    active_count = 0
    for word in range(membership_bitsets.shape[2]):
        bits = get_active_bits(membership_bitsets, point, word)
        while bits:
            tile, bits = pop_tile(word, bits)
            out[tile] = 1
            active_count += 1
    return active_count
