"""Catch an object that is invisible for part of its path, after Goto and Shibata (2010)."""

from typing import Any

import gymnasium
import numpy as np

from crawler.envs.toy_task import ToyTask

HORIZONTAL_SPEED_RANGE = (1 / 12, 1 / 9)
MAX_VERTICAL_SPEED = 0.05
HIDDEN_FROM_X = 0.6
CATCHER_STEP = 0.1
CATCHER_REACH = 0.18


class HiddenCatch(ToyTask):
    """An object crosses the unit square, bounces off its top and bottom, and becomes invisible.

    The catcher at the far side moves down, stays or moves up, and earns 1 for a catch, so the
    mean return is the catch rate. It observes whether the object is visible, its x and y
    (0 and 0.5 while hidden) and its own height. No observation contains a velocity.
    """

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 1, (4,), np.float64)
        self.action_space = gymnasium.spaces.Discrete(3)
        self.state = np.zeros(5)  # x, y, their velocities, and the catcher's height

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        low = (0, 0, HORIZONTAL_SPEED_RANGE[0], -MAX_VERTICAL_SPEED, 0.5)
        high = (0, 1, HORIZONTAL_SPEED_RANGE[1], MAX_VERTICAL_SPEED, 0.5)
        self.state[:] = self.np_random.uniform(low, high)
        return self._get_observation(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        x, y, x_velocity, y_velocity, catcher = self.state.tolist()
        direction = self.validate_action(action) - 1
        catcher = min(max(catcher + direction * CATCHER_STEP, 0.0), 1.0)
        x, y = x + x_velocity, y + y_velocity
        if not 0 <= y <= 1:
            y, y_velocity = -y if y < 0 else 2 - y, -y_velocity
        self.state[:] = x, y, x_velocity, y_velocity, catcher
        caught = x >= 1 and abs(y - catcher) <= CATCHER_REACH
        return self._get_observation(), float(caught), x >= 1, False, {}

    def _get_observation(self) -> np.ndarray:
        x, y, _, _, catcher = self.state.tolist()
        return np.array([1, x, y, catcher] if x < HIDDEN_FROM_X else [0, 0, 0.5, catcher])
