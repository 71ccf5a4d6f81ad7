"""Observation terms and their registry."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crawler.jit import inline_kernel
from crawler.physics import base_frame
from crawler.physics.buffers import StepBuffers
from crawler.physics.step_loop import get_target

if TYPE_CHECKING:
    from crawler.world import World

type ObservationFunction = Callable[[World], ArrayLike]


class ObservationTerm(NamedTuple):
    """The arguments of `register_observation`."""

    function: ObservationFunction | int
    size: Callable[[World], int] | int | None
    low: ArrayLike
    high: ArrayLike
    binary: bool
    key: str


OBSERVATIONS: dict[str, ObservationTerm] = {}


def register_observation(
    name: str,
    function: ObservationFunction | int,
    *,
    size: Callable[[World], int] | int | None = None,
    low: ArrayLike = -math.inf,
    high: ArrayLike = math.inf,
    binary: bool = False,
    key: str | None = None,
) -> None:
    """Add a term that the setting `observe` can name.

    Args:
        function: Maps the world to a number or an array. A compiled term gives its opcode.
        size: The entry count, or a function of the world. None: measured from `function`.
        low: Lower bound of the entries. The values of a Python term are clipped to the bounds.
        high: Upper bound of the entries.
        binary: Whether every entry is 0 or 1.
        key: The key in a dm_env observation. None: `name`.
    """
    low, high = (0.0, 1.0) if binary else (low, high)
    OBSERVATIONS[name] = ObservationTerm(function, size, low, high, binary, key or name)


(
    JOINT_POSITION,
    TOUCH,
    HEADING,
    JOINT_VELOCITY,
    ANGULAR_VELOCITY,
    PROJECTED_GRAVITY,
    LINEAR_VELOCITY,
    LAST_ACTION,
) = range(8)


@inline_kernel
def write_observation_term(buffers: StepBuffers, opcode: int, out: np.ndarray) -> None:
    """Write one compiled term to the start of `out`. Other opcodes write nothing."""
    if opcode == JOINT_POSITION:
        for index, servo in enumerate(buffers.servos):
            position = (buffers.qpos[servo.qpos] * servo.gear - servo.low) / servo.span
            out[index] = min(max(position, 0.0), 1.0)
    elif opcode == TOUCH:
        for index, foot in enumerate(buffers.feet):
            out[index] = foot.bit
    elif opcode == HEADING:
        forward_axis = buffers.parameters[0].forward_axis
        x = base_frame.project_home_axis(buffers, forward_axis, 0)
        y = base_frame.project_home_axis(buffers, forward_axis, 1)
        out[0] = 0.5 + math.atan2(y, x) / (2 * math.pi)
    elif opcode == JOINT_VELOCITY:
        for index, servo in enumerate(buffers.servos):
            out[index] = buffers.qvel[servo.dof]
    elif opcode == ANGULAR_VELOCITY:
        out[0], out[1], out[2] = base_frame.get_angular_velocity(buffers)
    elif opcode == PROJECTED_GRAVITY:
        for index, component in enumerate(base_frame.get_projected_gravity(buffers)):
            out[index] = min(max(component, -1.0), 1.0)
    elif opcode == LINEAR_VELOCITY:
        out[0], out[1], out[2] = base_frame.get_linear_velocity(buffers)
    elif opcode == LAST_ACTION:
        for index, servo in enumerate(buffers.servos):
            target = (get_target(servo, buffers.ctrl[index]) - servo.low) / servo.span
            out[index] = min(max(target, 0.0), 1.0)


def _count_joints(world: World) -> int:
    return world.joint_count


register_observation(
    "joint_position", JOINT_POSITION, size=_count_joints, low=0, high=1, key="angles"
)
register_observation("touch", TOUCH, size=lambda world: world.foot_count, binary=True)
register_observation("heading", HEADING, size=1, low=0, high=1)
register_observation("joint_velocity", JOINT_VELOCITY, size=_count_joints)
register_observation("angular_velocity", ANGULAR_VELOCITY, size=3)
register_observation("projected_gravity", PROJECTED_GRAVITY, size=3, low=-1, high=1)
register_observation("linear_velocity", LINEAR_VELOCITY, size=3)
register_observation("last_action", LAST_ACTION, size=_count_joints, low=0, high=1)
