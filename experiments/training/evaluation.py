"""Score an agent's policy: by the robot protocol on robots, and by its return elsewhere."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from crawler import get_world
from crawler.evaluation import FIRST_SEED, measure_outcome
from experiments.training.env_state import freeze_normalization
from experiments.training.environments import reset_env
from learning import Agent

type PolicyFactory = Callable[[int], Callable[[Any], Any]]

DEFAULT_EPISODES, MAX_EPISODES = 10, 100_000
MAX_EPISODE_STEPS = 100_000  # for environments that never end an episode

logger = logging.getLogger(__name__)


def evaluate_agent(agent: Agent, env: gymnasium.Env) -> dict[str, Any]:
    """Return the result of `measure_outcome` on a robot, and else that of `evaluate_return`.

    This resets `env`, so do not call it in the middle of a training episode.
    """
    if get_world(env) is None:
        return evaluate_return(env, agent.policy)
    with freeze_normalization(env):
        return measure_outcome(env, agent.policy)


def compute_score(agent: Agent, env: gymnasium.Env) -> float:
    """Evaluate an agent, and return `get_score` of the report."""
    return get_score(evaluate_agent(agent, env))


def get_score(report: Mapping[str, Any]) -> float:
    """Return minus the linear error on `velocity`, the speed on other tasks, or the mean return."""
    if "linear_error" in report:
        return -report["linear_error"]
    return report["speed" if "speed" in report else "mean_return"]


def measure_return(
    env: gymnasium.Env, create_policy: PolicyFactory, episodes: int = DEFAULT_EPISODES
) -> float:
    """Return the mean undiscounted return over seeded episodes."""
    return evaluate_return(env, create_policy, episodes)["mean_return"]


def evaluate_return(
    env: gymnasium.Env, create_policy: PolicyFactory, episodes: int = DEFAULT_EPISODES
) -> dict[str, Any]:
    """Run seeded episodes, the same for every method.

    Returns:
        `mean_return` and `episodes`; and `cut_episodes`, if any reached `MAX_EPISODE_STEPS`.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise ValueError(f"episodes must be 1 to {MAX_EPISODES:,}, but got {episodes}.")
    returns, cut_count = np.zeros(episodes), 0
    with freeze_normalization(env):
        for episode in range(episodes):
            policy = create_policy(FIRST_SEED + episode)
            observation = reset_env(env, FIRST_SEED + episode)
            for _ in range(MAX_EPISODE_STEPS):
                observation, reward, terminated, truncated, _ = env.step(policy(observation))
                returns[episode] += float(reward)
                if terminated or truncated:
                    break
            else:
                cut_count += 1
                logger.warning(
                    f"Evaluation episode {episode + 1} of {episodes} did not end, so it was cut "
                    f"at {MAX_EPISODE_STEPS:,} steps."
                )
    report = {"mean_return": float(returns.mean()), "episodes": episodes}
    return report | ({"cut_episodes": cut_count} if cut_count else {})
