"""The reward-rate correction, which makes steps of unequal duration comparable.

Without it, an agent that is rewarded per decision prefers a few long steps to a fast gait.
"""

import math
from typing import NamedTuple

from numba.extending import register_jitable

from learning.jit import kernel
from learning.state import Stateful

HORIZON = 1000  # decisions


class RewardStatistics(NamedTuple):
    """Statistics of recent steps, all per second."""

    rate: float
    """ρ, the average reward."""
    rate_std: float
    """The standard deviation of a step's reward over its duration."""
    decay_rate: float
    """β. The discount factor over τ seconds is exp(−βτ)."""


@register_jitable
def center_reward(reward: float, duration: float, reward_rate: float) -> float:
    """Return r − ρτ: `reward` minus what the average rate earns in `duration`."""
    return reward - reward_rate * duration


@kernel
def discount_step(
    reward: float, duration: float, terminated: bool, reward_rate: float, decay_rate: float
) -> tuple[float, float]:
    """Return a step's centered reward and its discount factor, in continuous time.

    The reward accrues evenly over the step. Centering lowers every value by ρ/β, so a terminal
    state is worth −ρ/β, and no preference changes.

    Args:
        reward: The step's total reward.
        duration: τ, in seconds.
        terminated: Whether the step reached a terminal state. Then the factor is 0.
        reward_rate: ρ, the average reward per second.
        decay_rate: β, per second. The discount factor is exp(−βτ).
    """
    discount = math.exp(-decay_rate * duration)
    centered = center_reward(reward / duration, 1.0, reward_rate) * (1 - discount) / decay_rate
    if terminated:
        return centered - discount * reward_rate / decay_rate, 0.0
    return centered, discount


class RewardRateEstimator(Stateful):
    """An online estimate of ρ, as the ratio of moving averages of reward and duration."""

    STATE = {"rewards": "mean_reward", "seconds": "mean_duration"}

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.mean_reward = self.mean_duration = 0.0

    def update(self, reward: float, duration: float) -> float:
        """Add a step to the estimate. Return its centered reward, or `reward` if not enabled."""
        if not self.enabled:
            return reward
        self.mean_reward += (reward - self.mean_reward) / HORIZON
        self.mean_duration += (duration - self.mean_duration) / HORIZON
        return center_reward(reward, duration, self.mean_reward / self.mean_duration)
