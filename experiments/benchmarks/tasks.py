"""The standard control tasks, with the mean returns that others published for 100,000 steps.

The returns come from the result files of nicklashansen/tdmpc2, dojeon-ai/SimbaV2,
facebookresearch/MRQ and Holiday-Robot/FlashSAC, which use Gymnasium's v4 tasks.
"""

from typing import Any, NamedTuple

ENV_STEPS, QUICK_ENV_STEPS, SEED_COUNT = 100_000, 400, 5


def space_evaluations(env_steps: int, action_repeat: int, count: int, quick: bool) -> range:
    """Return `count` evenly spaced numbers of decisions, or with `quick` a single small one."""
    decisions = (QUICK_ENV_STEPS if quick else env_steps) // action_repeat
    interval = decisions if quick else decisions // count
    return range(interval, decisions + 1, interval)


class Task(NamedTuple):
    """An environment and its published returns."""

    env_id: str
    action_repeat: int = 1
    published_sac: float | None = None
    best_published: tuple[float, str] | None = None

    def get_settings(self) -> dict[str, Any]:
        """Return the flat settings that select this task."""
        return {"env": self.env_id, "action_repeat": self.action_repeat}

    def get_evaluation_steps(self, env_steps: int, count: int, quick: bool) -> range:
        """Return the result of `space_evaluations` for this task."""
        return space_evaluations(env_steps, self.action_repeat, count, quick)


# The defaults of `replay` were tuned on these.
TASKS = {
    "cartpole-swingup": Task("dm_control/cartpole-swingup-v0", 2, 835, (880, "SimbaV2")),
    "cheetah-run": Task("dm_control/cheetah-run-v0", 2, 310, (722, "XQC")),
    "walker-walk": Task("dm_control/walker-walk-v0", 2, 708, (963, "BRO")),
    "quadruped-walk": Task("dm_control/quadruped-walk-v0", 2, 55, (906, "SimbaV2")),
    "Hopper-v5": Task("Hopper-v5", 1, 1103, (2927, "SimbaV2")),
    "HalfCheetah-v5": Task("HalfCheetah-v5", 1, 6156, (9815, "FlashSAC")),
    "Pendulum-v1": Task("Pendulum-v1"),
}
OTHER_TASKS = {
    "walker-run": Task("dm_control/walker-run-v0", 2, 340),
    "quadruped-run": Task("dm_control/quadruped-run-v0", 2, 51),
    "hopper-stand": Task("dm_control/hopper-stand-v0", 2, 2),
    "acrobot-swingup": Task("dm_control/acrobot-swingup-v0", 2, 8),
    "reacher-hard": Task("dm_control/reacher-hard-v0", 2, 161),
    "finger-spin": Task("dm_control/finger-spin-v0", 2, 762),
    "finger-turn_hard": Task("dm_control/finger-turn_hard-v0", 2, 62),
    "ball_in_cup-catch": Task("dm_control/ball_in_cup-catch-v0", 2, 958),
    "fish-swim": Task("dm_control/fish-swim-v0", 2, 97),
    "Walker2d-v5": Task("Walker2d-v5", 1, 690),
}
