"""The base class of the maze and catch tasks."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np


class ToyTask(gymnasium.Env):
    """A task with discrete actions whose whole state is the array `state`."""

    state: np.ndarray

    def get_state(self) -> dict[str, np.ndarray]:
        """Return all that the next step depends on."""
        return {"state": self.state.copy()}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Restore a state from `get_state`."""
        self.state[:] = state["state"]

    def validate_action(self, action: Any) -> int:
        """Return `action` as an int, or raise ValueError if it is outside the action space."""
        if not self.action_space.contains(action):
            raise ValueError(f"Expected an action in {self.action_space} but got {action!r}.")
        return int(action)
