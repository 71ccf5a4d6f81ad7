"""A value function for `replay` that is linear in fixed half-space tiles."""

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from learning.config import Fraction, TileCount, config_dataclass
from learning.context import Context
from learning.jit import vectorized_kernel
from learning.network import multiply_vector
from learning.polyak import PolyakAverage
from learning.registry import ROBOT_PROFILES, register_value
from learning.replay_inputs import InputLayout
from learning.reward_rate import RewardStatistics
from learning.sampling.expectation import evaluate_policy
from learning.schedule import Schedule
from learning.values.base import BatchPrediction, BatchValue, create_action_tiles
from learning.values.halfspace_features import HalfspaceFeatures, activate

TARGET_TEMPERATURE_SCALE = 1.3  # a hotter target policy offsets the overestimation of a noisy Q
LAST_STEP_INPUT_WEIGHT = 3.0  # of the last action and outcome, relative to an observation entry
# Added to each covariance before it is inverted, in units of its mean variance.
STATE_DAMPING, ACTION_DAMPING, VALUE_DAMPING = 0.9, 8.0, 0.02
NO_WHITENING_DAMPING = 1e4
VALUE_STEP_RATIO = 0.5  # the weight of V in a step, per effective action tile
COVARIANCE_INTERVAL, INVERSION_INTERVAL = 8, 32  # updates
AVERAGING_HORIZON = 50  # updates
WEIGHT_DECAY_HALF_LIFE = 10_000  # decisions
REFIT_SAMPLE_SIZE, REFIT_DAMPING = 4096, 1e-4


@config_dataclass
class HalfspaceConfig:
    """Settings of the fixed half-space tiles."""

    state_tiles: TileCount = 120
    """Number of state tiles."""
    value_tiles: Annotated[int, Field(ge=0, le=4096)] = 190
    """Additional state tiles that estimate the state value and do not affect the action."""
    coupled_tiles: Annotated[int, Field(ge=0, le=4096)] = 12
    """Action tiles over two dimensions, in addition to the thresholds on single dimensions."""
    tile_dimensions: Annotated[int, Field(ge=1, le=4096)] = 5
    """The most inputs that one state tile depends on."""
    edge_width: Annotated[float, Field(ge=1e-3, le=100)] = 0.9
    """Half the width of a state tile's soft edge, in standard deviations of the input."""
    forgetting: Fraction = 0.007
    """The initial weight decay of the action weights, per update."""
    whiten: bool = True
    """Precondition each step with the inverse covariances of the state and action tiles."""


