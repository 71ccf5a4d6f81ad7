"""The default agent: Boltzmann exploration over tiles, trained on replayed sequences."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from learning.agents.boltzmann import BoltzmannAgent
from learning.config import (
    Discount,
    Fraction,
    HalfLife,
    LearningRate,
    LevelCount,
    Positive,
    config_dataclass,
)
from learning.context import Context
from learning.jit import kernel
from learning.policy import BoltzmannPolicy, Policy
from learning.registry import register_agent
from learning.replay_buffer import NO_STEP, TERMINATED, ReplayBuffer
from learning.replay_inputs import InputLayout
from learning.reward_rate import RewardStatistics, discount_step
from learning.rng import draw_seed
from learning.sampling.base import compute_q
from learning.schedule import Schedule
from learning.spaces import Observation
from learning.thread_limit import limit_blas_to_one_thread
from learning.values.base import BatchValue, compute_prior_weights
from learning.values.learned import LearnedTilesValue, PolicyParameters

INITIAL_WINDOW = 3000  # decisions from which sequences are sampled, before the window grows
RATE_INTERVAL = 64  # decisions between estimates of the reward statistics
POLICY_TEMPERATURE_SCALE = 0.5
PRIOR_HALF_LIFE = 4000  # decisions

# A robot's decision lasts several control steps, and a gait is a narrow cycle of states. Joint
# angles alone do not show which way a leg is moving.
ROBOT_DEFAULTS: dict[str, Any] = {
    "discount": 0.975,
    "trace_decay": 0.7,
    "window_growth": 0.15,
    "sees_last_action": True,
    "start_diversity": 0.66,
}
# The defaults of `ReplayConfig` are those of the fixed tiles.
LEARNED_TILES_DEFAULTS = {
    "levels": 7,
    "discount": 0.995,
    "trace_decay": 0.6,
    "learning_rate": 2.5,
    "final_learning_rate": 0.3,
    "half_life": 25_000,
    "start_diversity": 0.65,
    "final_diversity": 0.3,
    "persistence": 1,
    "memory": 100_000,
    "window_growth": 1.0,
    "recency": 2.5,
    "stretches": 20,
    "sequence_length": 8,
    "update_interval": 4,
    "learning_starts": 2000,
    "early_decay_scale": 4.0,
    "action_prior": 5.0,
}


@config_dataclass
class ReplayConfig:
    """Settings of the replay agent."""

    value: str = "learned-tiles"
    """The value function: learned-tiles, or halfspace-tiles, which are fixed. A setting that only
    the fixed tiles have selects them."""
    selection: str = "gibbs"
    """The sampler of the Boltzmann distribution: gibbs or flat."""
    temperature: str = "diversity"
    """The temperature: diversity, fixed, annealed, reliability-rnn or reliability-running."""
    levels: LevelCount = 10
    """Levels for each continuous action dimension."""
    reward_scale: Positive = 1.0
    """A factor on every reward."""
    discount: Discount = 0.99
    """γ, the discount factor over a decision of average duration."""
    per_second: bool = True
    """Maximize reward per second, and not reward per decision."""
    trace_decay: Fraction = 0.85
    """λ of the λ-returns."""
    learning_rate: LearningRate = 1.3
    """α, the initial learning rate, as a multiple of the value function's own step size."""
    final_learning_rate: LearningRate = 0.3
    """The limit of the learning rate's schedule."""
    half_life: HalfLife = 45_000
    """Decisions after which each schedule is halfway to its final value."""
    persistence: Annotated[int, Field(ge=1, le=1000)] = 3
    """Consecutive decisions that share their random numbers, which correlates exploration."""
    memory: Annotated[int, Field(ge=100, le=10**7)] = 50_000
    """The capacity of the replay buffer, in decisions."""
    window_growth: Fraction = 0.4
    """Sequences come from the newest 3,000 decisions plus this fraction of all so far."""
    stretches: Annotated[int, Field(ge=1, le=1024)] = 48
    """Sequences in each replayed batch."""
    sequence_length: Annotated[int, Field(ge=1, le=64)] = 16
    """Steps in each sequence."""
    recency: Annotated[float, Field(ge=1, le=100)] = 1.0
    """A sequence's age is the window times a uniform number to this power. 1 is uniform."""
    update_interval: Annotated[int, Field(ge=1, le=10_000)] = 64
    """Decisions between two batches."""
    learning_starts: Annotated[int, Field(ge=100, le=10**7)] = 512
    """Decisions before the first batch."""
    early_decay_scale: Annotated[float, Field(ge=1, le=100)] = 1.0
    """The discount factor starts at γ to this power, which is scheduled to reach 1. It applies
    only while the replay buffer holds a terminal state."""
    action_prior: Annotated[float, Field(ge=0, le=100)] = 0.0
    """c of a factor exp(−c a²) on the probability of each continuous action in training, for a
    in [−1, 1]. It fades early in a run, and is off while the replay buffer holds a terminal
    state."""
    sees_last_action: bool = False
    """Include the last action in the state."""

    @staticmethod
    def find_unused(values: Mapping[str, Any]) -> dict[str, str]:
        return {"reliability_sets_rate": "with agent replay, which learns from batches"}


