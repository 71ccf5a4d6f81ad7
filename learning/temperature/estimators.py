"""Estimators of R²(s), the expected discounted sum of squared TD errors."""

import math
from abc import ABC, abstractmethod

import numpy as np

from learning.elman import ElmanNetwork
from learning.spaces import Observation
from learning.sparse_features import EXTRA_FEATURES, compute_features, compute_update_direction
from learning.state import Stateful
from learning.tiles import Tiling

MAX_LOG_RATIO = 8.0
MAX_RELATIVE_ERROR = 50.0
UNIT_GRADIENT = np.ones(1)


class ReliabilityEstimator(Stateful, ABC):
    """A function R²(s) of its own features of s, which are an array of fixed shape."""

    reads_state = False
    """Whether `encode` uses its `state` argument."""

    @abstractmethod
    def create_features(self) -> np.ndarray:
        """Return the features before an episode."""

    @abstractmethod
    def encode(
        self, observation: Observation, state: np.ndarray, previous: np.ndarray
    ) -> np.ndarray:
        """Return the features of a new state, given the value function's `state`."""

    @abstractmethod
    def predict(self, features: np.ndarray, mean_target: float) -> float:
        """Return R². `mean_target` is the moving average of the targets over all states."""

    @abstractmethod
    def learn(self, features: np.ndarray, target: float, prediction: float) -> None:
        """Move R² from `prediction` toward `target`."""


class RunningEstimator(ReliabilityEstimator):
    """The same R² in every state: the control condition for the other estimators."""

    def create_features(self) -> np.ndarray:
        return np.zeros(0)

    def encode(
        self, observation: Observation, state: np.ndarray, previous: np.ndarray
    ) -> np.ndarray:
        return previous

    def predict(self, features: np.ndarray, mean_target: float) -> float:
        return mean_target

    def learn(self, features: np.ndarray, target: float, prediction: float) -> None:
        """It has no parameters."""


class TableEstimator(ReliabilityEstimator):
    """Eq. 3 of the reliability paper, indexed by the state of a `TableValue`."""

    STATE = {"table": "table"}

    reads_state = True

    def __init__(self, state_count: int, learning_rate: float) -> None:
        self.table, self.learning_rate = np.zeros(state_count), learning_rate

    def create_features(self) -> np.ndarray:
        return np.zeros(1, np.int64)

    def encode(
        self, observation: Observation, state: np.ndarray, previous: np.ndarray
    ) -> np.ndarray:
        return state

    def predict(self, features: np.ndarray, mean_target: float) -> float:
        return self.table.item(features[0])

    def learn(self, features: np.ndarray, target: float, prediction: float) -> None:
        self.table[features[0]] += self.learning_rate * (target - prediction)


class LinearEstimator(ReliabilityEstimator):
    """Eq. 3 as a linear function of a value function's state tiles, clipped at zero."""

    STATE = {"weights": "weights"}

    def __init__(self, tiles: Tiling, complement: bool, learning_rate: float) -> None:
        self.tiles, self.complement, self.learning_rate = tiles, complement, learning_rate
        self.weights = np.zeros(len(tiles) + EXTRA_FEATURES)

    def create_features(self) -> np.ndarray:
        return np.zeros_like(self.weights)

    def encode(
        self, observation: Observation, state: np.ndarray, previous: np.ndarray
    ) -> np.ndarray:
        return compute_features(self.tiles, observation.grid)

    def predict(self, features: np.ndarray, mean_target: float) -> float:
        return max(float(self.weights.dot(features)), 0.0)

    def learn(self, features: np.ndarray, target: float, prediction: float) -> None:
        direction = compute_update_direction(features, self.complement)
        if norm := features.dot(direction):
            error = target - self.weights.dot(features)
            self.weights += direction * (self.learning_rate * error / norm)


class NetworkEstimator(ReliabilityEstimator):
    """Eq. 6 and 7. R² = mean_target × exp(output), which is positive at any reward scale."""

    STATE = {"network": "network"}

    def __init__(self, network: ElmanNetwork, learning_rate: float) -> None:
        self.network, self.learning_rate = network, learning_rate

    def create_features(self) -> np.ndarray:
        return self.network.create_history()

    def encode(
        self, observation: Observation, state: np.ndarray, previous: np.ndarray
    ) -> np.ndarray:
        return self.network.advance(previous, observation.inputs)

    def predict(self, features: np.ndarray, mean_target: float) -> float:
        output = self.network.compute_outputs(features).item()
        return mean_target * math.exp(min(max(output, -MAX_LOG_RATIO), MAX_LOG_RATIO))

    def learn(self, features: np.ndarray, target: float, prediction: float) -> None:
        if prediction > 0:
            # Like the squared error, the relative error has its fixed point at the targets' mean.
            error = min(target / prediction - 1, MAX_RELATIVE_ERROR)
            self.network.update(features, UNIT_GRADIENT, error, self.learning_rate)
