"""Run a policy by simulated time, through the outermost wrapper of an environment."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from crawler.envs.gymnasium_env import get_world
from crawler.world import World


class Hold(NamedTuple):
    """An action that is held for a fixed time, whatever events occur."""

    action: np.ndarray
    seconds: float


Policy = Callable[[Any], ArrayLike | Hold]
type RobotEnv = World | gymnasium.Env
"""A `World`, or a `CrawlerEnv` inside any wrappers."""


class OpenLoopGait:
    """A policy that ignores observations and cycles through `poses` once per `period` seconds.

    Args:
        poses: Actions of shape (count, joints).
    """

    def __init__(self, poses: ArrayLike, period: float) -> None:
        self.poses = np.asarray(poses, dtype=float)
        self.period = period
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """Restart at the first pose."""
        self._index = 0

    def __call__(self, observation: np.ndarray) -> Hold:
        pose = self.poses[self._index]
        self._index = (self._index + 1) % len(self.poses)
        return Hold(pose, self.period / len(self.poses))


def require_world(env: RobotEnv) -> World:
    """Return the world of `env`, or raise ValueError if it has none."""
    world = get_world(env)
    if world is None:
        raise ValueError(f"Expected a World or a wrapped CrawlerEnv but got {env}.")
    return world


class _ScheduleEnded(BaseException):
    """Unwinds `env.step` when the schedule ends in the middle of a step."""


class Rollout:
    """One evaluation episode, which starts facing +x and ignores truncation.

    After a termination the robot stays as it is, and the clock continues.

    Attributes:
        event: What ended the latest finished step, or None before the first.
    """

    def __init__(self, env: RobotEnv, policy: Policy, seed: int = 0) -> None:
        self.env, self.world, self.policy = env, require_world(env), policy
        self.fallen = False
        self.decisions = 0
        self.event: str | None = None
        self._is_interrupted = False
        with self._enter_evaluation():
            if isinstance(env, World):
                self._observation = env.reset(np.random.default_rng(seed))
            else:
                self._observation = env.reset(seed=seed)[0]

    def run_until(self, seconds: float) -> None:
        """Run to the physics step nearest the episode time `seconds`."""
        self.run([seconds])

    def run(self, schedule: Iterable[float]) -> None:
        """Run `iterate_steps` to its end."""
        for _ in self.iterate_steps(schedule):
            pass

    def iterate_steps(self, schedule: Iterable[float]) -> Iterator[None]:
        """Run until `schedule` ends, and yield after each step.

        Args:
            schedule: Episode times in seconds. The next one is requested when the physics reaches
                the previous one, even inside `env.step`, so a generator can sample the world
                there. If it ends inside a step, only the rollout of a plain `World` can continue.
        """
        times, world = iter(schedule), self.world
        due_time = next(times, None)

        def advance_schedule() -> int:
            nonlocal due_time
            while due_time is not None:
                if not self.fallen and (step_count := world.count_steps_until(due_time)) > 0:
                    return step_count
                due_time = next(times, None)
            raise _ScheduleEnded

        try:
            while True:
                advance_schedule()
                with self._enter_evaluation(), world.attach_observer(advance_schedule):
                    self._step()
                yield
        except _ScheduleEnded:
            return

    def format_status(self, seconds: float) -> str:
        """Return the time, the distance and the mean speed as one line."""
        distance = self.world.distance
        speed = distance / seconds if seconds else 0.0
        return f"{seconds:.1f} s   {distance:.2f} m   {speed:.2f} m/s" + "   fallen" * self.fallen

    def _step(self) -> None:
        env = self.env
        action: Any = None
        if not self._is_interrupted:
            action = self.policy(self._observation)
            self.decisions += 1
            if isinstance(action, Hold):
                action, seconds = action
                if not 0 <= seconds < math.inf:
                    raise ValueError(f"Expected finite Hold.seconds >= 0 but got {seconds}.")
                self.world.hold_seconds = float(seconds)
        elif not isinstance(env, World):
            raise RuntimeError("The rollout stopped inside env.step, which cannot be resumed.")
        self._is_interrupted = True
        if isinstance(env, World):
            transition = env.step(action)
            self._observation, self.fallen = transition.observation, transition.terminated
            self.event = transition.event
        else:
            self._observation, _, terminated, _, info = env.step(action)
            self.fallen, self.event = bool(terminated), info.get("event")
        self._is_interrupted = False

    @contextmanager
    def _enter_evaluation(self) -> Iterator[None]:
        self.world.is_evaluating = True
        try:
            yield
        finally:
            self.world.is_evaluating, self.world.hold_seconds = False, 0.0
