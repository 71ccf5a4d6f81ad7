"""The observation and reward terms that only the task `velocity` has."""

import math
from typing import TYPE_CHECKING

import numpy as np

from crawler.jit import inline_kernel
from crawler.physics.buffers import StepBuffers
from crawler.tasks.observations import ObservationTerm
from crawler.tasks.rewards import RewardTerm
from crawler.tasks.velocity.buffers import VelocityBuffers

if TYPE_CHECKING:
    from crawler.world import World

RAMP_STAGES = 20  # within a stage, the same seed and actions give the same rewards
FINAL_STRIDE_SHARE = 0.5
FIRST_OPCODE = 100  # above those of the terms that all tasks share
JOINT_OFFSET, LAST_ACTION, COMMAND, CLOCK = range(FIRST_OPCODE, FIRST_OPCODE + 4)
(
    LINEAR_ERROR,
    YAW_ERROR,
    TILT,
    HEIGHT_ERROR,
    FOOT_HEIGHT_ERROR,
    STRIDE_ERROR,
    NON_FOOT_LOAD,
    POWER,
    FOOT_SLIP,
    ACTION_RATE,
) = range(FIRST_OPCODE, FIRST_OPCODE + 10)


@inline_kernel
def write_velocity_observation(
    buffers: StepBuffers, velocity: VelocityBuffers, opcode: int, out: np.ndarray
) -> None:
    """Write one term, not mirrored, to the start of `out`. Other opcodes write nothing."""
    state = velocity.state[0]
    if opcode == JOINT_OFFSET:
        for index, servo in enumerate(buffers.servos):
            out[index] = buffers.qpos[servo.qpos] - velocity.joints[index].default
    elif opcode == LAST_ACTION:
        for index, value in enumerate(velocity.last_action):
            out[index] = value
    elif opcode == COMMAND:
        for index in range(3):
            out[index] = state.command[index]
    elif opcode == CLOCK:
        angle = 2 * math.pi * state.clock_step / velocity.parameters[0].cycle_steps
        out[0], out[1] = math.sin(angle), math.cos(angle)


@inline_kernel
def compute_velocity_cost(buffers: StepBuffers, velocity: VelocityBuffers, opcode: int) -> float:
    """Return the dimensionless rate of one cost in the latest step, or 0 for other opcodes."""
    parameters, measurement = velocity.parameters[0], velocity.measurement[0]
    error = velocity.state[0].mean_error
    if opcode == LINEAR_ERROR:
        return (abs(error[0]) + abs(error[1])) / parameters.speed_unit
    if opcode == YAW_ERROR:
        return abs(error[2]) / parameters.yaw_rate_unit
    if opcode == TILT:
        return measurement.tilt
    if opcode == HEIGHT_ERROR:
        return abs(measurement.height_error) / parameters.leg_length
    if opcode == FOOT_HEIGHT_ERROR:
        return measurement.foot_height_error / parameters.foot_lift
    weight, step = buffers.parameters[0].weight, buffers.state[0]
    if opcode == NON_FOOT_LOAD:
        return min(measurement.non_foot_load / weight, 1.0)
    # At full weight from the start, these penalties make standing still the first thing learned.
    progress = RAMP_STAGES * (velocity.state[0].training_steps + 1) // (parameters.ramp_steps + 1)
    ramp = min(progress / RAMP_STAGES, 1.0)
    if opcode == STRIDE_ERROR:
        # The reference ignores slip and compliance, so at full weight it would bias the velocity.
        share = 1 - ramp * (1 - FINAL_STRIDE_SHARE)
        return share * measurement.stride_error / parameters.stride_unit
    if opcode == POWER:
        # The logarithm keeps an inefficient robot from giving up speed to save power.
        return ramp * math.log1p(step.work / (step.duration * weight * parameters.speed_unit))
    if opcode == FOOT_SLIP:
        return ramp * measurement.foot_slip / (weight * parameters.speed_unit)
    if opcode == ACTION_RATE:
        return ramp * measurement.action_rate
    return 0.0


def _count_joints(world: World) -> int:
    return world.joint_count


VELOCITY_OBSERVATIONS = {
    "joint_position": ObservationTerm(
        JOINT_OFFSET, _count_joints, -math.inf, math.inf, False, "joint_position"
    ),
    "last_action": ObservationTerm(LAST_ACTION, _count_joints, -1, 1, False, "last_action"),
    "command": ObservationTerm(COMMAND, 3, -math.inf, math.inf, False, "command"),
    "clock": ObservationTerm(CLOCK, 2, -1, 1, False, "clock"),
}
VELOCITY_REWARDS = {
    "linear_error": RewardTerm(LINEAR_ERROR, False),
    "yaw_error": RewardTerm(YAW_ERROR, False),
    "tilt": RewardTerm(TILT, False),
    "height_error": RewardTerm(HEIGHT_ERROR, False),
    "foot_height_error": RewardTerm(FOOT_HEIGHT_ERROR, False),
    "stride_error": RewardTerm(STRIDE_ERROR, False),
    "non_foot_load": RewardTerm(NON_FOOT_LOAD, True),
    "power": RewardTerm(POWER, False),
    "foot_slip": RewardTerm(FOOT_SLIP, True),
    "action_rate": RewardTerm(ACTION_RATE, False),
}
