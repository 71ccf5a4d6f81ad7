"""The usual trial: train one agent, and score it."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

from experiments.analysis.gaits import record_actions
from experiments.study.definition import Result, Trial, Tuned
from experiments.training.config import make_config
from experiments.training.evaluation import evaluate_agent
from experiments.training.trainer import Trainer

QUICK_DECISIONS = 2000
REFERENCE_DECISIONS, REFERENCE_SEED_COUNT = 50_000, 30
TEMPERATURE_FACTORS = (1, 0.6, 1.6)  # closer candidates differ by less than the noise of tuning
TEMPERATURE_EXPONENTS = {"start_temperature": 1, "final_temperature": 1, "eta": -1}

type Probe = Callable[[Trainer], Result]


def create_training_trial(
    decisions: int, quick: bool = False, probe: Probe | None = None, **settings: Any
) -> Trial:
    """Return a trial that trains with the flat settings of `crawler train`.

    Args:
        decisions: The budget. `quick` cuts it to 2,000.
        probe: Takes the trainer after training, and returns more measurements. If they include
            `score`, it replaces the evaluation.
    """
    if "seed" in settings:
        raise ValueError("A study chooses its own seeds: set their number with --seeds.")
    decisions = min(decisions, QUICK_DECISIONS) if quick else decisions
    return Trial(run_training, {"decisions": decisions, "probe": probe, **settings})


def create_crawler_trial(quick: bool, agent: str = "sarsa", **settings: Any) -> Trial:
    """Return a trial on the crawler, with the budget and the measurements that studies share."""
    return create_training_trial(REFERENCE_DECISIONS, quick, record_gait, agent=agent, **settings)


def create_reference_trial(quick: bool) -> Trial:
    """Return the tiling paper's Sarsa. Studies in one directory share its runs."""
    search = create_temperature_search(create_crawler_trial(quick), "fixed")
    return search.trial.with_arguments(**search.candidates[0]).with_seeds(REFERENCE_SEED_COUNT)


def create_temperature_search(
    trial: Trial, rule: str, factors: tuple[float, ...] = TEMPERATURE_FACTORS
) -> Tuned:
    """Tune a training trial over multiples of the default temperature of `rule`."""
    trial = trial.with_arguments(temperature=rule)
    settings = {name: value for name, value in trial.arguments.items() if name != "probe"}
    defaults = make_config(**settings).to_dict()
    candidates = [
        {
            name: float(f"{defaults[name] * factor**exponent:.3g}")
            for name, exponent in TEMPERATURE_EXPONENTS.items()
            if name in defaults
        }
        for factor in factors
    ]
    return Tuned(trial, candidates)


def run_training(seed: int, decisions: int, probe: Probe | None = None, **settings: Any) -> Result:
    """Train an agent, and return its metrics, its CPU time and its evaluation."""
    config = make_config(seed=seed, decisions=decisions, **settings)
    with closing(config.make_env()) as env:
        trainer, start_time = Trainer(config.make_agent(env), env), time.process_time()
        trainer.run(config.decisions)
        result: Result = {"timings": {"cpu_seconds": time.process_time() - start_time}}
        result |= get_metric_lists(trainer) | {"is_robot": config.is_robot}
        result |= probe(trainer) if probe else {}
        return result if "score" in result else result | evaluate_trainer(trainer)


def record_gait(trainer: Trainer) -> Result:
    """Return the trained policy's actions, from which a report draws its gait."""
    return {"actions": record_actions(trainer.env, trainer.agent.policy())}


def evaluate_trainer(trainer: Trainer) -> Result:
    """Return the `score` of the agent, and on a robot the number of starts that fell."""
    report = evaluate_agent(trainer.agent, trainer.env)
    if "speed" in report:
        return {"score": report["speed"], "evaluation_falls": report["falls"]}
    return {"score": report["mean_return"]}


def create_trainer(seed: int, settings: Mapping[str, Any]) -> Trainer:
    """Return a trainer with an untrained agent in a new environment."""
    config = make_config(seed=seed, **settings)
    env = config.make_env()
    return Trainer(config.make_agent(env), env)


def get_metric_lists(trainer: Trainer) -> Result:
    """Return the training metrics so far, as lists."""
    return {name: column.tolist() for name, column in trainer.metrics.items()}