class HalfspaceValue(BatchValue):
    """Q(s, a) = vᵀ f(s) + f_π(s)ᵀ W (g(a) − ḡ), where f_π is the policy's part of the features.

    Adjacent tiles are highly correlated, so plain gradient descent converges slowly. Each step is
    preconditioned with the inverse covariances of f and g, and its size comes from a line search.
    """

    STATE = {
        "states": "features",
        "actions": "actions",
        "matrix": "advantage_weights",
        "average": "average",
        "vector": "value_weights",
        "updates": "update_count",
        "state_covariance": "state_covariance",
        "action_covariance": "action_covariance",
        "state_whitener": "state_preconditioner",
        "action_whitener": "action_preconditioner",
        "value_whitener": "value_preconditioner",
    }

    def __init__(self, context: Context) -> None:
        config = context.settings.get_config(HalfspaceConfig)
        layout, levels = InputLayout.from_context(context), context.actions.levels
        input_weights = np.full(layout.size, LAST_STEP_INPUT_WEIGHT)
        input_weights[layout.observation] = 1
        self.features = features = HalfspaceFeatures(
            input_weights,
            layout.policy_size,
            config.state_tiles,
            config.value_tiles,
            config.tile_dimensions,
            config.edge_width,
            context.rng,
        )
        self.actions = create_action_tiles(levels, config.coupled_tiles, context.rng)
        self.weight_decay = Schedule(config.forgetting, 0.0, WEIGHT_DECAY_HALF_LIFE)
        self._update_interval: int = context.settings.update_interval
        self._extra_damping = 0.0 if config.whiten else NO_WHITENING_DAMPING

        policy_size, tile_count = features.policy_size, len(self.actions)
        self.advantage_weights = np.zeros((policy_size, tile_count), np.float32)
        self.average = PolyakAverage(self.advantage_weights, 1, AVERAGING_HORIZON)
        self.value_weights = np.zeros(features.size, np.float32)
        self.state_covariance = np.zeros((features.size, features.size), np.float32)
        self.action_covariance = np.zeros((tile_count, tile_count), np.float32)
        self.state_preconditioner = np.zeros((policy_size, policy_size), np.float32)
        self.action_preconditioner = np.zeros_like(self.action_covariance)
        self.value_preconditioner = np.zeros_like(self.state_covariance)
        self.update_count = 0
        self.on_state_loaded()

    def on_state_loaded(self) -> None:
        self._coverage = self.actions.compute_coverage()

    def evaluate(self, state: np.ndarray) -> tuple[np.ndarray, float]:
        features, weights = self.features, np.empty(len(self._coverage))
        offset = _evaluate(
            state,
            features.slopes,
            features.intercepts,
            features.gains,
            self.advantage_weights,
            self.value_weights,
            self._coverage,
            weights,
        )
        return weights, offset

    def snapshot(self) -> Self:
        snapshot = super().snapshot()
        snapshot.advantage_weights = snapshot.average.mean
        return snapshot

    def prepare_update(
        self, decisions: int, sample_inputs: Callable[[int], np.ndarray], rewards: RewardStatistics
    ) -> None:
        # The first update at or after each power of two.
        if (
            decisions - self._update_interval
        ).bit_length() < decisions.bit_length() or not self.update_count:
            self.refit(sample_inputs(REFIT_SAMPLE_SIZE))

    def predict_batch(
        self, inputs: np.ndarray, actions: np.ndarray, temperature: float, rng_state: np.ndarray
    ) -> BatchPrediction:
        features = self.features.transform(inputs)
        tile_weights = features[:, : self.features.policy_size] @ self.advantage_weights
        activations, expected_weights, diversity = evaluate_policy(
            self.actions.index,
            tile_weights,
            TARGET_TEMPERATURE_SCALE * temperature,
            rng_state,
            actions,
        )
        state_values, action_features = features @ self.value_weights, activations - self._coverage
        return BatchPrediction(
            state_values + np.einsum("ij,ij->i", tile_weights, action_features),
            state_values + expected_weights - tile_weights @ self._coverage,
            diversity,
            float(np.abs(tile_weights).mean()),
            (features, action_features),
        )

    def learn_batch(
        self,
        prediction: BatchPrediction,
        errors: np.ndarray,
        mask: np.ndarray,
        learning_rate: float,
        decisions: int,
    ) -> None:
        features, action_features = prediction.cache
        if self.update_count % COVARIANCE_INTERVAL == 0:
            self._update_preconditioners(features, action_features)
        self.update_count += 1
        if error_scale := np.abs(errors).max():
            errors = errors / error_scale  # keeps float32 in range at any reward scale
            policy_features = features[:, : self.features.policy_size]
            gradient = (policy_features.T * errors) @ action_features
            advantage_step = self.state_preconditioner @ (gradient @ self.action_preconditioner)
            value_step = self.value_preconditioner @ (errors @ features)
            # The exact line search of the squared error along that direction.
            q_change = np.einsum("ij,ij->i", policy_features @ advantage_step, action_features)
            q_change = (q_change + features @ value_step) * mask
            if squared_norm := q_change @ q_change:
                step_size = error_scale * (learning_rate * (q_change @ errors) / squared_norm)
                self.advantage_weights += step_size * advantage_step
                self.value_weights += step_size * value_step
            self.average.update(self.advantage_weights)
        self.advantage_weights *= 1 - self.weight_decay(decisions)

    def refit(self, inputs: np.ndarray) -> None:
        """Rescale the state tiles to `inputs`, and preserve Q on them by least squares."""
        old_features = self.features.transform(inputs).astype(float)
        self.features.fit(inputs)
        new_features = self.features.transform(inputs).astype(float)
        for weights in (self.advantage_weights, self.average.mean, self.value_weights):
            old, new = old_features[:, : len(weights)], new_features[:, : len(weights)]
            weights += _invert(new.T @ new, REFIT_DAMPING) @ (new.T @ ((old - new) @ weights))

    def _update_preconditioners(self, features: np.ndarray, action_features: np.ndarray) -> None:
        states, actions, batch_size = self.state_covariance, self.action_covariance, len(features)
        step_size = max(0.1, 1 / (1 + self.update_count // COVARIANCE_INTERVAL))
        states += step_size * (features.T @ features / batch_size - states)
        actions += step_size * (action_features.T @ action_features / batch_size - actions)
        if self.update_count < INVERSION_INTERVAL or self.update_count % INVERSION_INTERVAL == 0:
            extra, size = self._extra_damping, self.features.policy_size
            self.state_preconditioner[:] = _invert(states[:size, :size], STATE_DAMPING + extra)
            self.action_preconditioner[:] = _invert(actions, ACTION_DAMPING + extra)
            effective_tile_count = (self.action_preconditioner * actions).sum()
            value_weight = VALUE_STEP_RATIO * effective_tile_count
            self.value_preconditioner[:] = value_weight * _invert(states, VALUE_DAMPING + extra)


register_value(
    "halfspace-tiles",
    HalfspaceValue,
    HalfspaceConfig,
    # A gait visits only a narrow cycle of states.
    profiles={profile: {"state_tiles": 64} for profile in ROBOT_PROFILES},
    update_mode="batch",
)


def _invert(covariance: np.ndarray, damping: float) -> np.ndarray:
    ridge = damping * (covariance.diagonal().mean() or 1)
    return np.linalg.inv(covariance + ridge * np.eye(len(covariance), dtype=covariance.dtype))


@vectorized_kernel
def _evaluate(
    inputs: np.ndarray,
    slopes: np.ndarray,
    intercepts: np.ndarray,
    gains: np.ndarray,
    advantage_weights: np.ndarray,
    value_weights: np.ndarray,
    coverage: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Fill `weights` and return the offset, for one state."""
    features = activate(multiply_vector(inputs, slopes).reshape(1, -1), intercepts, gains)[0]
    tile_weights = multiply_vector(features[: len(advantage_weights)], advantage_weights)
    for tile, weight in enumerate(tile_weights):
        weights[tile] = weight
    return (features * value_weights).sum() - (tile_weights * coverage).sum()
