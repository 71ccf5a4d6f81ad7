"""A table of action values (eq. 1 of the reliability paper)."""

import math

import numpy as np

from learning.config import LevelCount, config_dataclass
from learning.registry import register_value
from learning.spaces import Observation
from learning.temperature.estimators import ReliabilityEstimator, TableEstimator
from learning.tiles import Tiling
from learning.values.base import OnlineValue

MAX_ENUMERATED_ACTIONS = 4096
MAX_TABLE_ENTRIES = 10**7


@config_dataclass
class TableConfig:
    """Settings of a table of action values."""

    observation_levels: LevelCount = 10
    """Levels for each continuous observation entry."""


class EnumeratedValue(OnlineValue):
    """A value function with one output, and so one tile, for each action."""

    def __init__(self, action_levels: np.ndarray) -> None:
        action_count = math.prod(action_levels.tolist())
        if action_count > MAX_ENUMERATED_ACTIONS:
            raise ValueError(
                f"A table or an Elman network has an entry for each action, at most "
                f"{MAX_ENUMERATED_ACTIONS:,}, and there are {action_count:,}. Use fewer levels, "
                "or tiles."
            )
        self.actions = Tiling.from_grid_points(action_levels)
        self._action_strides = _compute_strides(action_levels)

    def get_action_index(self, action: np.ndarray) -> int:
        """Return the row-major index of an action's levels."""
        return int(self._action_strides.dot(action))


class TableValue(EnumeratedValue):
    """Q in an array of shape (states, actions). A state is its row index, of shape (1,)."""

    STATE = {"table": "table"}

    def __init__(self, state_levels: np.ndarray, action_levels: np.ndarray) -> None:
        super().__init__(action_levels)
        state_count = math.prod(state_levels.tolist())
        if state_count * len(self.actions) > MAX_TABLE_ENTRIES:
            raise ValueError(
                f"A table of {state_count:,} states and {len(self.actions):,} actions is over the "
                f"limit of {MAX_TABLE_ENTRIES:,} entries. Use fewer observation_levels, or tiles."
            )
        self.table = np.zeros((state_count, len(self.actions)))
        self._state_strides = _compute_strides(state_levels)[None]

    def start(self) -> np.ndarray:
        return np.zeros(1, np.int64)

    def encode(self, observation: Observation, previous: np.ndarray) -> np.ndarray:
        return self._state_strides.dot(observation.grid)

    def evaluate(self, state: np.ndarray) -> tuple[np.ndarray, float]:
        return self.table[state[0]].copy(), 0.0

    def learn(self, state: np.ndarray, action: np.ndarray, target: float, rate: float) -> float:
        entry = state[0], self.get_action_index(action)
        error = target - self.table.item(entry)
        self.table[entry] += rate * error
        return error

    def create_reliability_estimator(self, learning_rate: float) -> ReliabilityEstimator:
        return TableEstimator(len(self.table), learning_rate)


register_value(
    "table",
    lambda context: TableValue(context.observations.levels, context.actions.levels),
    TableConfig,
)


def _compute_strides(levels: np.ndarray) -> np.ndarray:
    """Return the row-major stride of each dimension of a grid."""
    return np.append(np.cumprod(levels[:0:-1])[::-1], 1)
