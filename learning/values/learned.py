"""A value function for `replay` whose state tiles are learned by gradient descent."""

from collections.abc import Callable
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from learning.config import config_dataclass
from learning.context import Context
from learning.jit import kernel
from learning.network import Network, NetworkParameters, compute_outputs
from learning.registry import REPEATED_PROFILE, register_value
from learning.replay_inputs import InputLayout
from learning.reward_rate import RewardStatistics
from learning.sampling.expectation import evaluate_policy
from learning.schedule import Schedule
from learning.values.action_basis import SCALE, ActionBasis
from learning.values.base import BatchPrediction, BatchValue, create_action_tiles
from learning.values.error_weighting import weight_errors
from learning.values.input_noise import NOISE_HALF_LIFE, add_sequence_noise, compute_min_noise_share

BASE_LEARNING_RATE = 1e-3  # the optimizer's step size at learning_rate = 1
NORMALIZATION_INTERVAL, NORMALIZATION_SAMPLE_SIZE = 50, 1024  # updates, states
# The unit of the network's outputs is (std + MEAN_WEIGHT × |mean|) of the reward rate, over
# OUTPUT_RANGE × β. The mean counts because a terminal state forfeits it.
MEAN_WEIGHT, OUTPUT_RANGE = 0.3, 3.0
MIN_TEMPERATURE = 1e-20  # keeps the logits in the range of float32
COUPLED_SCALE = 0.1  # of a coupled tile's weight, relative to the state value

# A gait is a short, narrow cycle of states, which needs a short horizon and few updates.
FIXED_PERIOD_DEFAULTS = {
    "discount": 0.93,
    "trace_decay": 0.6,
    "window_growth": 1.0,
    "stretches": 24,
    "update_interval": 8,
    "learning_starts": 500,
    "early_decay_scale": 1.0,
    "action_prior": 0.0,
    "averaging_horizon": 50,
    "input_noise": 0.0,
}
# A decision covers several environment steps, so it is discounted more.
# A run has fewer decisions to escape a local optimum, so exploration is stronger too.
REPEATED_DEFAULTS = {
    "discount": 0.985,
    "start_diversity": 0.7,
    "persistence": 3,
    "early_decay_scale": 1.0,
    "action_prior": 0.0,
}
VELOCITY_DEFAULTS = {
    "levels": 13,
    "discount": 0.8,
    "trace_decay": 0.6,
    "hidden_units": 128,
    "final_learning_rate": 0.7,
    "half_life": 18_000,
    "start_diversity": 0.8,
    "final_diversity": 0.62,
    "persistence": 1,
    "window_growth": 1.0,
    "recency": 2.5,
    "stretches": 32,
    "sequence_length": 8,
    "update_interval": 5,
    "learning_starts": 500,
    "advantage_degree": 2,
    "advantage_curvature": 0.45,
    "precondition": False,
    "early_decay_scale": 1.0,
    "action_prior": 0.0,
    "averaging_horizon": 50,
    "error_weighting": False,
    "input_noise": 0.0,
}


@config_dataclass
class LearnedTilesConfig:
    """Settings of the learned state tiles."""

    hidden_units: Annotated[int, Field(ge=2, le=2048)] = 64
    """Units in each hidden layer. Those of the last layer are the state tiles."""
    hidden_layers: Annotated[int, Field(ge=1, le=8)] = 2
    """Number of hidden layers."""
    advantage_degree: Annotated[int, Field(ge=1, le=16)] = 3
    """The degree of the polynomial that gives a continuous action dimension's advantage."""
    advantage_curvature: Annotated[float, Field(ge=0, le=100)] = 0.0
    """c of a constant term −c a² in that advantage, for a in [−1, 1]. With advantage_degree 1 the
    network cannot cancel it, and it keeps the policy near the replayed actions."""
    coupled_tiles: Annotated[int, Field(ge=0, le=4096)] = 0
    """Action tiles over two dimensions, in addition to the thresholds on single dimensions."""
    precondition: bool = True
    """Optimize with SOAP, which is Adam in the gradient's eigenbasis, and not with plain Adam."""
    averaging_horizon: Annotated[int, Field(ge=1, le=10**6)] = 500
    """The deployed policy averages the weights over about this many updates."""
    error_weighting: bool = True
    """Divide each TD error by the magnitude that the network predicts for its state."""
    input_noise: Annotated[float, Field(ge=0, le=10)] = 0.3
    """The initial scale of a random offset on each replayed sequence, in standard deviations of
    each input. Slow inputs of a small observation get less, and a discrete observation none."""


