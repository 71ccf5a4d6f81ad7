"""The uniformly random baseline."""

import numpy as np

from learning.agents.base import Agent
from learning.config import LevelCount, config_dataclass
from learning.context import Context
from learning.policy import Policy
from learning.registry import register_agent
from learning.rng import draw_grid_point
from learning.spaces import Observation


@config_dataclass
class RandomConfig:
    """Settings of the random agent."""

    levels: LevelCount = 10
    """Levels for each continuous action dimension."""


class RandomAgent(Agent):
    """Selects uniformly from the action grid, and learns nothing."""

    def select_action(self, observation: Observation, first: bool) -> np.ndarray:
        return _draw_action(self.action_decoder.levels, self.rng_state)

    def create_policy(self, deterministic: bool | None) -> Policy:
        return RandomPolicy(self.context, bool(deterministic))

    def compute_entropy(self) -> float:
        return np.log(self.action_decoder.levels).sum()


class RandomPolicy(Policy):
    """Selects uniformly or, if `deterministic`, the middle level of each dimension."""

    def __init__(self, context: Context, deterministic: bool) -> None:
        super().__init__(context)
        self.deterministic = deterministic

    def select_action(self, observation: Observation, first: bool) -> np.ndarray:
        levels = self.action_decoder.levels
        return levels // 2 if self.deterministic else _draw_action(levels, self.rng_state)


def _draw_action(levels: np.ndarray, rng_state: np.ndarray) -> np.ndarray:
    action = np.empty_like(levels)
    draw_grid_point(levels, rng_state, action)
    return action


register_agent("random", RandomAgent, RandomConfig)
