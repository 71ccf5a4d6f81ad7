"""The settings that the agents without a replay buffer share."""

from collections.abc import Mapping
from typing import Any

from learning.config import Discount, HalfLife, LearningRate, Positive, config_dataclass
from learning.registry import ROBOT_PROFILES

# The tiling paper gives T = 0.02 but no unit of reward. This is 30 per meter.
ROBOT_DEFAULTS = {profile: {"reward_scale": 30.0, "per_second": True} for profile in ROBOT_PROFILES}
POLICY_TEMPERATURE_SCALE = 0.25  # of a deployed policy, relative to training


@config_dataclass
class OnlineConfig:
    """Settings of every agent that learns from one step at a time."""

    reward_scale: Positive = 1.0
    """A factor on every reward."""
    discount: Discount = 0.9
    """γ, the discount factor per decision."""
    per_second: bool = False
    """Maximize reward per second, and not reward per decision."""
    learning_rate: LearningRate = 0.4
    """α, the initial learning rate."""
    final_learning_rate: LearningRate | None = None
    """The limit of the learning rate's schedule. Without one, the learning rate is constant."""
    half_life: HalfLife = 30_000
    """Decisions after which each schedule is halfway to its final value."""

    @staticmethod
    def find_unused(values: Mapping[str, Any]) -> dict[str, str]:
        if values["final_learning_rate"] is None:
            return {"half_life": "without a schedule: set final_learning_rate"}
        return {}
