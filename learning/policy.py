"""Policies: snapshots of an agent that act and never learn."""

import copy
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from learning.context import Context
from learning.rng import create_generator, create_rng_state
from learning.sampling.base import Sampler
from learning.spaces import Observation
from learning.temperature.base import Temperature
from learning.values.base import ValueFunction


class Policy(ABC):
    """A callable from an observation to an action. Further training does not change it.

    It may depend on the earlier observations of an episode, so call `reset` between episodes.
    A subclass copies the parameters that it needs and implements `select_action`.
    """

    def __init__(self, context: Context) -> None:
        self.observation_encoder = context.observations.snapshot()
        self.action_decoder = context.actions
        self.rng_state = create_rng_state(np.random.default_rng(0))
        self._is_first_step = True

    def __call__(self, observation: Any) -> Any:
        encoded = self.observation_encoder.encode(observation)
        action = np.asarray(self.select_action(encoded, self._is_first_step))
        self._is_first_step = False
        if action.dtype.kind == "f":
            return self.action_decoder.interpolate(action)
        return self.action_decoder.decode(self.action_decoder.validate(action))

    def reset(self, seed: int | None = None) -> None:
        """Start an episode. With a `seed`, act as a new `agent.policy(seed)` would have."""
        if seed is not None:
            self.rng_state = create_rng_state(np.random.default_rng(seed))
        self._is_first_step = True

    def create_rng(self) -> np.random.Generator:
        """Return a NumPy generator for one decision, derived from the policy's seed."""
        return create_generator(self.rng_state)

    @abstractmethod
    def select_action(self, observation: Observation, first: bool) -> Any:
        """Return a level for each action dimension. Floats are interpolated between levels.

        Args:
            observation: The encoded observation.
            first: Whether it is the first of an episode.
        """


class BoltzmannPolicy[V: ValueFunction](Policy):
    """Base of the policies that select from a value function's action-tile weights."""

    def __init__(
        self,
        context: Context,
        value: V,
        temperature_controller: Temperature,
        sampler: Sampler,
        temperature_scale: float,
        deterministic: bool,
    ) -> None:
        """Take a snapshot of an agent's components.

        Args:
            temperature_scale: The policy's temperature, as a multiple of the controller's.
            deterministic: Select the action with the highest Q, and do not sample.
        """
        super().__init__(context)
        self.value = value.snapshot()
        self._initial_controller = copy.deepcopy(temperature_controller, {id(value): self.value})
        self.sampler = sampler.with_tiles(self.value.actions)
        self.temperature_scale, self.deterministic = temperature_scale, deterministic
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        # A user's controller may change its attributes in `at`.
        self.temperature_controller = copy.deepcopy(
            self._initial_controller, {id(self.value): self.value}
        )

    def select_in_state(
        self, observation: Observation, state: np.ndarray, first: bool, rng_state: np.ndarray
    ) -> np.ndarray:
        """Return the action's levels for a state of the value function."""
        weights, _ = self.value.evaluate(state)
        if self.deterministic:
            return self.sampler.find_greedy_action(weights)
        temperature = self.temperature_controller.get_temperature(observation, state, first)
        action = np.zeros(len(self.action_decoder.levels), np.int64)
        self.sampler.draw(weights, 0.0, temperature * self.temperature_scale, rng_state, action)
        return action
