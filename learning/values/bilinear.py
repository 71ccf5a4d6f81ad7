"""The tiling paper's value function, Q(s, a) = f(s)ᵀ W g(a)."""

from typing import Literal, Self

import numpy as np

from learning.config import config_dataclass
from learning.context import Context
from learning.jit import vectorized_kernel
from learning.polyak import PolyakAverage
from learning.registry import register_value
from learning.spaces import Observation
from learning.sparse_features import (
    ACTIVE_COUNT,
    BIAS,
    EXTRA_FEATURES,
    compute_features,
    compute_update_direction,
    fill_features,
)
from learning.temperature.estimators import LinearEstimator, ReliabilityEstimator
from learning.tiles import Tiling
from learning.values.base import OnlineValue
from learning.values.random_tiles import RandomTilesConfig, create_action_tiles, create_state_tiles


@config_dataclass
class BilinearConfig(RandomTilesConfig):
    """Settings of the bilinear value function over fixed random tiles."""

    features: Literal["complement", "plain"] = "complement"
    """Pair each tile with its complement (eq. 3 of the tiling paper), or do not (eq. 6)."""
    update_step: Literal["normalised", "printed"] = "normalised"
    """Divide the step of eq. 11 by the features' squared norm, or take it as printed."""


class BilinearValue(OnlineValue):
    """Q(s, a) = f(s)ᵀ W g(a), where f and g are the sparse features of state and action tiles.

    A state is f(s).
    """

    STATE = {"states": "states", "actions": "actions", "matrix": "matrix", "average": "average"}

    def __init__(
        self, states: Tiling, actions: Tiling, complement: bool = True, normalized: bool = True
    ) -> None:
        """Start with Q = 0.

        Args:
            states: The state tiles.
            actions: The action tiles.
            complement: Use the features of eq. 3, and not those of eq. 6.
            normalized: Divide the step of eq. 9 and 11 by ‖f‖²‖g‖², so that eq. 8 and 10 hold.
        """
        self.states, self.actions = states, actions
        self.complement, self.normalized = complement, normalized
        self.matrix = np.zeros((len(states) + EXTRA_FEATURES, len(actions) + EXTRA_FEATURES))
        self.average = PolyakAverage(self.matrix)

    def start(self) -> np.ndarray:
        return np.zeros(len(self.matrix))

    def encode(self, observation: Observation, previous: np.ndarray) -> np.ndarray:
        return compute_features(self.states, observation.grid)

    def evaluate(self, state: np.ndarray) -> tuple[np.ndarray, float]:
        weights = np.empty(len(self.actions.low))
        return weights, compute_weights(state, self.matrix, weights)

    def learn(self, state: np.ndarray, action: np.ndarray, target: float, rate: float) -> float:
        bitsets = self.actions.index.membership_bitsets
        error = update_weights(
            self.matrix, state, bitsets, action, target, rate, self.complement, self.normalized
        )
        self.average.update(self.matrix)
        return error

    def snapshot(self) -> Self:
        snapshot = super().snapshot()
        snapshot.matrix = snapshot.average.mean
        return snapshot

    def create_reliability_estimator(self, learning_rate: float) -> ReliabilityEstimator:
        return LinearEstimator(self.states, self.complement, learning_rate)


def _build_value(context: Context) -> BilinearValue:
    config = context.settings.get_config(BilinearConfig)
    return BilinearValue(
        create_state_tiles(context),
        create_action_tiles(context),
        complement=config.features == "complement",
        normalized=config.update_step == "normalised",
    )


register_value("tiles", _build_value, BilinearConfig)


@vectorized_kernel
def _project(state_features: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return f(s)ᵀ W."""
    projection = np.zeros(matrix.shape[1])
    for row, feature in enumerate(state_features):
        if feature:
            for column in range(len(projection)):
                projection[column] += feature * matrix[row, column]
    return projection


@vectorized_kernel
def compute_weights(state_features: np.ndarray, matrix: np.ndarray, weights: np.ndarray) -> float:
    """Fill `weights` and return the offset."""
    projection = _project(state_features, matrix)
    # An active tile also adds one to the count of active tiles.
    count_weight = projection[ACTIVE_COUNT]
    for tile in range(len(weights)):
        weights[tile] = projection[tile] + count_weight
    return projection[BIAS]


@vectorized_kernel
def update_weights(
    matrix: np.ndarray,
    state_features: np.ndarray,
    action_bitsets: np.ndarray,
    action: np.ndarray,
    target: float,
    learning_rate: float,
    complement: bool,
    normalized: bool,
) -> float:
    """Apply eq. 9 and 11 of the tiling paper to `matrix`, and return the TD error."""
    action_features = np.zeros(matrix.shape[1])
    fill_features(action_bitsets, action, action_features)
    error = target - _dot(_project(state_features, matrix), action_features)
    state_direction = compute_update_direction(state_features, complement)
    action_direction = compute_update_direction(action_features, complement)
    norm = (
        _dot(state_features, state_direction) * _dot(action_features, action_direction)
        if normalized
        else 1.0
    )
    for row, component in enumerate(state_direction):
        if component:
            step = component * learning_rate * error / norm if norm else 0.0
            for column in range(len(action_direction)):
                matrix[row, column] += step * action_direction[column]
    return error


@vectorized_kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total
