"""Train in the maze, and measure each phase of the recovery from its goal's move."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from crawler.envs.maze import MOVE_AT, MovingGoalMaze
from experiments.study.definition import Result
from experiments.study.trials import create_trainer, get_metric_lists
from experiments.training.callbacks import Callback
from experiments.training.trainer import Trainer
from learning.agents.td import TDAgent

MAX_GOAL_RATE = 100 / 9  # per 100 steps: the shortest path has 9 steps
RECOVERY_WINDOW, RISE_WINDOW, SETTLED_WINDOW = 500, 1000, 5000  # steps


class StepRecorder(Callback):
    """Record each step's reward and cell, and the temperature and range of Q in that cell."""

    def __init__(self) -> None:
        self.steps: list[tuple[float, int, float, float]] = []

    def on_step(self, trainer: Trainer, reward: float, info: Mapping[str, Any]) -> None:
        agent, maze = trainer.agent, trainer.env.unwrapped
        assert isinstance(agent, TDAgent) and isinstance(maze, MovingGoalMaze)
        q_values = agent.tile_weights.tolist()
        self.steps.append((reward, maze.state[0], agent.temperature, max(q_values) - min(q_values)))


def run_maze(seed: int, decisions: int, **settings: Any) -> Result:
    """Train with flat `settings`, and return the metrics and `measure_phases`."""
    trainer, recorder = create_trainer(seed, settings), StepRecorder()
    trainer.callbacks.append(recorder)
    trainer.run(decisions)
    # A quick run ends before the move.
    move_step = min(MOVE_AT, decisions // 2)
    return get_metric_lists(trainer) | measure_phases(np.array(recorder.steps), move_step)


def measure_phases(steps: np.ndarray, move_step: int) -> Result:
    """Measure the time before the move, the search for the new goal, and the time after that.

    Args:
        steps: The rows of `StepRecorder`.
        move_step: The index of the first step with the new goal.

    Returns:
        Among others, `score`: goals per 100 steps after the move. A phase that never ends lasts
        until the end of the run.
    """
    rewards, cells, temperatures, q_ranges = steps.T
    before = slice(max(move_step - SETTLED_WINDOW, 0), move_step)
    later_rewards = rewards[move_step:]
    search_steps = _find_first(later_rewards > 0)
    rates = 100 * np.convolve(later_rewards, np.ones(RECOVERY_WINDOW)) / RECOVERY_WINDOW
    recovery_steps = _find_first(rates[: len(later_rewards)] > MAX_GOAL_RATE / 2)
    late_search = slice(move_step + search_steps // 2, move_step + search_steps + 1)
    temperature_after, temperature_before = [
        np.median(temperatures[max(start, 0) :][:RISE_WINDOW])
        for start in (move_step, move_step - RISE_WINDOW)
    ]
    return {
        "score": 100 * later_rewards.mean(),
        "goals_before": 100 * rewards[before].mean(),
        "search_steps": search_steps,
        "relearning_steps": recovery_steps - search_steps,
        "recovery_steps": recovery_steps,
        "search_temperature": np.median(temperatures[late_search]),
        "temperature_rise": temperature_after / temperature_before
        if temperature_before
        else math.inf,
        "wall_share": np.mean(np.diff(cells[before]) == 0),
        "settled_temperature": np.median(temperatures[before]),
        "settled_q_range": np.median(q_ranges[before]),
    }


def _find_first(flags: np.ndarray) -> int:
    return int(np.append(flags, True).argmax())
