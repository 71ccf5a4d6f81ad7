"""The settings of the task `velocity`."""

from collections import ChainMap
from dataclasses import field
from typing import Annotated, ClassVar

from pydantic import Field

from crawler.config import NonNegative, Positive, config_dataclass
from crawler.tasks.base import TaskConfig
from crawler.tasks.observations import OBSERVATIONS, ObservationTerm
from crawler.tasks.rewards import REWARDS, RewardTerm
from crawler.tasks.velocity.terms import VELOCITY_OBSERVATIONS, VELOCITY_REWARDS

DEFAULT_REWARD_TERMS = {
    "alive": 2.2,
    "linear_error": -1.8,
    "yaw_error": -1.1,
    "tilt": -1.5,
    "height_error": -1.0,
    "foot_height_error": -0.7,
    "non_foot_load": -1.0,
    "stride_error": -2.0,
    "power": -0.4,
    "foot_slip": -1.0,
    "action_rate": -0.1,
}


@config_dataclass
class VelocityConfig(TaskConfig):
    """The settings of the task `velocity`. Those left at None are derived from the robot."""

    observation_registry: ClassVar[ChainMap[str, ObservationTerm]] = ChainMap(
        VELOCITY_OBSERVATIONS, OBSERVATIONS
    )
    reward_registry: ClassVar[ChainMap[str, RewardTerm]] = ChainMap(VELOCITY_REWARDS, REWARDS)

    observe: tuple[str, ...] = (
        "joint_position",
        "joint_velocity",
        "angular_velocity",
        "projected_gravity",
        "linear_velocity",
        "command",
        "last_action",
        "clock",
    )
    """The observation terms, in order."""
    reward_terms: dict[str, float] = field(default_factory=DEFAULT_REWARD_TERMS.copy)
    """The reward terms and their weights. The reward is the weighted sum."""
    control_period: Annotated[float, Field(gt=0, le=60)] | None = None
    """Seconds per step, a multiple of the physics timestep. None: about a tenth of the gait
    period."""
    # A change of command is noise in the return, so each command gets a short episode of its own.
    episode_seconds: Positive = 3.0
    """Simulated seconds after which an episode is truncated."""
    fall_degrees: Annotated[float, Field(gt=0, le=180)] = 45.0
    """Tilt of the base that counts as a fall."""
    gait_period: Annotated[float, Field(ge=0.01, le=60)] | None = None
    """Seconds per cycle of the clock, rounded to an even number of steps. None: from the leg
    length."""
    foot_lift: Positive | None = None
    """Meters that a foot is to rise in its swing. None: from the leg length and joint ranges."""
    lift_feedforward: bool = True
    """Add offsets to the targets that lift each foot in its swing phase."""
    action_scale: tuple[NonNegative, ...] | None = None
    """The offset of a target from the standing pose at action 1, in rad or m: one value, or one
    for each actuator. None: what the fastest gait needs."""
    action_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.4
    """The share of the previous action in the applied one."""
    command_range: tuple[NonNegative, NonNegative, NonNegative] | None = None
    """The largest forward and sideways commands in m/s, and the largest yaw rate in rad/s. None:
    1.0, 0.375 and 1.0, scaled down for a small or slow robot."""
    command_seconds: Positive | None = None
    """Simulated seconds between random commands in training. None: one for each episode."""
    penalty_ramp_steps: Annotated[int, Field(ge=0, le=10**10)] = 40_000
    """Training steps over which the terms power, foot_slip and action_rate reach their weights,
    and stride_error falls to half of its weight."""
    fast_physics: bool = True
    """Train with a longer timestep and without self-collisions. Evaluation always uses the
    file's physics."""
    training_timestep: Annotated[float, Field(ge=1e-5, le=0.1)] | None = None
    """The longest timestep of `fast_physics` in seconds. None: 0.008, or less for stiff servos."""
    randomize: bool = False
    """Vary friction, mass, gains, latency and sensor noise in training, and push the robot."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.command_range and not any(self.command_range):
            raise ValueError("Expected a positive entry in command_range but got only zeros.")
        if self.training_timestep and not self.fast_physics:
            raise ValueError("Setting training_timestep has no effect without fast_physics.")
