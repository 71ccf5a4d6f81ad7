"""The layout of the input vector that `replay` stores and its value functions read."""

from typing import NamedTuple

import numpy as np

from learning.context import Context
from learning.spaces import Observation


class InputLayout(NamedTuple):
    """The position of each part of the input vector.

    The first `policy_size` inputs may affect the action. The last step's reward rate and duration
    may affect only V, since a deployed policy does not observe them.
    """

    observation: slice
    last_action: slice
    """Empty unless `sees_last_action` is set."""
    last_reward_rate: int
    last_duration: int
    policy_size: int
    size: int
    initial_action: np.ndarray
    """The last action at the start of an episode."""

    @classmethod
    def from_context(cls, context: Context) -> InputLayout:
        """Lay out the inputs for an agent's spaces and settings."""
        levels, observation_size = context.actions.levels, context.observations.input_size
        policy_size = observation_size + len(levels) * context.settings.sees_last_action
        return cls(
            observation=slice(0, observation_size),
            last_action=slice(observation_size, policy_size),
            last_reward_rate=policy_size,
            last_duration=policy_size + 1,
            policy_size=policy_size,
            size=policy_size + 2,
            initial_action=levels // 2,
        )

    def write_observation(
        self, inputs: np.ndarray, observation: Observation, last_action: np.ndarray, first: bool
    ) -> None:
        """Write the policy's inputs. If `first`, also clear the last step's outcome."""
        inputs[self.observation] = observation.inputs
        if first:
            inputs[self.last_reward_rate] = inputs[self.last_duration] = 0
        if self.last_action.start < self.last_action.stop:
            inputs[self.last_action] = self.initial_action if first else last_action

    def write_outcome(self, inputs: np.ndarray, reward: float, duration: float) -> None:
        """Write the inputs that only V reads."""
        inputs[self.last_reward_rate], inputs[self.last_duration] = reward / duration, duration
