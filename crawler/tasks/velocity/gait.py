"""Derive the clock, the command range and the action ranges from a robot's morphology."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from crawler.errors import ModelError
from crawler.physics.buffers import EARTH_GRAVITY
from crawler.robot.indices import Robot
from crawler.tasks.velocity.config import VelocityConfig

if TYPE_CHECKING:
    from crawler.robot.morphology import Morphology

FULL_COMMAND_RANGE = np.array([1.0, 0.375, 1.0])  # m/s, m/s, rad/s
FULL_SIZE_LEG_LENGTH = 0.24  # m. Shorter legs get commands at the same Froude number.
MAX_SPEED_SHARE = 0.65  # of the speed at which the servos can move a foot
GAIT_PERIOD = 2.4  # in pendulum times sqrt(leg length / g)
CYCLE_STEPS = 10
CONTROL_PERIOD_RESOLUTION = 0.01  # s
FOOT_LIFT = 0.18  # leg lengths
MAX_LIFT_SHARE = 0.6  # of the height that the joint ranges allow
RESIDUAL_LIFT_SHARE = 0.3  # of the foot lift, by which actions can correct its feedforward
ACTION_MARGIN = 1.0
HORIZONTAL_LOAD_SHARE = 0.3  # of a stance foot's vertical load
MIN_ACTION_SCALE, MAX_ACTION_SCALE = 0.05, 1.0  # rad, or leg lengths for a slide joint
MAX_SERVO_POLE = 0.7  # bounds the amplification by which the lag of a servo is compensated
SINGULAR_VALUE_CUTOFF = 0.1  # relative; a foot is not moved along a weaker direction


@dataclass(frozen=True, eq=False)
class Gait:
    """The time and length scales of the task on one robot.

    Attributes:
        control_period: Seconds per step.
        cycle_steps: Steps per cycle of the clock, an even number.
        foot_lift: The peak of a foot's reference height in m.
        command_range: The largest |vx| and |vy| in m/s and |yaw rate| in rad/s, shape (3,).
        action_scale: A target's offset from the standing pose at action 1, shape (joints,).
        reference_heights: Each foot's height in m at the end of each step of the cycle, shape
            (cycle_steps, feet).
        reference_strides: Each foot's offset from its standing position then, in m per m/s of
            its hip's commanded velocity, shape (cycle_steps, feet).
        lift_offsets: The offsets that are added to the targets to lift the feet to their heights,
            shape (cycle_steps, joints).
    """

    control_period: float
    cycle_steps: int
    foot_lift: float
    command_range: np.ndarray
    action_scale: np.ndarray
    reference_heights: np.ndarray
    reference_strides: np.ndarray
    lift_offsets: np.ndarray

    @property
    def period(self) -> float:
        """Seconds per cycle of the clock."""
        return self.cycle_steps * self.control_period


def derive_gait(robot: Robot, config: VelocityConfig) -> Gait:
    """Return the scales that `config` sets, and derive the others from `robot.morphology`."""
    morphology = robot.morphology
    assert morphology is not None, "The robot was not loaded with starts_standing."
    period = config.gait_period or GAIT_PERIOD * math.sqrt(morphology.leg_length / EARTH_GRAVITY)
    control_period = config.control_period or _round_to_multiple(
        _round_to_multiple(period / CYCLE_STEPS, CONTROL_PERIOD_RESOLUTION),
        robot.model.opt.timestep,
    )
    cycle_steps = 2 * max(1, round(period / control_period / 2))
    period = cycle_steps * control_period
    foot_lift = config.foot_lift or _derive_foot_lift(morphology)
    command_range = np.array(
        config.command_range or _derive_command_range(robot, morphology, period)
    )
    names, servo_poles = morphology.joint_names, _get_servo_poles(robot, morphology, control_period)
    if config.action_scale is None:
        residual_lift = foot_lift * (RESIDUAL_LIFT_SHARE if config.lift_feedforward else 1.0)
        action_scale = _derive_action_scale(robot, morphology, period, residual_lift, command_range)
        # Undo the attenuation of both first-order filters at the gait's frequency.
        for pole in (config.action_smoothing, servo_poles):
            action_scale *= np.abs(1 - pole * np.exp(2j * np.pi / cycle_steps)) / (1 - pole)
        if morphology.symmetry:
            action_scale = (action_scale + action_scale[morphology.symmetry.joint_permutation]) / 2
    elif len(config.action_scale) in (1, len(names)):
        action_scale = np.full(len(names), config.action_scale)
    else:
        raise ModelError(
            f"Expected 1 or {len(names)} values for action_scale ({', '.join(names)}) "
            f"but got {len(config.action_scale)}."
        )
    # A foot swings forward in the first half of its cycle, and rests on the ground in the second.
    phases = (np.arange(1, cycle_steps + 1)[:, None] / cycle_steps + morphology.gait_phases) % 1
    strides = period / 4 * np.where(phases < 0.5, -np.cos(2 * np.pi * phases), 3 - 4 * phases)
    heights = foot_lift * np.maximum(np.sin(2 * np.pi * phases), 0)
    lift_offsets = config.lift_feedforward * heights @ _invert_jacobians(robot, morphology)[..., 2]
    # Invert the servos' lag, so that the joints and not the targets follow the profile.
    lift_offsets = (lift_offsets - servo_poles * np.roll(lift_offsets, 1, 0)) / (1 - servo_poles)
    return Gait(
        control_period,
        cycle_steps,
        foot_lift,
        command_range,
        action_scale,
        heights,
        strides,
        lift_offsets,
    )


def _get_servo_poles(robot: Robot, morphology: Morphology, control_period: float) -> np.ndarray:
    """Return the share of its position error that a massless joint retains after one step."""
    damping = morphology.kd + robot.model.dof_damping[robot.indices.dof_address]
    poles = np.exp(-control_period * morphology.kp / np.maximum(damping, 1e-9))
    return np.minimum(poles, MAX_SERVO_POLE)


def _invert_jacobians(robot: Robot, morphology: Morphology) -> np.ndarray:
    """Return d(joint position) / d(foot position), shape (feet, joints, 3)."""
    unit = _get_joint_units(robot, morphology)
    return unit[:, None] * np.linalg.pinv(morphology.foot_jacobians * unit, SINGULAR_VALUE_CUTOFF)


def _get_joint_units(robot: Robot, morphology: Morphology) -> np.ndarray:
    return np.where(robot.indices.is_hinge, 1.0, morphology.leg_length)


def _round_to_multiple(value: float, unit: float) -> float:
    return round(max(1, round(value / unit)) * unit, 12)


def _derive_foot_lift(morphology: Morphology) -> float:
    travel = morphology.joint_ranges - morphology.default_joint_position[:, None]
    rises = (morphology.foot_jacobians[:, 2, :, None] * travel).max(axis=2).sum(axis=1)
    lift = min(FOOT_LIFT, MAX_LIFT_SHARE * rises.min() / morphology.leg_length)
    return max(lift, FOOT_LIFT / 10) * morphology.leg_length


def _derive_command_range(robot: Robot, morphology: Morphology, period: float) -> np.ndarray:
    # A stance lasts half a cycle, in which a joint crosses its range at most once.
    joint_speed = np.minimum(
        robot.indices.max_speed / np.abs(robot.indices.gear),
        np.ptp(morphology.joint_ranges, axis=1) / (period / 2),
    )
    foot_speed = np.median(np.abs(morphology.foot_jacobians[:, 0]) @ joint_speed)
    scale = min(
        math.sqrt(morphology.leg_length / FULL_SIZE_LEG_LENGTH),
        MAX_SPEED_SHARE * foot_speed / FULL_COMMAND_RANGE[0],
    )
    return FULL_COMMAND_RANGE * np.clip(round(scale, 2), 0.01, 1.0)


def _derive_action_scale(
    robot: Robot, morphology: Morphology, period: float, foot_lift: float, command_range: np.ndarray
) -> np.ndarray:
    """Add the joint motion of the largest stride to the servo's deflection under load."""
    unit, inverses = _get_joint_units(robot, morphology), _invert_jacobians(robot, morphology)
    stance_load = morphology.mass * EARTH_GRAVITY / max(1, len(morphology.legs) / 2)
    force = stance_load * np.array([HORIZONTAL_LOAD_SHARE, HORIZONTAL_LOAD_SHARE, 0.5])
    scale = np.zeros(len(unit))
    for jacobian, inverse, position in zip(
        morphology.foot_jacobians, inverses, morphology.foot_positions, strict=True
    ):
        speed = np.hypot(command_range[:2], command_range[2] * position[[1, 0]])
        excursion = np.append(speed * period / 4, foot_lift)
        motion = np.linalg.norm(inverse * excursion, axis=1)
        deflection = np.linalg.norm(jacobian.T * force, axis=1) / morphology.kp
        scale = np.maximum(scale, ACTION_MARGIN * motion + deflection)
    travel = np.abs(morphology.joint_ranges - morphology.default_joint_position[:, None])
    return np.minimum(scale.clip(MIN_ACTION_SCALE * unit, MAX_ACTION_SCALE * unit), travel.max(1))
