"""Q over one or two action dimensions, with the other dimensions held at the selected action."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from experiments.analysis.decision_trace import Draw
from learning import Tiling


class ActionSlice(NamedTuple):
    """The tiles whose activity varies within the slice.

    Attributes:
        names: Of the one or two dimensions.
        tiles: Over those dimensions.
        weights: Shape (tiles,).
        q_values: The sum of the weights at each grid point. It has one axis for each dimension.
        temperature: The training temperature.
    """

    names: list[str]
    tiles: Tiling
    weights: np.ndarray
    q_values: np.ndarray
    temperature: float

    def compute_probabilities(self, temperature_factor: float) -> np.ndarray:
        """Return the Boltzmann distribution at a multiple of the training temperature."""
        return softmax(self.q_values / (temperature_factor * self.temperature))


def get_bounded_mask(tiles: Tiling) -> np.ndarray:
    """Return which dimensions bound each tile. Shape (tiles, dimensions)."""
    return (tiles.low > 0) | (tiles.high < tiles.levels - 1)


def select_dimensions(tiles: Tiling) -> list[int]:
    """Return the two dimensions that tiles couple most, or the only dimension."""
    if len(tiles.levels) == 1:
        return [0]
    is_bounded = get_bounded_mask(tiles)
    # A tile that many dimensions bound is seldom active, so it counts less.
    coupling = (is_bounded.T * tiles.compute_coverage()) @ is_bounded
    rows, columns = np.triu_indices(len(coupling), 1)
    best_index = coupling[rows, columns].argmax()
    return [int(rows[best_index]), int(columns[best_index])]


def create_slice(
    tiles: Tiling, draw: Draw, dimensions: list[int], names: list[str]
) -> ActionSlice | None:
    """Return the slice through the action of `draw`, or None if no tile varies within it."""
    is_inside = (tiles.low <= draw.action) & (draw.action <= tiles.high)
    is_selected = np.delete(is_inside, dimensions, axis=1).all(axis=1)
    is_selected &= get_bounded_mask(tiles)[:, dimensions].any(axis=1)
    if not is_selected.any():
        return None
    index, weights = np.ix_(is_selected, dimensions), draw.weights[is_selected]
    sliced = Tiling(tiles.levels[dimensions], tiles.low[index], tiles.high[index])
    q_values = np.zeros(sliced.levels)
    for low, high, weight in zip(sliced.low, sliced.high, weights, strict=True):
        q_values[tuple(map(slice, low, high + 1, strict=True))] += weight
    return ActionSlice([names[d] for d in dimensions], sliced, weights, q_values, draw.temperature)


def run_gibbs_chain(logits: np.ndarray, sweep_count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample softmax(`logits`), of shape (levels, levels), from a uniform start.

    Returns:
        The start, then the point after each update of one dimension. Shape (2 × sweeps + 1, 2).
    """
    points = [rng.integers(logits.shape)]
    for dimension in [0, 1] * sweep_count:
        point = points[-1].copy()
        conditional = logits.take(point[1 - dimension], axis=1 - dimension)
        point[dimension] = np.argmax(conditional + rng.gumbel(size=len(conditional)))
        points.append(point)
    return np.array(points)
