"""Legged robots in MuJoCo: the world, its tasks, and Gymnasium and dm_control adapters."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from crawler.config import config_dataclass
from crawler.envs.gymnasium_env import CrawlerEnv, get_world
from crawler.errors import CrawlerError, ModelError, NoGraphicsError, UnstablePhysicsError
from crawler.evaluation import measure_speed
from crawler.robot.loading import model_path
from crawler.rollout import Hold, OpenLoopGait, Policy, Rollout
from crawler.settings import WorldSettings, get_config_classes
from crawler.tasks import (
    Task,
    TaskConfig,
    register_observation,
    register_reward,
    register_task,
    register_termination,
)
from crawler.transition import RewardFunction, Transition
from crawler.world import World

if TYPE_CHECKING:
    from crawler.envs.dm_control_env import Environment

__all__ = [
    "CrawlerEnv",
    "CrawlerError",
    "Hold",
    "ModelError",
    "NoGraphicsError",
    "OpenLoopGait",
    "Policy",
    "RewardFunction",
    "Rollout",
    "Task",
    "TaskConfig",
    "Transition",
    "UnstablePhysicsError",
    "World",
    "WorldSettings",
    "config_dataclass",
    "get_config_classes",
    "get_world",
    "load",
    "measure_speed",
    "model_path",
    "register_observation",
    "register_reward",
    "register_task",
    "register_termination",
]

_ENTRY_POINT = "crawler.envs.gymnasium_env:CrawlerEnv"
gymnasium.register("Crawler-v0", _ENTRY_POINT, kwargs={"task": "guided"})
gymnasium.register("CrawlerFree-v0", _ENTRY_POINT, kwargs={"task": "free"})
gymnasium.register("CrawlerVelocity-v0", _ENTRY_POINT, kwargs={"task": "velocity"})
gymnasium.register("MovingGoalMaze-v0", "crawler.envs.maze:MovingGoalMaze")
gymnasium.register("HiddenCatch-v0", "crawler.envs.catch:HiddenCatch")


# The return type is quoted so that inspect.signature works without dm_control.
def load(task: str = "guided", seed: int | None = None, **options: Any) -> "Environment":  # noqa: UP037
    """Return a world as a dm_control environment. `options` are `reward` and the settings."""
    from crawler.envs.dm_control_support import require_dm_control

    require_dm_control(for_rendering=True)
    from crawler.envs.dm_control_env import Environment

    return Environment(CrawlerEnv(task=task, **options).world, seed)


def __getattr__(name: str) -> Any:
    # These two import ffmpeg and the window system, which training does not need.
    if name in ("video", "viewer"):
        return importlib.import_module(f"crawler.{name}")
    raise AttributeError(f"module 'crawler' has no attribute {name!r}")
