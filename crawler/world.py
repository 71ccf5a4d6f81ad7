"""The simulation core, independent of any RL framework: reset, step and state."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from crawler.errors import UnstablePhysicsError
from crawler.physics.buffers import create_buffers
from crawler.physics.contact_filter import FILTER_STATE_FIELDS
from crawler.physics.step_loop import EVENT_NAMES, INVALID_ACTION, PAUSED, describe_failure
from crawler.robot.indices import Robot
from crawler.robot.loading import load_robot
from crawler.settings import WorldSettings
from crawler.tasks.base import TASKS, Task, require_finite_reward
from crawler.transition import RewardFunction, Transition

MAX_STEPS_PER_CALL = 20_000  # Python handles Ctrl-C only between calls of the kernel
NO_ACTION = np.empty(0)
PHYSICS_STATE = mujoco.mjtState.mjSTATE_INTEGRATION

type Observer = Callable[[], int]
"""Called between physics steps. Returns how many may run before its next call, at least 1."""


class World:
    """A robot in a scene. One step sets the servo targets and runs until an event or a period.

    Args:
        settings: None: the crawler on `guided`.
        reward: Replaces the task's reward, which it receives in the transition.
        robot: Replaces the robot that `settings` would load.

    Attributes:
        control_period: Seconds per step, or None if a step ends on an event.
        is_evaluating: If true, episodes start facing +x and are never truncated.
        hold_seconds: If positive, steps ignore events and last this long.
    """

    def __init__(
        self,
        settings: WorldSettings | None = None,
        reward: RewardFunction | None = None,
        robot: Robot | None = None,
    ) -> None:
        self.settings = settings = settings or WorldSettings()
        task_class = TASKS[settings.task]
        _disable_log_file()
        self.robot = robot or load_robot(
            settings.world_config, task_class.constrains_yaw, task_class.starts_standing
        )
        self.model, self.indices = self.robot.model, self.robot.indices
        self.data = mujoco.MjData(self.model)
        self.joint_count: int = len(self.indices.low)
        self.is_evaluating = False
        self.hold_seconds = 0.0
        self._options = self.model.opt
        self._reward = reward
        self._observers: list[Observer] = []
        self._is_step_open = False
        self._episode_seconds = settings.episode_seconds
        self.control_period = task_class.get_control_period(self.robot, settings.task_config)
        if period := self.control_period:
            if robot is None:
                _validate_control_period(period, self._options.timestep)
            # Rounding errors in the clock would otherwise add a step to an episode.
            self._episode_seconds -= self._options.timestep / 2
        self.buffers = create_buffers(
            self.robot, self.data, settings.world_config, settings.event_config, period
        )
        self.foot_count: int = len(self.buffers.feet)
        mujoco.mj_resetDataKeyframe(self.model, self.data, 0)
        self._finish_reset()
        self.task = task_class(self)
        self.task.resolve_terms()
        self.observation_size = self.task.layout.size
        self._kernel = self.task.create_kernel()
        self._action_shape = (self.joint_count,)
        self._maps_action = task_class.map_action is not Task.map_action
        self._reward_names = tuple(settings.reward_terms)
        self._reward_values = self.task.tables.reward_values

    def __reduce__(self) -> tuple:
        # The buffers hold raw addresses, so a copy builds its own around the copied model.
        robot = self.robot._replace(model=self.task.get_nominal_model())
        return World, (self.settings, self._reward, robot), self.get_state()

    @property
    def distance(self) -> float:
        """Meters along +x from the start pose."""
        address = self.indices.base_qpos
        return float(self.data.qpos[address] - self.model.key_qpos[0, address])

    @property
    def weight(self) -> float:
        """The robot's weight in N."""
        mass = self.model.body_mass[self.model.body_rootid == self.indices.base].sum()
        return float(mass * np.linalg.norm(self._options.gravity))

    @property
    def touch_bits(self) -> np.ndarray:
        """The debounced contact state of each foot, shape (feet,)."""
        return self.buffers.feet["bit"].astype(bool)

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        """Start an episode at rest near the home pose, and return its first observation."""
        mujoco.mj_resetDataKeyframe(self.model, self.data, 0)
        self.task.reset(rng)
        self._finish_reset()
        observation = np.empty(self.observation_size)
        self._kernel(NO_ACTION, 0.0, self._options.timestep, 0, observation)
        self.task.write_python_observations(observation)
        return observation

    def step(self, action: ArrayLike | None) -> Transition:
        """Run one step.

        Args:
            action: Shape (joints,). By default a target in [0, 1] for each servo, clipped. None
                continues a step that an observer interrupted by raising an exception.
        """
        if action is not None:
            targets = np.ascontiguousarray(action, np.float64)
            if self._maps_action and targets.shape == self._action_shape:
                targets = np.ascontiguousarray(self.task.map_action(targets), np.float64)
            if targets.shape != self._action_shape:
                raise ValueError(
                    f"Expected an action of shape {self._action_shape} but got {targets.shape}."
                )
        elif self._is_step_open:
            targets = NO_ACTION
        else:
            raise ValueError(
                "`action` is None, but no step is in progress. "
                f"Pass an action of shape {self._action_shape}."
            )
        observation, timestep = np.empty(self.observation_size), self._options.timestep
        max_steps = 0 if self._observers else MAX_STEPS_PER_CALL
        while True:
            status, reward, duration, terminated, distance, work, squared_torque = self._kernel(
                targets, self.hold_seconds, timestep, max_steps, observation
            )
            if status != PAUSED:
                break
            self._is_step_open, targets = True, NO_ACTION
            max_steps = min([MAX_STEPS_PER_CALL, *[observe() for observe in self._observers]])
        self._is_step_open = False
        if status > PAUSED:
            self._raise_failure(status, action)
        truncated = self.data.time >= self._episode_seconds and not (
            terminated or self.is_evaluating
        )
        names = self._reward_names
        if len(names) == 1:  # the default, for which zip would cost 1% of a short step
            reward_terms = {names[0]: reward}
        else:
            reward_terms = dict(zip(names, self._reward_values.tolist()))  # noqa: B905
        # This skips the Python frame of the named tuple's constructor.
        transition = tuple.__new__(
            Transition,
            (
                observation,
                reward,
                duration,
                EVENT_NAMES[status],
                terminated,
                truncated,
                distance,
                work,
                squared_torque,
                reward_terms,
            ),
        )
        if self.task.has_python_terms:
            transition = self.task.apply_python_terms(transition)
        if self._reward is None:
            return transition
        reward = require_finite_reward(self._reward(self, transition), "the reward function")
        return transition._replace(reward=reward, reward_terms={"custom": reward})

    def count_steps_until(self, seconds: float) -> int:
        """Return the number of physics steps to the one nearest the episode time `seconds`."""
        return round((seconds - self.data.time) / self._options.timestep)

    @contextmanager
    def attach_observer(self, observer: Observer) -> Iterator[None]:
        """Call `observer` before the first physics step of each step, and then as it requests."""
        self._observers.append(observer)
        try:
            yield
        finally:
            self._observers.remove(observer)

    def get_state(self) -> dict[str, np.ndarray]:
        """Return all that the next step depends on: physics, contact filter and task state."""
        physics = np.empty(mujoco.mj_stateSize(self.model, PHYSICS_STATE))
        mujoco.mj_getState(self.model, self.data, physics, PHYSICS_STATE)
        task_state = {f"task.{name}": array.copy() for name, array in self.task.state.items()}
        return {"physics": physics, "feet": self.buffers.feet.copy(), **task_state}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Restore a state from `get_state`."""
        for name, expected in self.get_state().items():
            actual = state.get(name)
            if actual is None or (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
                raise ValueError(
                    f"The stored state belongs to another robot or task: expected {name!r} of "
                    f"shape {expected.shape} but got {getattr(actual, 'shape', None)}."
                )
        mujoco.mj_resetData(self.model, self.data)
        mujoco.mj_setState(self.model, self.data, state["physics"], PHYSICS_STATE)
        mujoco.mj_kinematics(self.model, self.data)
        self.buffers.feet[FILTER_STATE_FIELDS] = state["feet"][FILTER_STATE_FIELDS]
        for name, array in self.task.state.items():
            array[...] = state[f"task.{name}"]
        self.task.on_state_loaded()
        self._is_step_open = False

    __setstate__ = set_state

    def _finish_reset(self) -> None:
        model, data = self.model, self.data
        # A delayed servo would otherwise receive the control 0 until its history fills.
        for servo in self.indices.delayed_servos:
            history = np.full((model.actuator_history[servo, 0], 1), data.ctrl[servo])
            mujoco.mj_initCtrlHistory(model, data, servo, None, history)
        mujoco.mj_forward(model, data)
        self.buffers.feet[FILTER_STATE_FIELDS] = 0
        self._is_step_open = False

    def _raise_failure(self, status: int, action: ArrayLike | None) -> NoReturn:
        if status == INVALID_ACTION:
            raise ValueError(f"Expected an action of finite numbers but got {action!r}.")
        message = describe_failure(self.buffers, self.data, status)
        # A fatal error leaves MuJoCo's stack in use.
        self.data.pstack = self.data.pbase = 0
        raise UnstablePhysicsError(message)


def _validate_control_period(period: float, timestep: float) -> None:
    step_count = max(1, round(period / timestep))
    if not math.isclose(step_count * timestep, period, rel_tol=1e-6):
        raise ValueError(
            f"control_period ({period:g} s) is not a multiple of the physics timestep "
            f"({timestep:g} s). Use {step_count * timestep:g}, or set timestep."
        )


def _disable_log_file() -> None:
    """Keep MuJoCo from writing its default log file. Messages still reach the console."""
    log = mujoco.MjLogConfig.get()
    if log.logfile == "MUJOCO_LOG.TXT":
        log.logto_file = False
        log.set()
