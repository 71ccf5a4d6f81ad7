"""Trials on the task `velocity`: the default agent and PPO, timed to the same linear error."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from crawler.evaluation import PolicyFactory, evaluate_robot, measure_outcome
from crawler.velocity_evaluation import require_velocity_task
from experiments.benchmarks.baselines.batch_env import BatchEnv
from experiments.benchmarks.baselines.batch_ppo import BatchPPO, PPOConfig
from experiments.benchmarks.recording import CurveRecorder, get_evaluation_steps
from experiments.study.definition import Result
from experiments.training.callbacks import Callback
from experiments.training.config import make_config
from experiments.training.run import Run
from experiments.training.run_directory import create_run_directory
from experiments.training.trainer import Trainer

TARGET_ERROR = 0.12  # m/s, scaled like the commands on a small robot
FIRST_REPLAY_EVALUATION, FIRST_PPO_EVALUATION = 2000, 24_000  # steps
WARM_UP_DECISIONS = 200  # after the first update


class TargetRecorder(CurveRecorder):
    """Evaluates at geometric intervals until the linear error is at most the target."""

    def __init__(self, env: gymnasium.Env, first_step: int, last_step: int) -> None:
        super().__init__()
        task = require_velocity_task(env)
        self._env, self._period = env, task.gait.control_period
        self._pending_steps = get_evaluation_steps(first_step, last_step)
        self.target_error = TARGET_ERROR * min(1.0, float(task.command_scale[0]))
        self.has_reached_target = False

    def update(self, decisions: int, create_policy: PolicyFactory) -> None:
        """Set the step count, and record a point if one is due."""
        self.decisions, self.sim_seconds = decisions, decisions * self._period
        if self._pending_steps and decisions >= self._pending_steps[0]:
            self._pending_steps = [step for step in self._pending_steps if step > decisions]
            self.record_point(lambda: -measure_outcome(self._env, create_policy)["linear_error"])
            self.has_reached_target = -self.get_result()["score"] <= self.target_error
            if self.has_reached_target:
                self._pending_steps = []

    def finish(self, create_policy: PolicyFactory) -> Result:
        """Record the last point, and return the curves with the whole evaluation `report`."""
        report: dict[str, Any] = {}

        def evaluate() -> float:
            report.update(evaluate_robot(self._env, create_policy))
            return -report["linear_error"]

        self.record_point(evaluate)
        return self.get_result() | {"report": report, "target_error": self.target_error}


class _StepCallback(Callback):
    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function

    def on_step(self, trainer: Trainer, reward: float, info: Mapping[str, Any]) -> None:
        self._function()


def run_replay(seed: int, run_root: str, budget_factor: float = 1, **settings: Any) -> Result:
    """Train as `crawler train` does, and evaluate with the randomization of training.

    Args:
        run_root: The run is kept in a new directory ROBOT-SEED under this one.
        budget_factor: A factor on the default number of decisions.
    """
    config = make_config(seed=seed, task="velocity", **settings)
    config = config.replace_run_settings(decisions=round(budget_factor * config.decisions))
    env = config.make_env()
    # Kernels are compiled or loaded before the clock starts.
    Trainer(config.make_agent(env), env).run(config.learning_starts + WARM_UP_DECISIONS)
    require_velocity_task(env).randomizes_evaluation = bool(config.randomize)
    name = f"{config.robot}{'-randomized' * bool(config.randomize)}-{seed}"
    with Run.create(config, create_run_directory(name, Path(run_root))) as run:
        agent, recorder = run.agent, TargetRecorder(env, FIRST_REPLAY_EVALUATION, config.decisions)
        run.train([_StepCallback(lambda: recorder.update(agent.decisions, agent.policy))])
        return recorder.finish(agent.policy) | {"run_directory": str(run.directory)}


def run_ppo(seed: int, steps: int, hyperparameters: Mapping[str, Any], **settings: Any) -> Result:
    """Train PPO until it reaches the target error, or has taken `steps` steps in all."""
    config, rng = PPOConfig(**hyperparameters), np.random.default_rng(seed)
    settings = {"task": "velocity", **settings}
    # Kernels are compiled or loaded before the clock starts.
    BatchPPO(BatchEnv(settings, config.minibatches, rng), config, rng).run_iteration()
    env = BatchEnv(settings, config.env_count, rng)
    env.stagger_episodes()
    learner, reward_rates = BatchPPO(env, config, rng), []
    recorder = TargetRecorder(make_config(**settings).make_env(), FIRST_PPO_EVALUATION, steps)
    while env.step_count < steps and not recorder.has_reached_target:
        reward_rates.append(learner.run_iteration())
        recorder.update(env.step_count, learner.create_policy)
    return recorder.finish(learner.create_policy) | {"reward_rates": reward_rates}