class ReplayAgent(BoltzmannAgent[BatchValue]):
    """Fits Q to λ-returns of the reward per second, under its own Boltzmann policy.

    The future is discounted by time and not by decisions, so long decisions have no advantage.
    """

    STATE = {
        "memory": "buffer",
        "inputs": "inputs",
        "noise": "noise_state",
        "chosen_value": "selected_q",
        "reward_rate": "reward_rate",
        "decay_rate": "decay_rate",
        "reward_rate_std": "reward_rate_std",
    }
    RUN_STATE = ("memory", "inputs", "noise", "chosen_value")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.config = config = context.settings.get_config(ReplayConfig)
        self.learning_rate = Schedule(
            config.learning_rate, config.final_learning_rate, config.half_life
        )
        self.decay_scale = Schedule(config.early_decay_scale, 1.0, config.half_life)
        prior = config.action_prior if context.actions.is_quantized else 0.0
        self.prior_strength = Schedule(prior, 0.0, PRIOR_HALF_LIFE)
        self.prior_weights = compute_prior_weights(self.value.actions) if prior else np.zeros(0)
        self.layout = InputLayout.from_context(context)
        self.inputs = np.zeros(self.layout.size, np.float32)
        self.buffer = ReplayBuffer(config.memory, self.layout.size, context.actions.levels)
        self.noise_state = np.zeros_like(self.rng_state)
        self.reward_rate, self.decay_rate = 0.0, 1.0  # ρ and β, both per second
        self.reward_rate_std = 0.0
        self._uniform_diversity = max(float(np.mean(1 - 1 / context.actions.levels)), 1e-9)

    def select_action(self, observation: Observation, first: bool) -> np.ndarray:
        self.layout.write_observation(self.inputs, observation, self.action, first)
        # Reuse the RNG state for `persistence` steps, so that exploration noise is temporally
        # correlated. Each action still has the Boltzmann distribution.
        if first or self.decisions % self.config.persistence == 0:
            self.noise_state[0] = draw_seed(self.rng_state)
        action = self.sample_action(observation, self.inputs, first, self.noise_state.copy())
        self.buffer.add_state(self.inputs, action)
        return action

    def draw_action(self, temperature: float, rng_state: np.ndarray, action: np.ndarray) -> float:
        # Extreme actions put an untrained body into states that it cannot leave, such as lying on
        # its back, and most of the first data would come from there. Termination ends those.
        strength = self.prior_strength(self.decisions)
        if not strength or self.buffer.terminal_count:
            return super().draw_action(temperature, rng_state, action)
        weights = self.tile_weights
        if temperature == math.inf:
            self.sampler.draw(strength * self.prior_weights, 0.0, 1.0, rng_state, action)
        else:
            biased_weights = weights + temperature * strength * self.prior_weights
            self.sampler.draw(biased_weights, 0.0, temperature, rng_state, action)
        return compute_q(self.value.actions.index, weights, self.q_offset, action)

    def process_step(
        self, reward: float, observation: Observation, terminated: bool, duration: float
    ) -> float:
        if not self.config.per_second:
            duration = 1.0
        self.buffer.add_outcome(reward, duration, terminated)
        self.layout.write_outcome(self.inputs, reward, duration)
        previous_q = self.selected_q
        self.action = self.select_action(observation, False)

        centered_reward, discount = discount_step(
            reward, duration, terminated, self.reward_rate, self.decay_rate
        )
        td_error = centered_reward + discount * self.selected_q - previous_q
        self.temperature_controller.learn(td_error, terminated)

        decisions, config = self.decisions + 1, self.config
        if decisions % config.update_interval == 0 and decisions >= config.learning_starts:
            # More threads would waste CPU time on matrices this small, and change the rounding.
            with limit_blas_to_one_thread():
                self.update(decisions)
        return td_error

    def update(self, decisions: int) -> None:
        """Learn from one batch of replayed sequences."""
        buffer, value, config, rng = self.buffer, self.value, self.config, self.create_rng()
        window = INITIAL_WINDOW + int(config.window_growth * decisions)
        if (decisions - config.learning_starts) % RATE_INTERVAL < config.update_interval:
            self._estimate_rates(decisions)
        value.prepare_update(
            decisions,
            lambda count: buffer.inputs[rng.choice(buffer.get_newest_rows(window), count)],
            RewardStatistics(self.reward_rate, self.reward_rate_std, self.decay_rate),
        )

        # Sample sequences. Compute Q of the actions taken, and its expectation under the policy.
        sequences = buffer.sample_sequences(
            config.stretches, config.sequence_length + 1, window, rng, config.recency
        )
        inputs = buffer.inputs.take(sequences, axis=0)
        value.augment_sequences(inputs, decisions, rng)
        prediction = value.predict_batch(
            inputs.reshape(sequences.size, -1),
            buffer.actions.take(sequences.ravel(), axis=0),
            self.temperature,
            self.rng_state,
        )

        # Move Q toward the λ-returns.
        errors, mask = compute_lambda_errors(
            prediction.q_values.reshape(sequences.shape),
            prediction.expected_q_values.reshape(sequences.shape),
            buffer.rewards[sequences],
            buffer.durations[sequences],
            buffer.outcomes[sequences],
            self.reward_rate,
            self.decay_rate,
            config.trace_decay,
        )
        learning_rate = self.learning_rate(decisions)
        value.learn_batch(prediction, errors.ravel(), mask.ravel(), learning_rate, decisions)
        self.temperature_controller.learn_batch(
            prediction.diversity / self._uniform_diversity, prediction.weight_scale, decisions
        )

    def create_policy(self, deterministic: bool | None) -> Policy:
        if isinstance(self.value, LearnedTilesValue) and self.action_decoder.is_quantized:
            deterministic = deterministic is not False
        return ReplayPolicy(self, bool(deterministic))

    def _estimate_rates(self, decisions: int) -> None:
        buffer = self.buffer
        rows = buffer.get_newest_rows(self.value.rate_window)
        rows = rows[buffer.outcomes[rows] != NO_STEP]
        rewards, durations = buffer.rewards[rows], buffer.durations[rows]
        mean_duration = durations.mean(dtype=float)
        self.reward_rate = float(rewards.mean(dtype=float) / mean_duration)
        self.reward_rate_std = float(np.divide(rewards, durations, dtype=float).std())
        self.decay_rate = float(-math.log(max(self.config.discount, 1e-9)) / mean_duration)
        # With a long horizon, the first thing learned is to avoid termination by standing still.
        if buffer.terminal_count:
            self.decay_rate *= self.decay_scale(decisions)


