"""The training loop, for every agent and environment."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import gymnasium
import numpy as np

from crawler import get_world
from experiments.training.callbacks import Callback
from experiments.training.env_state import get_env_state, set_env_state
from experiments.training.environments import (
    raise_if_old_step_api,
    reset_env,
    validate_reset_signature,
)
from experiments.training.metrics import ROW_DECISIONS, MetricLog
from learning import Agent
from learning.config import require_finite
from learning.state import add_prefix, strip_prefix

AGENT_METRICS_INTERVAL = 20  # decisions; entropy is too costly to compute at every step


class Trainer:
    """Run an agent in an environment, and log one row of metrics per 1,000 decisions.

    A step with no `info["duration"]` counts as one second.

    Attributes:
        stop_requested: Set it to make `run` return after the current decision.
    """

    def __init__(
        self, agent: Agent, env: gymnasium.Env, callbacks: Iterable[Callback] = ()
    ) -> None:
        validate_reset_signature(env)
        self.agent, self.env, self.callbacks = agent, env, list(callbacks)
        self.log = MetricLog()
        self.stop_requested = False
        self._is_robot = get_world(env) is not None
        self._first_decision = agent.decisions
        self._episode_count, self._episode_return, self._in_episode = 0, 0.0, False
        # The loop only appends here, since reducing each step would cost several microseconds.
        self._pending_steps: list[tuple[float, float, float, float, Any]] = []
        self._pending_agent_metrics: list[dict[str, float]] = []

    @property
    def metrics(self) -> dict[str, np.ndarray]:
        """The finished rows, by column name."""
        return self.log.to_arrays()

    @property
    def sim_seconds(self) -> float:
        """Simulated time so far."""
        self._record_pending_steps()
        return self.log.sim_seconds

    def run(self, total: int) -> None:
        """Train until the agent has made `total` decisions in all, or a stop is requested."""
        for callback in self.callbacks:
            callback.on_training_start(self)
        try:
            self._run_steps(total)
        except ValueError as error:
            raise_if_old_step_api(error)
            raise
        for callback in self.callbacks:
            callback.on_training_end(self)

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the state of the loop and of the environment, but not of the agent."""
        self._record_pending_steps()
        state = {
            "first_decision": np.array(self._first_decision),
            "episode_count": np.array(self._episode_count),
            "episode_return": np.array(self._episode_return),
            "in_episode": np.array(self._in_episode),
        }
        state |= add_prefix("metrics", self.log.get_state())
        # An environment need not have a state before its first reset.
        return state | (get_env_state(self.env) if self._episode_count else {})

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from `get_state`: exactly if the environment allows, else in a new episode."""
        self._first_decision = int(state["first_decision"])
        self._episode_count = int(state["episode_count"])
        self._episode_return = float(state["episode_return"])
        self._in_episode = set_env_state(self.env, state) and bool(state["in_episode"])
        self._record_pending_steps()
        self.log.set_state(strip_prefix("metrics", state))

    def _run_steps(self, total: int) -> None:
        agent, step_env, add_step = self.agent, self.env.step, self._pending_steps.append
        step_callbacks = [c for c in self.callbacks if type(c).on_step is not Callback.on_step]
        action = agent.get_pending_action() if self._in_episode else None
        while agent.decisions < total and not self.stop_requested:
            if action is None:
                action = agent.begin(self._start_episode())
            temperature = agent.temperature
            observation, reward, terminated, truncated, info = step_env(action)
            reward, duration = require_finite("reward", reward), info.get("duration", 1.0)
            if not (type(duration) is float and 0 < duration < math.inf):
                duration = _validate_duration(duration)
            action = agent.step(reward, observation, terminated, truncated, duration)
            self._in_episode = action is not None
            self._episode_return += reward
            add_step((reward, duration, temperature, agent.td_error, info.get("reward_terms")))
            if agent.decisions % AGENT_METRICS_INTERVAL == 0:
                self._pending_agent_metrics.append(agent.get_metrics())
            if action is None:
                self._finish_episode(bool(terminated))
            for callback in step_callbacks:
                callback.on_step(self, reward, info)
            if agent.decisions % ROW_DECISIONS == 0:
                self._finish_row()

    def _start_episode(self) -> Any:
        # With the first decision in it, a second trainer of one agent gets new episode seeds.
        entropy = [self.agent.settings.seed, self._first_decision, self._episode_count]
        self._episode_count += 1
        self._episode_return = 0.0
        return reset_env(self.env, int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    def _finish_episode(self, terminated: bool) -> None:
        self.log.record("mean_return", [self._episode_return])
        if self._is_robot:
            self.log.record("falls", [terminated])
        for callback in self.callbacks:
            callback.on_episode_end(self, self._episode_return)

    def _finish_row(self) -> None:
        self._record_pending_steps()
        if self._is_robot:
            self.log.record("falls", [])
        row = self.log.finish_row(self.agent.decisions)
        for callback in self.callbacks:
            callback.on_row(self, row)

    def _record_pending_steps(self) -> None:
        if not self._pending_steps:
            return
        rewards, durations, temperatures, td_errors, terms = zip(*self._pending_steps, strict=True)
        self._pending_steps.clear()
        self.log.record("mean_reward", rewards)
        self.log.record("duration", durations)
        self.log.record("temperature", [value for value in temperatures if value < math.inf])
        self.log.record("td_error", list(map(abs, td_errors)))
        self.log.record_mappings([step for step in terms if isinstance(step, dict)], "reward.")
        self.log.record_mappings(self._pending_agent_metrics)
        self._pending_agent_metrics.clear()


def _validate_duration(duration: Any) -> float:
    if not (isinstance(duration, Real) and 0 < float(duration) < math.inf):
        raise ValueError(
            f'info["duration"] is read as the length of the step in seconds, so it must be a '
            f"positive number, but got {duration!r}. If it means something else, rename the key."
        )
    return float(duration)


def train(
    agent: Agent, env: gymnasium.Env, decisions: int, callbacks: Iterable[Callback] = ()
) -> dict[str, np.ndarray]:
    """Train an agent for `decisions` more decisions, and return the metrics by column name."""
    if not (decisions >= 0 and float(decisions).is_integer()):
        raise ValueError(f"decisions must be a whole number, 0 or more, but got {decisions}.")
    trainer = Trainer(agent, env, callbacks)
    trainer.run(agent.decisions + int(decisions))
    return trainer.metrics
