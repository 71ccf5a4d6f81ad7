"""The interface of temperature controllers."""

from abc import ABC, abstractmethod

import numpy as np

from learning.spaces import Observation
from learning.state import Stateful


class Temperature(Stateful, ABC):
    """Sets the temperature of each decision.

    An agent calls `at` for each state that it reaches, then `learn` for the step that led to it.
    A policy calls only `at`.
    """

    reads_state = True
    """Whether `at` uses its `state` argument. If not, an agent may call it before encoding."""

    @abstractmethod
    def at(self, observation: Observation, state: np.ndarray, first: bool) -> float:
        """Return T >= 0 for a new state. Infinity selects uniformly.

        Args:
            observation: The encoded observation.
            state: The value function's state.
            first: Whether the observation is the first of an episode.
        """

    def learn(self, error: float, terminated: bool) -> None:
        """Update from the TD error of the step that led to the newest state."""

    def learn_batch(self, diversity: float, weight_scale: float, decisions: int) -> None:
        """Update from a replayed batch. Only `replay` calls this.

        Args:
            diversity: The probability that two draws of an action dimension differ, divided by
                that of uniform draws.
            weight_scale: The mean absolute action-tile weight.
            decisions: The number of decisions so far.
        """

    def get_learning_rate_scale(self) -> float:
        """Return the factor on the learning rate of the step that led to the newest state."""
        return 1.0

    def get_temperature(self, observation: Observation, state: np.ndarray, first: bool) -> float:
        """Return the validated result of `at`, which is safe to pass to a kernel."""
        temperature = float(self.at(observation, state, first))
        if not temperature >= 0:
            raise ValueError(
                f"Expected {type(self).__name__}.at to return a temperature >= 0 but got "
                f"{temperature}."
            )
        return temperature
