"""A whole Sarsa step of the tiling paper's agent in one kernel call.

It calls the kernels that `BilinearValue` and `Gibbs` call, in the order of `TDAgent.process_step`.
Four separate calls from Python would cost a fifth of the step's time.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from learning.jit import kernel, specialize
from learning.sampling.gibbs import Gibbs, draw_action
from learning.sparse_features import fill_features
from learning.tiles import TileIndex, Tiling
from learning.values.bilinear import BilinearValue, compute_weights, update_weights


def run_sarsa_step(
    value: BilinearValue,
    sampler: Gibbs,
    next_grid: np.ndarray,
    state: np.ndarray,
    action: np.ndarray,
    tile_weights: np.ndarray,
    rng_state: np.ndarray,
    temperature: float,
    reward: float,
    discount: float,
    learning_rate: float,
) -> tuple[float, float, float]:
    """Select an action for `next_grid`, and update Q(state, action) toward it.

    `state`, `action` and `tile_weights` are overwritten with those of the next step.

    Returns:
        The offset of the next state's Q, Q of the next state and action, and the TD error.
    """
    results = _get_entry_point()(
        value.states.index.membership_bitsets,
        value.actions.index,
        value.matrix,
        (next_grid, state, action, tile_weights, rng_state),
        (temperature, reward, discount, learning_rate),
        sampler.sweeps,
        value.complement,
        value.normalized,
    )
    value.average.update(value.matrix)
    return results


@cache
def _get_entry_point() -> Callable[..., tuple[float, float, float]]:
    index, floats, levels = Tiling([1], [[0]], [[0]]).index, np.zeros(1), np.zeros(1, np.int64)
    arrays = levels, floats, levels, floats, np.zeros(1, np.uint64)
    matrix, scalars = np.zeros((2, 2)), (0.0,) * 4
    return specialize(
        _step, index.membership_bitsets, index, matrix, arrays, scalars, 1, True, True
    )


@kernel
def _step(
    state_bitsets: np.ndarray,
    tiles: TileIndex,
    matrix: np.ndarray,
    arrays: tuple[np.ndarray, ...],
    scalars: tuple[float, ...],
    sweeps: int,
    complement: bool,
    normalized: bool,
) -> tuple[float, float, float]:
    next_grid, state, action, weights, rng_state = arrays
    temperature, reward, discount, learning_rate = scalars
    previous_state, previous_action = state.copy(), action.copy()
    state[:] = 0
    fill_features(state_bitsets, next_grid, state)
    offset = compute_weights(state, matrix, weights)
    q = draw_action(tiles, weights, offset, temperature, sweeps, rng_state, action, weights[:0])
    td_error = update_weights(
        matrix,
        previous_state,
        tiles.membership_bitsets,
        previous_action,
        reward + discount * q,
        learning_rate,
        complement,
        normalized,
    )
    return offset, q, td_error
