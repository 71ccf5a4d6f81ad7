"""The task `velocity`: follow commanded forward, sideways and turning speeds."""

from crawler.tasks.velocity.config import VelocityConfig
from crawler.tasks.velocity.gait import Gait, derive_gait
from crawler.tasks.velocity.task import VelocityTask

__all__ = ["Gait", "VelocityConfig", "VelocityTask", "derive_gait"]