class PolicyParameters(NamedTuple):
    """The deterministic policy of learned tiles without coupled tiles.

    `network` maps the first `InputLayout.policy_size` inputs to outputs. Reshaped to (dimensions,
    levels) and added to `logit_bias`, they are logits. A continuous dimension takes the mean level
    under their softmax, and a discrete one takes their argmax over the levels that it has.
    """

    network: NetworkParameters
    logit_shape: tuple[int, int]
    logit_bias: np.ndarray


class LearnedTilesValue(BatchValue):
    """Q(s, a) = V(s) + Σ_j (A_j(s, a_j) − E A_j(s, ·)) + the weights of the coupled tiles.

    One network outputs V, the `ActionBasis` coefficients of each A_j, the coupled weights, and
    with `error_weighting` the logarithm of the error's scale.
    The expectation is under softmax(A_j / T), so without coupled tiles V is the policy's value.
    The threshold tile a_j >= l has the weight A_j(s, l) − A_j(s, l − 1).

    Attributes:
        output_unit: The value of a network output of 1, in the unit of the return.
        temperature: T of the latest batch, in the unit of the network's outputs.
    """

    STATE = {
        "actions": "actions",
        "network": "network",
        "output_unit": "output_unit",
        "temperature": "temperature",
        "updates": "update_count",
    }
    RUN_STATE = ("updates",)

    rate_window = 20_000

    def __init__(self, context: Context) -> None:
        self.config = config = context.settings.get_config(LearnedTilesConfig)
        levels = context.actions.levels
        self.actions = create_action_tiles(levels, config.coupled_tiles, context.rng)
        self.basis = ActionBasis(
            context.actions, config.advantage_degree, config.advantage_curvature
        )
        self.coupled_count = len(self.actions) - int((levels - 1).sum())
        self._coefficients = slice(1, 1 + len(levels) * self.basis.size)
        self._input_size = InputLayout.from_context(context).policy_size
        hidden_sizes = [config.hidden_units] * config.hidden_layers
        self._q_output_count = self._coefficients.stop + self.coupled_count
        sizes = [self._input_size, *hidden_sizes, self._q_output_count + config.error_weighting]
        self.network = Network(sizes, config.precondition, context.rng)
        self.output_unit, self.temperature, self.update_count = 1.0, np.inf, 0
        self.has_mean_action = context.actions.is_quantized and not self.coupled_count
        observations = context.observations
        noise = config.input_noise if observations.is_quantized else 0.0
        self.input_noise = Schedule(noise, 0.0, NOISE_HALF_LIFE)
        self._min_noise_share = compute_min_noise_share(len(observations.levels))
        self.on_state_loaded()

    def on_state_loaded(self) -> None:
        coverage = self.actions.compute_coverage()
        self._coupled_coverage = coverage[len(coverage) - self.coupled_count :]

    def evaluate(self, state: np.ndarray) -> tuple[np.ndarray, float]:
        weights = np.empty(len(self.actions))
        offset = _compute_tile_weights(
            compute_outputs(state, *self.network.parameters),
            self.basis.matrix,
            self.basis.bias,
            self.actions.levels,
            self._coupled_coverage,
            self.temperature,
            self.output_unit,
            weights,
        )
        return weights, offset

    def snapshot(self) -> Self:
        snapshot = super().snapshot()
        snapshot.network.load_average()
        return snapshot

    def compute_mean_action(self, state: np.ndarray, temperature_scale: float) -> np.ndarray:
        """Return each dimension's mean level at a multiple of the training temperature."""
        advantages = self._compute_advantages(compute_outputs(state, *self.network.parameters))
        temperature = temperature_scale * self.temperature
        probabilities = self.basis.compute_probabilities(advantages, temperature)
        return probabilities[..., 0] @ np.arange(self.basis.level_count)

    def get_policy_parameters(self, temperature_scale: float) -> PolicyParameters:
        """Return the arrays that define `compute_mean_action`."""
        if self.coupled_count:
            raise ValueError("A policy with coupled_tiles > 0 has no closed form to export.")
        network = self.network.parameters
        shape = self.basis.is_valid.shape
        scale = np.float32(1 / (temperature_scale * self.temperature))
        weights = self._expand_outputs(network.output_weights.T)
        return PolicyParameters(
            network._replace(output_weights=scale * weights.reshape(-1, weights.shape[2]).T),
            shape,
            np.broadcast_to(scale * self.basis.bias, shape),
        )

    def prepare_update(
        self,
        decisions: int,
        sample_inputs: Callable[[int], np.ndarray],
        rewards: RewardStatistics,
    ) -> None:
        if self.update_count % NORMALIZATION_INTERVAL == 0:
            inputs = sample_inputs(NORMALIZATION_SAMPLE_SIZE)
            self.network.update_normalization(inputs[:, : self._input_size])
        if spread := rewards.rate_std + MEAN_WEIGHT * abs(rewards.rate):
            self.output_unit = spread / (OUTPUT_RANGE * rewards.decay_rate)

    def augment_sequences(
        self, inputs: np.ndarray, decisions: int, rng: np.random.Generator
    ) -> None:
        if noise := self.input_noise(decisions):
            normals = rng.standard_normal((len(inputs), self._input_size), np.float32)
            input_scale = self.network.parameters.input_scale
            add_sequence_noise(inputs, normals, input_scale, noise, self._min_noise_share)

    def predict_batch(
        self, inputs: np.ndarray, actions: np.ndarray, temperature: float, rng_state: np.ndarray
    ) -> BatchPrediction:
        basis, unit = self.basis, self.output_unit
        self.temperature = max(temperature / unit, MIN_TEMPERATURE)
        all_outputs = self.network.forward(inputs)
        outputs = all_outputs[: self._q_output_count]
        advantages = self._compute_advantages(outputs)
        probabilities = basis.compute_probabilities(advantages, self.temperature)
        diversity = 1 - float(np.vdot(probabilities, probabilities)) / actions.size

        # Q is affine in the outputs while the probabilities are held constant.
        jacobian = np.empty_like(outputs)
        jacobian[0] = 1
        _subtract_from_one_hot(actions, probabilities)
        jacobian[self._coefficients] = basis.project(probabilities).reshape(-1, len(inputs))
        expected_q_values = outputs[0]
        if self.coupled_count:
            coupled = slice(-self.coupled_count, None)
            threshold_weights = np.diff(advantages, axis=1)[basis.is_valid[:, 1:]]
            tile_weights = np.vstack([threshold_weights, COUPLED_SCALE * outputs[coupled]]).T.copy()
            activations, expected_weights, diversity = evaluate_policy(
                self.actions.index, tile_weights, self.temperature, rng_state, actions
            )
            jacobian[coupled] = COUPLED_SCALE * (activations[:, coupled] - self._coupled_coverage).T
        q_values = _sum_products(jacobian, outputs)
        if self.config.advantage_curvature:
            q_values += basis.bias @ probabilities.sum(axis=0)
        if self.coupled_count:
            taken_weights = np.einsum("ij,ij->i", tile_weights, activations)
            expected_q_values = q_values - taken_weights + expected_weights
        magnitudes = np.abs(outputs[1:])
        weight_scale = unit * SCALE * float(magnitudes.sum() / magnitudes.size - basis.bias[0])
        return BatchPrediction(
            unit * q_values,
            unit * expected_q_values,
            diversity,
            weight_scale,
            (jacobian, all_outputs),
        )

    def compute_gradients(
        self, prediction: BatchPrediction, errors: np.ndarray, mask: np.ndarray
    ) -> list[np.ndarray]:
        """Return each layer's gradient of Σ errors × Q / output_unit², at constant `errors`.

        It includes the term of `error_weighting`.
        """
        (jacobian, outputs), errors = prediction.cache, errors / self.output_unit
        gradient = np.empty_like(outputs)
        if self.config.error_weighting:
            errors, gradient[-1] = weight_errors(errors, mask, outputs[-1])
        np.multiply(jacobian, errors, out=gradient[: self._q_output_count])
        return self.network.backward(gradient)

    def learn_batch(
        self,
        prediction: BatchPrediction,
        errors: np.ndarray,
        mask: np.ndarray,
        learning_rate: float,
        decisions: int,
    ) -> None:
        self.network.ascend(
            self.compute_gradients(prediction, errors, mask),
            BASE_LEARNING_RATE * learning_rate,
            self.config.averaging_horizon,
        )
        self.update_count += 1

    def _compute_advantages(self, outputs: np.ndarray) -> np.ndarray:
        advantages = self._expand_outputs(outputs)
        advantages += self.basis.bias[:, None]
        return advantages

    def _expand_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Map shape (outputs,) or (outputs, batch) to (dimensions, levels, batch)."""
        shape = len(self.actions.levels), self.basis.size, -1
        return self.basis.expand(outputs[self._coefficients].reshape(shape))


register_value(
    "learned-tiles",
    LearnedTilesValue,
    LearnedTilesConfig,
    profiles={
        "fixed-period": FIXED_PERIOD_DEFAULTS,
        "velocity": VELOCITY_DEFAULTS,
        REPEATED_PROFILE: REPEATED_DEFAULTS,
    },
    update_mode="batch",
)


@kernel
def _subtract_from_one_hot(actions: np.ndarray, probabilities: np.ndarray) -> None:
    """Replace `probabilities`, (dimensions, levels, batch), with one_hot(actions) minus them."""
    values = probabilities.ravel()
    for index in range(len(values)):
        values[index] = -values[index]
    for row in range(len(actions)):
        for dimension in range(actions.shape[1]):
            probabilities[dimension, actions[row, dimension], row] += 1


@kernel
def _sum_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return (left * right).sum(axis=0)."""
    totals = np.zeros(left.shape[1], np.float32)
    for row in range(len(left)):
        for column in range(len(totals)):
            totals[column] += left[row, column] * right[row, column]
    return totals


