"""Walk along +x with a free base and an observed heading."""

from typing import Annotated

import numpy as np
from pydantic import Field

from crawler.config import Positive, config_dataclass
from crawler.robot.geometry import rotate_yaw
from crawler.tasks.base import Task, TaskConfig, register_task


@config_dataclass
class FreeConfig(TaskConfig):
    """The settings of the task `free`."""

    observe: tuple[str, ...] = ("joint_position", "touch", "heading")
    """The observation terms, in order."""
    # In long episodes, a robot that cannot steer yet learns to move in any direction.
    episode_seconds: Positive = 5.0
    """Simulated seconds after which an episode is truncated."""
    start_heading_degrees: Annotated[float, Field(ge=0, le=180)] = 60.0
    """Training episodes start with a random heading up to this far from +x."""


class FreeTask(Task):
    """Training episodes start with a random heading, so that the policy learns to steer."""

    config_class = FreeConfig

    def reset(self, rng: np.random.Generator) -> None:
        super().reset(rng)
        world = self.world
        if not world.is_evaluating:
            degrees = self.config.start_heading_degrees * rng.uniform(-1, 1)
            rotate_yaw(world.data.qpos[world.indices.base_qpos :], degrees)


register_task("free", FreeTask)
