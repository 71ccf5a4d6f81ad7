"""Tasks, and the observation, reward and termination terms that they are built from."""

from crawler.tasks.base import TASKS, Task, TaskConfig, register_task
from crawler.tasks.free import FreeConfig, FreeTask
from crawler.tasks.guided import GuidedTask
from crawler.tasks.observations import OBSERVATIONS, register_observation
from crawler.tasks.rewards import REWARDS, register_reward
from crawler.tasks.terminations import TERMINATIONS, register_termination
from crawler.tasks.velocity import VelocityConfig, VelocityTask

__all__ = [
    "OBSERVATIONS",
    "REWARDS",
    "TASKS",
    "TERMINATIONS",
    "FreeConfig",
    "FreeTask",
    "GuidedTask",
    "Task",
    "TaskConfig",
    "VelocityConfig",
    "VelocityTask",
    "register_observation",
    "register_reward",
    "register_task",
    "register_termination",
]
