"""The base class of agents that combine a value function, a temperature and a sampler."""

from typing import Any

import numpy as np

from learning.agents.base import Agent
from learning.context import Context
from learning.registry import SAMPLERS, TEMPERATURES, VALUES
from learning.sampling.base import Sampler
from learning.spaces import Observation
from learning.temperature.base import Temperature
from learning.values.base import ValueFunction


class BoltzmannAgent[V: ValueFunction](Agent):
    """Selects actions by state → action-tile weights → temperature → sampler.

    Attributes:
        tile_weights: The action-tile weights of the latest state. Shape (action tiles,).
        q_offset: The part of Q in that state that does not depend on the action.
        selected_q: Q of that state and the pending action.
    """

    STATE = {"value": "value", "thermostat": "temperature_controller"}

    sampler: Sampler

    def __init__(self, context: Context) -> None:
        settings = context.settings
        self.value: V = VALUES[settings.value].build(context)
        build_temperature: Any = TEMPERATURES[settings.temperature].build
        self.temperature_controller: Temperature = build_temperature(context, self.value)
        self.sampler = SAMPLERS[settings.selection].build(context, self.value.actions)
        super().__init__(context)
        self.tile_weights = np.zeros(len(self.value.actions))
        self.q_offset = self.selected_q = 0.0

    def sample_action(
        self, observation: Observation, state: np.ndarray, first: bool, rng_state: np.ndarray
    ) -> np.ndarray:
        """Return a new array of levels, drawn from the Boltzmann distribution of `state`."""
        self.tile_weights, self.q_offset = self.value.evaluate(state)
        temperature = self.temperature_controller.get_temperature(observation, state, first)
        action = self.action.copy()
        self.selected_q = self.draw_action(temperature, rng_state, action)
        self.temperature = temperature
        return action

    def draw_action(self, temperature: float, rng_state: np.ndarray, action: np.ndarray) -> float:
        """Overwrite `action` with a draw for the latest state, and return its Q."""
        return self.sampler.draw(self.tile_weights, self.q_offset, temperature, rng_state, action)

    def compute_entropy(self) -> float:
        return self.sampler.compute_entropy(self.tile_weights, self.temperature, self.action)
