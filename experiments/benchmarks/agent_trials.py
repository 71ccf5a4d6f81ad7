"""Trials of our own agents, timed and evaluated like the baselines."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium

from crawler import OpenLoopGait, get_world, measure_speed
from crawler.evaluation import evaluate_robot
from experiments.benchmarks.recording import CurveRecorder, TimingWrapper
from experiments.study.definition import FIRST_SEED, Dependencies, Result, Trial
from experiments.training.config import Config, make_config
from experiments.training.evaluation import compute_score
from experiments.training.trainer import Trainer

WARM_UP_DECISIONS = 1500
DEPENDENCIES = Dependencies((*Dependencies().sources, "experiments/benchmarks/recording.py"))


def create_agent_trial(
    evaluation_steps: Sequence[int], max_seeds: int | None = None, **arguments: Any
) -> Trial:
    """Return a trial of `run_agent`."""
    arguments = {"evaluation_steps": list(evaluation_steps), **arguments}
    return Trial(run_agent, arguments, max_seeds, DEPENDENCIES)


def run_agent(
    seed: int, evaluation_steps: Sequence[int], measures_gait: bool = False, **settings: Any
) -> Result:
    """Train with flat `settings`, and evaluate after each number of decisions.

    Args:
        measures_gait: On the first seed, add the result of `measure_gait`.
    """
    config = make_config(seed=seed, **settings)
    env, evaluation_env = config.make_env(), config.make_env()
    # Kernels are compiled or loaded before the clock starts.
    Trainer(config.make_agent(evaluation_env), evaluation_env).run(WARM_UP_DECISIONS)
    recorder = CurveRecorder()
    # Robots are compared by total CPU time, to which the wrapper would only add.
    env = env if config.is_robot else TimingWrapper(env, recorder)
    trainer = Trainer(config.make_agent(env), env)
    for decisions in evaluation_steps:
        trainer.run(decisions)
        recorder.decisions, recorder.sim_seconds = decisions, trainer.sim_seconds
        recorder.record_point(lambda: compute_score(trainer.agent, evaluation_env))
    result = recorder.get_result()
    if measures_gait and seed == FIRST_SEED:
        result["gait"] = measure_gait(config, trainer.agent.policy)
    return result


def run_open_loop_gait(seed: int, gait: Mapping[str, Any]) -> Result:
    """Evaluate an `OpenLoopGait` with the arguments `gait` on the crawler."""
    report = measure_gait(make_config(), lambda _: OpenLoopGait(**gait))
    return {"score": report["speed"], "gait": report}


def measure_gait(config: Config, create_policy: Callable[[int], Any]) -> dict[str, Any]:
    """Return the report of `crawler eval`, with the speed at a quarter of the timestep."""
    env: gymnasium.Env = config.make_env()
    report, world = evaluate_robot(env, create_policy), get_world(env)
    assert world is not None
    fine_config = make_config(**config.to_dict() | {"timestep": world.model.opt.timestep / 4})
    return report | {"fine_timestep_speed": measure_speed(fine_config.make_env(), create_policy)}
