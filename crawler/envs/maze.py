"""A maze whose goal moves: it tests whether exploration increases again after a change."""

from typing import Any

import gymnasium
import numpy as np

from crawler.envs.toy_task import ToyTask

LAYOUT = (
    "A..#..B",
    ".#.#.#.",
    ".#...#.",
    ".##.##.",
    ".......",
    ".#.#.#.",
    "...S...",
)
CELLS = "".join(LAYOUT)
WIDTH = len(LAYOUT[0])
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
MOVE_AT = 20_000
MAX_EPISODE_STEPS = 200


class MovingGoalMaze(ToyTask):
    """Walk from S to the goal for a reward of 1. After `move_at` total steps, B replaces A.

    The observation is the cell index; the actions are up, right, down and left.
    """

    def __init__(self, move_at: int = MOVE_AT) -> None:
        self.move_at = move_at
        self.observation_space = gymnasium.spaces.Discrete(len(CELLS))
        self.action_space = gymnasium.spaces.Discrete(len(MOVES))
        self.state = np.zeros(3, np.int64)  # cell, episode step count, total step count

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state[:2] = CELLS.index("S"), 0
        return CELLS.index("S"), {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        cell, episode_steps, total_steps = self.state.tolist()
        row_change, column_change = MOVES[self.validate_action(action)]
        row, column = cell // WIDTH + row_change, cell % WIDTH + column_change
        if 0 <= row < len(LAYOUT) and 0 <= column < WIDTH and LAYOUT[row][column] != "#":
            cell = row * WIDTH + column
        self.state[:] = cell, episode_steps + 1, total_steps + 1
        is_at_goal = CELLS[cell] == ("A" if total_steps < self.move_at else "B")
        truncated = not is_at_goal and episode_steps + 1 >= MAX_EPISODE_STEPS
        return cell, float(is_at_goal), is_at_goal, truncated, {}
