"""Typed config classes: the decorator, the parser, and the configs that all tasks share."""

import dataclasses
import difflib
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, dataclass_transform

import pydantic
from pydantic import Field

from crawler.robot.menagerie import validate_robot_name

Positive = Annotated[float, Field(gt=0, le=1e6)]
Forward = Literal["+x", "-x", "+y", "-y"]
NonNegative = Annotated[float, Field(ge=0, le=1e6)]
MORPHOLOGY_SETTINGS = ("feet", "standing_pose", "symmetry", "gait_phases")


@dataclass_transform(frozen_default=True, kw_only_default=True)
def config_dataclass[T](config_class: type[T]) -> type[T]:
    """Make a class a frozen, keyword-only dataclass whose fields pydantic validates."""
    options = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)
    decorate = pydantic.dataclasses.dataclass(frozen=True, kw_only=True, config=options)
    return decorate(config_class)  # type: ignore[return-value]


def get_field_names(config_class: Any) -> list[str]:
    """Return the setting names that a config class declares."""
    return [field.name for field in dataclasses.fields(config_class)]


def parse_config[T](config_class: type[T], settings: Mapping[str, Any]) -> T:
    """Build `config_class` from those keys of `settings` that it declares."""
    values = {key: settings[key] for key in get_field_names(config_class) if key in settings}
    try:
        config = config_class(**values)
    except pydantic.ValidationError as error:
        problems = [
            f"Invalid {'.'.join(map(str, item['loc']))} = {item['input']!r}: {item['msg']}."
            if item["loc"]
            else item["msg"].removeprefix("Value error, ")
            for item in error.errors()
        ]
        raise ValueError(" ".join(problems)) from None
    for key, value in values.items():
        if isinstance(value, bool) and not isinstance(getattr(config, key), bool):
            raise ValueError(f"Invalid {key} = {value}: expected a number.")
    return config


def validate_choice(kind: str, name: Any, choices: Collection[str]) -> None:
    """Raise ValueError unless `name` is one of `choices`."""
    if not isinstance(name, str) or name not in choices:
        matches = difflib.get_close_matches(str(name), choices, 1)
        hint = f" Did you mean {matches[0]!r}?" if matches else ""
        raise ValueError(f"Unknown {kind} {name!r}.{hint} Expected one of: {', '.join(choices)}.")


@config_dataclass
class WorldConfig:
    """The robot, its task, and the filter on its touch sensors.

    A threshold left at None is scaled to the robot: to its weight, or to its pendulum time
    sqrt(reach / g), which is 0.15 s for the crawler.
    """

    task: str = "guided"
    """`guided` constrains the base's yaw; `free` leaves it free and observes the heading;
    `velocity` follows commands, and is the default on every robot but the crawler."""
    robot: str | None = None
    """`crawler`, `hexapod`, or a MuJoCo Menagerie name such as `unitree_go1`."""
    model: Annotated[str, Field(min_length=1)] | None = None
    """An MJCF or URDF file, in place of `robot`. With neither: the crawler."""
    forward: Forward | None = None
    """The world axis along which the robot faces in its file. None: the base's own x axis on
    `velocity`, and +x on `guided` and `free`."""
    kp: tuple[Positive, ...] | None = None
    """Servo stiffness in N m/rad: one value, or one for each actuator. None: the file's, or
    derived for a torque motor."""
    kd: tuple[NonNegative, ...] | None = None
    """Servo damping in N m s/rad, given like `kp`."""
    feet: tuple[str, ...] | None = None
    """The names of the feet's geoms or bodies, on `velocity`. None: the tip of each leg."""
    standing_pose: tuple[float, ...] | None = None
    """A position in rad or m for each actuator's joint, on `velocity`. None: the file's pose if
    it stands, else one found by a search."""
    symmetry: bool | None = None
    """Whether the robot is left-right symmetric, on `velocity`. None: tested on the model."""
    gait_phases: tuple[float, ...] | None = None
    """Each foot's offset in the gait cycle, from 0 to 1, on `velocity`. None: a trot on four
    legs, and a tripod gait on six."""
    timestep: Annotated[float, Field(ge=1e-5, le=0.1)] | None = None
    """Physics timestep in seconds. None: the model's own."""
    touch_on: Positive | None = None
    """Force in N above which a foot is in contact. None: 2.5% of the weight."""
    touch_off: Positive | None = None
    """Force in N below which the contact ends. None: a sixth of touch_on."""
    debounce_seconds: Positive | None = None
    """Seconds that a change of contact lasts before the touch bit flips. None: 1/5 pendulum
    time."""

    @property
    def is_crawler(self) -> bool:
        """Whether the robot is the built-in crawler."""
        return self.model is None and self.robot in (None, "crawler")

    def __post_init__(self) -> None:
        if self.robot is not None:
            validate_robot_name(self.robot)
            if self.model:
                raise ValueError(f"Set robot ({self.robot}) or model ({self.model}), not both.")
        if self.touch_on and self.touch_off and self.touch_off > self.touch_on:
            raise ValueError(f"touch_off ({self.touch_off}) exceeds touch_on ({self.touch_on}).")


@config_dataclass
class EventConfig:
    """The thresholds that end an event step. They do not apply with a `control_period`."""

    settle_tolerance: Annotated[float, Field(gt=0, le=1)] = 0.02
    """Position error below which a joint has arrived, as a share of its range (of at most
    90°)."""
    stall_speed: Positive | None = None
    """Speed in ranges per second below which a joint has stalled. None: 0.03 per pendulum
    time, and less for a slow servo."""
    settle_seconds: Positive | None = None
    """Seconds for which all joints have arrived or stalled. None: 1/15 pendulum time."""
    max_decision_seconds: Annotated[float, Field(gt=0, le=60)] | None = None
    """Timeout of one step in seconds. None: 3.3 pendulum times, plus the servos' delay."""
