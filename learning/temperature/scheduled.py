"""Temperatures that depend only on the number of decisions: fixed, and annealed."""

import numpy as np

from learning.config import HalfLife, Positive, config_dataclass
from learning.context import Context
from learning.registry import register_temperature
from learning.schedule import Schedule
from learning.spaces import Observation
from learning.temperature.base import Temperature
from learning.values.base import ValueFunction


@config_dataclass
class FixedConfig:
    """Settings of a constant temperature."""

    start_temperature: Positive = 0.02
    """The fixed temperature, or the initial value of the annealed one."""


@config_dataclass
class AnnealedConfig:
    """Settings of an annealed temperature."""

    start_temperature: Positive = 0.028
    """The fixed temperature, or the initial value of the annealed one."""
    final_temperature: Positive = 0.012
    """The limit of the annealed temperature."""
    half_life: HalfLife = 30_000
    """Decisions after which each schedule is halfway to its final value."""


class ScheduledTemperature(Temperature):
    """T = schedule(decisions)."""

    STATE = {"decisions": "decisions"}
    RUN_STATE = ("decisions",)

    reads_state = False

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.decisions = 0

    def at(self, observation: Observation, state: np.ndarray, first: bool) -> float:
        return self.schedule(self.decisions)

    def learn(self, error: float, terminated: bool) -> None:
        self.decisions += 1


def _build_fixed(context: Context, value: ValueFunction) -> Temperature:
    temperature = context.settings.get_config(FixedConfig).start_temperature
    return ScheduledTemperature(Schedule(temperature, temperature))


def _build_annealed(context: Context, value: ValueFunction) -> Temperature:
    config = context.settings.get_config(AnnealedConfig)
    schedule = Schedule(config.start_temperature, config.final_temperature, config.half_life)
    return ScheduledTemperature(schedule)


register_temperature("fixed", _build_fixed, FixedConfig)
register_temperature("annealed", _build_annealed, AnnealedConfig)