@kernel
def _compute_tile_weights(
    outputs: np.ndarray,
    basis: np.ndarray,
    bias: np.ndarray,
    levels: np.ndarray,
    coupled_coverage: np.ndarray,
    temperature: float,
    output_unit: float,
    weights: np.ndarray,
) -> float:
    """Fill `weights` from the network's outputs for one state, and return the offset."""
    size, advantages = basis.shape[1], np.empty(levels.max())
    offset, tile = float(outputs[0]), 0
    for dimension, level_count in enumerate(levels):
        start, maximum = 1 + dimension * size, -np.inf
        for level in range(level_count):
            advantage = bias[level] if len(basis) else SCALE * outputs[start + level]
            for index in range(size if len(basis) else 0):
                advantage += basis[level, index] * outputs[start + index]
            advantages[level], maximum = advantage, max(maximum, advantage)
        total = weighted_total = 0.0
        for level in range(level_count):
            mass = np.exp((advantages[level] - maximum) / temperature)
            total += mass
            weighted_total += mass * advantages[level]
            if level:
                weights[tile] = output_unit * (advantages[level] - advantages[level - 1])
                tile += 1
        offset += advantages[0] - weighted_total / total
    for index, coverage in enumerate(coupled_coverage):
        weight = COUPLED_SCALE * outputs[1 + len(levels) * size + index]
        weights[tile + index] = output_unit * weight
        offset -= weight * coverage
    return output_unit * offset