class ReplayPolicy(BoltzmannPolicy[BatchValue]):
    """The deployed policy of `replay`. Its draws are independent of each other."""

    def __init__(self, agent: ReplayAgent, deterministic: bool) -> None:
        super().__init__(
            agent.context,
            agent.value,
            agent.temperature_controller,
            agent.sampler,
            POLICY_TEMPERATURE_SCALE,
            deterministic,
        )
        self.layout = agent.layout
        self.inputs = np.zeros(self.layout.size, np.float32)
        self.last_action = self.layout.initial_action

    def select_action(self, observation: Observation, first: bool) -> np.ndarray:
        self.layout.write_observation(self.inputs, observation, self.last_action, first)
        value = self.value
        if self.deterministic and isinstance(value, LearnedTilesValue) and value.has_mean_action:
            self.last_action = value.compute_mean_action(self.inputs, self.temperature_scale)
        else:
            noise_state = np.array([draw_seed(self.rng_state)], np.uint64)
            self.last_action = self.select_in_state(observation, self.inputs, first, noise_state)
        return self.last_action

    def get_parameters(self) -> PolicyParameters:
        """Return the arrays that define the deterministic policy of learned tiles, for export."""
        if not isinstance(self.value, LearnedTilesValue):
            raise ValueError("Only a policy with value = learned-tiles has a network.")
        return self.value.get_policy_parameters(self.temperature_scale)


register_agent(
    "replay",
    ReplayAgent,
    ReplayConfig,
    profiles={
        "event": ROBOT_DEFAULTS | {"value": "halfspace-tiles"},
        "fixed-period": ROBOT_DEFAULTS,
    },
    component_defaults={"gibbs": {"sweeps": 3}, "learned-tiles": LEARNED_TILES_DEFAULTS},
    update_mode="batch",
)


@kernel
def compute_lambda_errors(
    q_values: np.ndarray,
    expected_q_values: np.ndarray,
    rewards: np.ndarray,
    durations: np.ndarray,
    outcomes: np.ndarray,
    reward_rate: float,
    decay_rate: float,
    trace_decay: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute Peng's λ-return minus Q along sequences. Every array has shape (sequences, length).

    Args:
        q_values: Q of each state and the action taken.
        expected_q_values: The target policy's expectation of Q in each state.
        rewards: The reward of each step.
        durations: The duration of each step, in seconds.
        outcomes: The replay buffer's outcome of each step.
        reward_rate: ρ, per second.
        decay_rate: β, per second.
        trace_decay: λ.

    Returns:
        The errors, and a mask that is 1 where a state has a successor in its sequence.
    """
    errors, mask = np.zeros_like(q_values), np.zeros_like(q_values)
    sequence_count, length = q_values.shape
    for sequence in range(sequence_count):
        lambda_return = 0.0
        for step in range(length - 1, -1, -1):
            index = sequence, step
            if step == length - 1 or outcomes[index] == NO_STEP:
                lambda_return = expected_q_values[index]
                continue
            terminated = outcomes[index] == TERMINATED
            reward, discount = discount_step(
                rewards[index], durations[index], terminated, reward_rate, decay_rate
            )
            next_value = expected_q_values[sequence, step + 1]
            bootstrap = next_value + trace_decay * (lambda_return - next_value)
            lambda_return = reward + discount * bootstrap
            errors[index], mask[index] = lambda_return - q_values[index], 1
    return errors, mask
