"""Large-batch PPO (Schulman et al., 2017), with the network and the optimizer of learned tiles."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from experiments.benchmarks.baselines.batch_env import BatchEnv
from learning.network import Network, compute_outputs
from learning.soap import Soap

MIN_LEARNING_RATE, MAX_LEARNING_RATE, LEARNING_RATE_FACTOR = 1e-5, 1e-2, 1.5
NORMALIZATION_ITERATIONS = 20  # after which the input statistics stay fixed
VALUE_RANGE = 3.0  # the critic's output for a constant reward of 1 per second


class PPOConfig(NamedTuple):
    """Hyperparameters. The actor's learning rate adapts to `target_kl` after each iteration."""

    env_count: int = 1024
    rollout_steps: int = 24
    hidden_sizes: tuple[int, ...] = (128, 128)
    epochs: int = 5
    minibatches: int = 6
    discount: float = 0.8
    gae_lambda: float = 0.8
    clip_range: float = 0.3
    target_kl: float = 0.1
    learning_rate: float = 2e-3
    initial_std: float = 0.4
    entropy_weight: float = 0.002
    precondition: bool = True


class BatchPPO:
    """A Gaussian policy with a state-independent deviation, and a separate critic."""

    def __init__(self, env: BatchEnv, config: PPOConfig, rng: np.random.Generator) -> None:
        self.env, self.config, self._rng = env, config, rng
        sizes, joint_count = (
            [env.world.observation_size, *config.hidden_sizes],
            env.world.joint_count,
        )
        self.actor = Network([*sizes, joint_count], config.precondition, rng)
        self.critic = Network([*sizes, 1], config.precondition, rng)
        self.log_std = np.full((joint_count, 1), np.log(config.initial_std), np.float32)
        self._std_optimizer = Soap(self.log_std.shape, False)
        self.learning_rate = config.learning_rate
        self._value_offset: float | None = None

    def create_policy(self, seed: int = 0) -> Callable[[np.ndarray], np.ndarray]:
        """Return the mean action as a function of the observation."""
        return lambda observation: compute_outputs(
            observation.astype(np.float32), *self.actor.parameters
        )

    def run_iteration(self) -> float:
        """Collect one batch and learn from it. Return its mean reward per second."""
        config, env = self.config, self.env
        steps = []
        for _ in range(config.rollout_steps):
            observations = env.observations.astype(np.float32)
            noise = self._rng.standard_normal((len(self.log_std), len(observations)), np.float32)
            actions = (self.actor.forward(observations) + np.exp(self.log_std) * noise).T
            steps.append((observations, actions, *env.step(actions)))
        observations, actions, next_observations, rewards, terminated, truncated = map(
            np.array, zip(*steps, strict=True)
        )
        assert env.world.control_period
        reward_rates = rewards / env.world.control_period
        rewards = VALUE_RANGE * (1 - config.discount) * reward_rates
        if self._value_offset is None:
            self._value_offset = rewards.mean() / (1 - config.discount)

        observations = observations.reshape(rewards.size, -1)
        actions = actions.reshape(rewards.size, -1)
        values = self._predict_values(observations).reshape(rewards.shape)
        next_values = np.vstack([values[1:], self._predict_values(next_observations[-1])])
        next_values[truncated] = self._predict_values(next_observations[truncated])
        advantages = compute_advantages(
            rewards, values, next_values, terminated, truncated, config.discount, config.gae_lambda
        )
        targets = (values + advantages - self._value_offset).ravel().astype(np.float32)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        self._update(observations, actions, advantages.ravel().astype(np.float32), targets)
        return float(reward_rates.mean())

    def _predict_values(self, observations: np.ndarray) -> np.ndarray:
        return self._value_offset + self.critic.forward(observations.astype(np.float32))[0]

    def _update(
        self,
        observations: np.ndarray,
        actions: np.ndarray,
        advantages: np.ndarray,
        value_targets: np.ndarray,
    ) -> None:
        config = self.config
        old_means, old_log_std = self.actor.forward(observations), self.log_std.copy()
        old_log_probabilities = compute_log_probabilities(actions.T, old_means, old_log_std)
        if self.actor.input_batch_count < NORMALIZATION_ITERATIONS:
            for network in (self.actor, self.critic):
                network.update_normalization(observations)
        for _ in range(config.epochs):
            for rows in np.array_split(self._rng.permutation(len(actions)), config.minibatches):
                inputs = observations[rows]
                means = self.actor.forward(inputs)
                mean_gradient, std_gradient = compute_surrogate_gradients(
                    *(actions[rows].T, means, self.log_std, old_log_probabilities[rows]),
                    *(advantages[rows], config.clip_range),
                )
                self.actor.ascend(self.actor.backward(mean_gradient), self.learning_rate)
                std_step = self._std_optimizer.compute_step(std_gradient + config.entropy_weight)
                self.log_std += self.learning_rate * std_step
                errors = (value_targets[rows] - self.critic.forward(inputs)) / len(rows)
                self.critic.ascend(self.critic.backward(errors), config.learning_rate)
        self._adapt_learning_rate(old_means[:, rows] - means, old_log_std - self.log_std)

    def _adapt_learning_rate(self, mean_shifts: np.ndarray, log_std_shift: np.ndarray) -> None:
        squares = (mean_shifts**2).mean(axis=1, keepdims=True) * np.exp(-2 * self.log_std)
        kl = ((squares + np.exp(2 * log_std_shift) - 1) / 2 - log_std_shift).sum()
        if kl > LEARNING_RATE_FACTOR * self.config.target_kl:
            self.learning_rate = max(self.learning_rate / LEARNING_RATE_FACTOR, MIN_LEARNING_RATE)
        elif kl < self.config.target_kl / LEARNING_RATE_FACTOR:
            self.learning_rate = min(self.learning_rate * LEARNING_RATE_FACTOR, MAX_LEARNING_RATE)


def compute_advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    discount: float,
    gae_lambda: float,
) -> np.ndarray:
    """Return generalized advantage estimates. Every array has shape (steps, simulations)."""
    advantages = rewards + discount * next_values * ~terminated - values
    decays = discount * gae_lambda * ~(terminated | truncated)
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += decays[step] * advantages[step + 1]
    return advantages


def compute_log_probabilities(
    actions: np.ndarray, means: np.ndarray, log_std: np.ndarray
) -> np.ndarray:
    """Return Gaussian log densities, up to a constant, of actions of shape (joints, batch)."""
    return -(((actions - means) * np.exp(-log_std)) ** 2).sum(axis=0) / 2 - log_std.sum()


def compute_surrogate_gradients(
    actions: np.ndarray,
    means: np.ndarray,
    log_std: np.ndarray,
    old_log_probabilities: np.ndarray,
    advantages: np.ndarray,
    clip_range: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradients of the mean clipped objective by `means` and by `log_std`."""
    log_ratios = compute_log_probabilities(actions, means, log_std) - old_log_probabilities
    ratios = np.exp(np.minimum(log_ratios, 10))
    is_unclipped = np.sign(advantages) * (ratios - 1) <= clip_range
    weights = is_unclipped * ratios * advantages / len(advantages)
    scores = (actions - means) * np.exp(-log_std)
    return weights * scores * np.exp(-log_std), (scores**2 - 1) @ weights[:, None]
