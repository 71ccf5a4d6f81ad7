"""The dm_control adapter."""

from typing import Any

import dm_env
import numpy as np
from dm_control.mujoco import Physics, wrapper
from dm_env import specs

from crawler.transition import Transition
from crawler.world import World

MID, LAST = dm_env.StepType.MID, dm_env.StepType.LAST


class SeededRandomState(np.random.RandomState):
    """A RandomState on Gymnasium's bit generator, so that one seed starts both adapters alike."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(np.random.PCG64(seed))

    def seed(self, seed: Any = None) -> None:
        self.set_state(SeededRandomState(seed).get_state(legacy=False))

    def __reduce__(self) -> tuple:
        return SeededRandomState, (), self.get_state(legacy=False)


class RandomSource:
    """The part of a dm_control task that wrappers use. Every reset draws from `random`."""

    def __init__(self, seed: int | np.random.RandomState | None) -> None:
        # Shimmy reseeds a task by assigning to this private name.
        self._random = seed if isinstance(seed, np.random.RandomState) else SeededRandomState(seed)

    @property
    def random(self) -> np.random.RandomState:
        return self._random

    @random.setter
    def random(self, value: np.random.RandomState) -> None:
        self._random = value


class Environment(dm_env.Environment):
    """A `World` as a dm_env environment. A `TimeStep` has no duration, so see `last_transition`."""

    def __init__(self, world: World, seed: int | np.random.RandomState | None = None) -> None:
        self.world = world
        self.physics = Physics(wrapper.MjData(world.data))
        self.task = RandomSource(seed)
        self.last_transition: Transition | None = None
        self._needs_reset = True
        layout = world.task.layout
        self._slices = [(layout.terms[name].key, part) for name, part in layout.slices.items()]

    def __reduce__(self) -> tuple:
        # `physics` wraps this world's data, so a copy creates its own.
        state = {name: value for name, value in vars(self).items() if name != "physics"}
        return Environment, (self.world,), state

    def reset(self) -> dm_env.TimeStep:
        self._needs_reset, self.last_transition = False, None
        observation = self.world.reset(np.random.default_rng(self.task.random))
        return dm_env.restart(self._split_observation(observation))

    def step(self, action: Any) -> dm_env.TimeStep:
        if self._needs_reset:
            return self.reset()
        self.last_transition = transition = self.world.step(action)
        observation, reward, _, _, terminated, truncated, _, _, _, _ = transition
        self._needs_reset = is_last = terminated or truncated
        discount = 0.0 if terminated else 1.0
        fields = LAST if is_last else MID, reward, discount, self._split_observation(observation)
        return tuple.__new__(dm_env.TimeStep, fields)

    def control_timestep(self) -> float:
        """Return `control_period` in seconds.

        With event steps, return the latest step's duration, or the physics timestep before it.
        """
        if period := self.world.control_period:
            return period
        transition = self.last_transition
        return transition.duration if transition else self.world.model.opt.timestep

    def action_spec(self) -> specs.BoundedArray:
        low, high = (np.full(self.world.joint_count, x) for x in self.world.task.action_bounds)
        return specs.BoundedArray(low.shape, np.float64, low, high, "targets")

    def observation_spec(self) -> dict[str, specs.BoundedArray]:
        low, high = self.world.task.layout.low, self.world.task.layout.high
        return {
            key: specs.BoundedArray(low[part].shape, np.float64, low[part], high[part], key)
            for key, part in self._slices
        }

    def close(self) -> None:
        self.physics.free()

    def _split_observation(self, observation: np.ndarray) -> dict[str, np.ndarray]:
        return {key: observation[part] for key, part in self._slices}
