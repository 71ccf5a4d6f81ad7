"""The temperature of the reliability paper, T = R(s)/η."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from learning.config import Discount, Fraction, HalfLife, Positive, config_dataclass
from learning.context import Context
from learning.elman import BpttSteps, ElmanNetwork, HiddenUnits
from learning.registry import register_temperature
from learning.schedule import Schedule
from learning.spaces import Observation
from learning.temperature.base import Temperature
from learning.temperature.estimators import NetworkEstimator, ReliabilityEstimator, RunningEstimator
from learning.values.base import ValueFunction

WARMUP_STEPS = 200  # uniform decisions, which provide the first TD errors
MEAN_HORIZON, PEAK_HORIZON = 500, 100_000  # decisions
MIN_RELATIVE_SQUARE = 2.0**-10  # of the squared floor


@config_dataclass
class ReliabilityConfig:
    """Settings of every reliability temperature."""

    eta: Positive = 28.0
    """η in T = R/η."""
    reliability_discount: Discount = 0.5
    """γ_R, the discount factor of future squared TD errors."""
    reliability_floor: Fraction = 0.7
    """The lower bound on the mean R, as a fraction of its recent peak."""
    floor_rule: Literal["scale", "clip"] = "scale"
    """Reach that bound by scaling R(s) in all states alike, or by clipping each R(s) to it."""
    floor_boost: Annotated[float, Field(ge=1, le=100)] = 2.5
    """The initial value of that bound, as a multiple of reliability_floor."""
    reliability_sets_rate: bool = False
    """Also scale the learning rate by R over its recent peak."""
    half_life: HalfLife = 30_000
    """Decisions after which each schedule is halfway to its final value."""

    @staticmethod
    def find_unused(values: Mapping[str, Any]) -> dict[str, str]:
        unused = {}
        if values["reliability_floor"] == 0:
            unused["floor_boost"] = unused["floor_rule"] = "with reliability_floor = 0"
        if values["reliability_floor"] == 0 or values["floor_boost"] == 1:
            unused["half_life"] = "without a schedule: set final_learning_rate or floor_boost"
        return unused


@config_dataclass
class LinearReliabilityConfig(ReliabilityConfig):
    """Settings of R² in a table or over state tiles."""

    reliability_rate: Annotated[float, Field(gt=0, le=1)] = 0.05
    """α_R, the learning rate of R²."""


@config_dataclass
class NetworkReliabilityConfig(ReliabilityConfig):
    """Settings of R² from an Elman network."""

    reliability_rate: Annotated[float, Field(gt=0, le=1)] = 0.0005
    """α_R, the learning rate of R². For the network, its Adam step size."""
    hidden_units: HiddenUnits = 12
    """Hidden units of an Elman network."""
    bptt_steps: BpttSteps = 4
    """Steps through which an Elman network's gradient is backpropagated."""
    reliability_recurrent: bool = True
    """Whether the R² network has recurrent connections."""

    @staticmethod
    def find_unused(values: Mapping[str, Any]) -> dict[str, str]:
        unused = ReliabilityConfig.find_unused(values)
        if not values["reliability_recurrent"]:
            unused["bptt_steps"] = "without a recurrent network"
        return unused


