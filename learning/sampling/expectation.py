"""Expectations under the Boltzmann policy, for a batch of states."""

import numpy as np

from learning.jit import vectorized_kernel
from learning.sampling.gibbs import compute_diversity, run_chain
from learning.tiles import TileIndex, mark_active_tiles


@vectorized_kernel
def evaluate_policy(
    tiles: TileIndex,
    tile_weights: np.ndarray,
    temperature: float,
    rng_state: np.ndarray,
    actions: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Run one Gibbs sweep in each state, from the action taken, which is close to a fair sample.

    Args:
        tiles: The action tiles.
        tile_weights: Shape (batch, tiles).
        temperature: The target policy's temperature.
        rng_state: The generator's state.
        actions: The levels of the actions taken. Shape (batch, dimensions).

    Returns:
        g of the actions taken, of shape (batch, tiles); the policy's expectation of
        tile_weights · g, of shape (batch,); and the mean of `compute_diversity`.
    """
    batch_size, tile_count = tile_weights.shape
    activations, expected_weights = np.zeros_like(tile_weights), np.zeros(batch_size, np.float32)
    action, diversity = np.empty(actions.shape[1], np.int64), 0.0
    weights, expected_activations = np.empty(tile_count), np.empty(tile_count)
    sweeps = np.int64(1)  # a literal would compile `run_chain` a second time
    for row in range(batch_size):
        for dimension in range(len(action)):
            action[dimension] = actions[row, dimension]
        mark_active_tiles(tiles.membership_bitsets, action, activations[row])
        for tile in range(tile_count):
            weights[tile] = tile_weights[row, tile]
        factors = run_chain(
            tiles, weights, temperature, sweeps, rng_state, action, expected_activations
        )
        diversity += compute_diversity(tiles.levels, factors) / batch_size
        total = 0.0
        for tile in range(tile_count):
            total += weights[tile] * expected_activations[tile]
        expected_weights[row] = total
    return activations, expected_weights, diversity
