"""A temperature that is controlled to keep the diversity of actions on a schedule."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from learning.config import HalfLife, config_dataclass
from learning.context import Context
from learning.registry import register_temperature
from learning.schedule import Schedule
from learning.spaces import Observation
from learning.temperature.base import Temperature
from learning.values.base import ValueFunction

CONTROLLER_GAIN = 0.5
MIN_RATIO, MAX_RATIO = 1e-3, 1e2


@config_dataclass
class DiversityConfig:
    """Settings of the diversity controller."""

    start_diversity: Annotated[float, Field(gt=0, lt=1)] = 0.45
    """The initial target diversity of actions: 0 is greedy, and 1 is uniform."""
    final_diversity: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The limit of the target diversity."""
    half_life: HalfLife = 45_000
    """Decisions after which each schedule is halfway to its final value."""


class DiversityTemperature(Temperature):
    """An integral controller on log(T / the scale of the action-tile weights).

    Diversity is dimensionless, so the controller works at any reward scale. Actions are uniform
    until the first batch with nonzero weights.
    """

    STATE = {"ratio": "ratio", "level": "temperature"}

    def __init__(self, target_diversity: Schedule) -> None:
        self.target_diversity = target_diversity
        self.ratio = 1.0  # of the temperature to the scale of the weights
        self.temperature = math.inf

    def at(self, observation: Observation, state: np.ndarray, first: bool) -> float:
        return self.temperature

    def learn_batch(self, diversity: float, weight_scale: float, decisions: int) -> None:
        if weight_scale > 0:
            self.ratio *= math.exp(CONTROLLER_GAIN * (self.target_diversity(decisions) - diversity))
            self.ratio = min(max(self.ratio, MIN_RATIO), MAX_RATIO)
            self.temperature = self.ratio * weight_scale


def _build_temperature(context: Context, value: ValueFunction) -> Temperature:
    config = context.settings.get_config(DiversityConfig)
    schedule = Schedule(config.start_diversity, config.final_diversity, config.half_life)
    return DiversityTemperature(schedule)


register_temperature("diversity", _build_temperature, DiversityConfig, update_mode="batch")
