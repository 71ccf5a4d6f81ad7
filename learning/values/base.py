"""The interfaces of value functions."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from learning.reward_rate import RewardStatistics
from learning.spaces import Observation
from learning.state import Stateful
from learning.temperature.estimators import ReliabilityEstimator
from learning.tiles import Tiling

MAX_ACTION_TILES = 8192  # of a `BatchValue`


class ValueFunction(Stateful, ABC):
    """Q(s, a) = offset(s) + the sum of weight_k(s) over the action tiles k that contain a.

    A state is an array of fixed shape that holds what the function needs to know about s.
    """

    actions: Tiling
    """The action tiles."""

    @abstractmethod
    def evaluate(self, state: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the weights, contiguous float64 of shape (action tiles,), and the offset."""

    def weights(self, state: np.ndarray) -> np.ndarray:
        """Return the weights followed by the offset. Shape (action tiles + 1,)."""
        return np.append(*self.evaluate(state))

    def snapshot(self) -> Self:
        """Return a copy with the parameters that a policy should act on."""
        return copy.deepcopy(self)

    def create_reliability_estimator(self, learning_rate: float) -> ReliabilityEstimator:
        """Return an estimator of R²(s) over this function's own state features."""
        raise ValueError(
            "temperature reliability needs the state features of a table or of random tiles, and "
            f"{type(self).__name__} has neither: use reliability-rnn"
        )


class OnlineValue(ValueFunction):
    """A value function that learns from one step at a time, for Sarsa and Q-learning."""

    @abstractmethod
    def start(self) -> np.ndarray:
        """Return the state before the first observation of an episode."""

    @abstractmethod
    def encode(self, observation: Observation, previous: np.ndarray) -> np.ndarray:
        """Return the state after `observation`, as a new array. `previous` is the state before."""

    @abstractmethod
    def learn(self, state: np.ndarray, action: np.ndarray, target: float, rate: float) -> float:
        """Move Q(state, action) toward `target` with learning rate `rate`.

        Returns:
            The TD error before the update.
        """


class Value(OnlineValue):
    """The base class of a user's value function.

    Set `actions`, and implement `start`, `encode`, `weights` and `learn`.
    """

    @abstractmethod
    def weights(self, state: np.ndarray) -> np.ndarray:
        """Return each action tile's weight, then the offset. Shape (action tiles + 1,)."""

    def evaluate(self, state: np.ndarray) -> tuple[np.ndarray, float]:
        packed, tile_count = np.array(self.weights(state), np.float64), len(self.actions)
        if packed.shape != (tile_count + 1,):
            raise ValueError(
                f"Expected {type(self).__name__}.weights to return shape ({tile_count + 1},), a "
                f"weight for each action tile and the offset, but got {packed.shape}."
            )
        return packed[:tile_count], float(packed[tile_count])


class BatchPrediction(NamedTuple):
    """The output of a `BatchValue` for a batch of states and the actions taken in them."""

    q_values: np.ndarray
    """Q of the actions taken. Shape (batch,), float32."""
    expected_q_values: np.ndarray
    """The target policy's expectation of Q. Shape (batch,), float32."""
    diversity: float
    """The mean probability that two of the target policy's draws of a dimension differ."""
    weight_scale: float
    """The typical magnitude of an action-tile weight."""
    cache: Any
    """Intermediate results that `learn_batch` needs."""


class BatchValue(ValueFunction):
    """A value function that learns from replayed batches, for `replay`.

    A state is the float32 vector of `InputLayout`.
    """

    rate_window = 2000
    """The number of decisions from which `RewardStatistics` are estimated."""

    def prepare_update(
        self,
        decisions: int,
        sample_inputs: Callable[[int], np.ndarray],
        rewards: RewardStatistics,
    ) -> None:
        """Adapt to the distributions of inputs and rewards before an update.

        Args:
            decisions: The number of decisions so far.
            sample_inputs: Returns that many random states from the replay window.
            rewards: The statistics of recent steps.
        """

    def augment_sequences(
        self, inputs: np.ndarray, decisions: int, rng: np.random.Generator
    ) -> None:
        """Perturb replayed states, of shape (sequences, length, inputs), in place."""

    @abstractmethod
    def predict_batch(
        self, inputs: np.ndarray, actions: np.ndarray, temperature: float, rng_state: np.ndarray
    ) -> BatchPrediction:
        """Evaluate a batch.

        Args:
            inputs: The states. Shape (batch, inputs).
            actions: The levels of the actions taken. Shape (batch, dimensions).
            temperature: The agent's current temperature.
            rng_state: The generator's state, for Gibbs sweeps.
        """

    @abstractmethod
    def learn_batch(
        self,
        prediction: BatchPrediction,
        errors: np.ndarray,
        mask: np.ndarray,
        learning_rate: float,
        decisions: int,
    ) -> None:
        """Reduce the errors of Q on the batch that was just predicted.

        Args:
            prediction: The result of `predict_batch`.
            errors: The target minus Q(s, a), and 0 where there is no target. Shape (batch,).
            mask: 1 where a row has a target, else 0. Shape (batch,).
            learning_rate: The current value of its schedule.
            decisions: The number of decisions so far.
        """


def create_action_tiles(levels: np.ndarray, coupled_count: int, rng: np.random.Generator) -> Tiling:
    """Return the action tiles of a `BatchValue`: every threshold, then the coupled tiles."""
    if (tile_count := (levels - 1).sum() + coupled_count) > MAX_ACTION_TILES:
        raise ValueError(
            f"These actions need {tile_count:,} tiles, over the limit of "
            f"{MAX_ACTION_TILES:,}. Use fewer levels."
        )
    if levels.max() < 2:
        raise ValueError("The action space has only one action, so there is nothing to learn.")
    return Tiling.from_thresholds(levels, coupled_count, rng)


def compute_prior_weights(tiles: Tiling) -> np.ndarray:
    """Return weights for `create_action_tiles` that sum to a constant − Σ a², for a in [−1, 1]."""
    steps = np.concatenate([-np.diff(np.linspace(-1, 1, count) ** 2) for count in tiles.levels])
    return np.pad(steps, (0, len(tiles) - len(steps)))