class ReliabilityTemperature(Temperature):
    """Eq. 4 with a lower bound on the mean temperature: T = R(s) × max(1, floor / mean R) / η.

    A robot that stands still has no TD error, so without the bound it would never move again.
    The floor is a fraction of the recent peak of the mean R. That fraction decays on a schedule,
    because TD errors grow as the gait improves.
    """

    STATE = {
        "estimator": "estimator",
        "key": "features",
        "last_key": "previous_features",
        "square": "r_squared",
        "last_square": "previous_r_squared",
        "mean_square": "mean_r_squared",
        "mean": "mean_target",
        "peak": "peak_target",
        "steps": "step_count",
        "floor_steps": "floor_step_count",
    }
    RUN_STATE = tuple(key for key in STATE if key != "estimator")

    def __init__(self, estimator: ReliabilityEstimator, config: ReliabilityConfig) -> None:
        self.estimator, self.config = estimator, config
        self.reads_state = estimator.reads_state
        final_floor = config.reliability_floor
        self.floor = Schedule(final_floor * config.floor_boost, final_floor, config.half_life)
        self.features = estimator.create_features()
        self.previous_features = estimator.create_features()
        self.r_squared = self.previous_r_squared = 0.0
        self.mean_r_squared = 0.0  # of the estimates
        self.mean_target = self.peak_target = 0.0  # of δ² / (1 − γ_R)
        self.step_count = 0
        self.floor_step_count = 0  # steps in which the bound raised the temperature
        self._clips = config.floor_rule == "clip"

    def at(self, observation: Observation, state: np.ndarray, first: bool) -> float:
        self.previous_features, self.previous_r_squared = self.features, self.r_squared
        previous = self.estimator.create_features() if first else self.features
        self.features = self.estimator.encode(observation, state, previous)
        self.r_squared = self.estimator.predict(self.features, self.mean_target)
        return self.compute_temperature(self.r_squared)

    def compute_temperature(self, r_squared: float) -> float:
        """Return the temperature that a state with the estimate `r_squared` would get now."""
        if self.step_count < WARMUP_STEPS:
            return math.inf
        return math.sqrt(self._apply_floor(r_squared)) / self.config.eta

    def get_squared_floor(self) -> float:
        """Return the current lower bound on the mean R²."""
        return self.floor(self.step_count) ** 2 * self.peak_target

    def learn(self, error: float, terminated: bool) -> None:
        squared_error, discount = error * error, self.config.reliability_discount
        target, estimate = squared_error, self.previous_r_squared
        if not terminated:
            target += discount * self.r_squared
        self.estimator.learn(self.previous_features, target, estimate)
        self.step_count += 1
        self.floor_step_count += self._apply_floor(estimate) > estimate
        horizon = min(self.step_count, MEAN_HORIZON)
        self.mean_r_squared += (estimate - self.mean_r_squared) / horizon
        self.mean_target += (squared_error / (1 - discount) - self.mean_target) / horizon
        peak_decay = 1 - 1 / PEAK_HORIZON if self.step_count > WARMUP_STEPS else 0.0
        self.peak_target = max(self.mean_target, self.peak_target * peak_decay)

    def get_learning_rate_scale(self) -> float:
        is_ready = self.step_count >= WARMUP_STEPS and self.peak_target > 0
        if not (self.config.reliability_sets_rate and is_ready):
            return 1.0
        r_squared = self.previous_r_squared
        if self._clips:
            r_squared = self._apply_floor(r_squared)
        return math.sqrt(min(r_squared / self.peak_target, 1))

    def _apply_floor(self, r_squared: float) -> float:
        squared_floor = self.get_squared_floor()
        if self._clips:
            return max(r_squared, squared_floor)
        if self.mean_r_squared >= squared_floor:
            return r_squared
        # The offset makes the ratio 1, and not 0 / 0, where all estimates have vanished.
        offset = MIN_RELATIVE_SQUARE * squared_floor
        return squared_floor * ((r_squared + offset) / (self.mean_r_squared + offset))


def _build_linear(context: Context, value: ValueFunction) -> Temperature:
    config = context.settings.get_config(LinearReliabilityConfig)
    estimator = value.create_reliability_estimator(config.reliability_rate)
    return ReliabilityTemperature(estimator, config)


def _build_network(context: Context, value: ValueFunction) -> Temperature:
    config = context.settings.get_config(NetworkReliabilityConfig)
    network = ElmanNetwork(
        input_size=context.observations.input_size,
        hidden_size=config.hidden_units,
        output_size=1,
        bptt_steps=config.bptt_steps,
        rng=context.rng,
        recurrent=config.reliability_recurrent,
    )
    return ReliabilityTemperature(NetworkEstimator(network, config.reliability_rate), config)


def _build_running(context: Context, value: ValueFunction) -> Temperature:
    config = context.settings.get_config(ReliabilityConfig)
    return ReliabilityTemperature(RunningEstimator(), config)


register_temperature("reliability", _build_linear, LinearReliabilityConfig)
register_temperature("reliability-rnn", _build_network, NetworkReliabilityConfig)
register_temperature("reliability-running", _build_running, ReliabilityConfig)
