"""The compiled loop over physics steps, which ends on an event or after a fixed time."""

import math
from typing import Any

import mujoco
import numpy as np

from crawler.jit import inline_kernel
from crawler.physics.accumulators import (
    accumulate_contact_loads,
    accumulate_effort,
    clear_contact_loads,
)
from crawler.physics.buffers import StepBuffers
from crawler.physics.contact_filter import has_elapsed, update_touch_bits
from crawler.physics.mujoco_calls import ERROR_MESSAGE_BYTES, guarded_mj_step

# The statuses below PAUSED are events, which complete a step.
EVENT_NAMES = ("settled", "touch", "timeout", "period")
SETTLED, TOUCH, TIMEOUT, PERIOD, PAUSED, UNSTABLE, FATAL_ERROR, INVALID_ACTION = range(8)
MAX_VELOCITY = 1e9  # MuJoCo detects a diverged state only in the following physics step
MEMORY_WARNINGS = ("mjWARN_CONTACTFULL", "mjWARN_CNSTRFULL")


@inline_kernel
def is_finite(values: np.ndarray) -> bool:
    """Return whether no entry is NaN or infinite."""
    result = True
    for value in values:
        result &= math.isfinite(value)
    return result


@inline_kernel
def get_target(servo: Any, control: float) -> float:
    """Return the actuator length at which `control` gives no force."""
    return control * servo.control_gain + servo.control_offset


@inline_kernel
def begin_step(buffers: StepBuffers, targets: np.ndarray, hold_seconds: float) -> None:
    """Set the controls and clear the accumulators.

    Args:
        targets: Shape (servos,), clipped to [0, 1] across each servo's range.
        hold_seconds: If positive, the step ignores events and lasts this long.
    """
    state = buffers.state[0]
    state.step_count = state.settled_count = 0
    state.work = state.squared_torque = state.action_change = 0.0
    state.hold_seconds = hold_seconds
    state.start_x = buffers.qpos[buffers.parameters[0].base_qpos]
    for index, servo in enumerate(buffers.servos):
        target = servo.low + servo.span * min(max(targets[index], 0.0), 1.0)
        state.action_change += ((target - get_target(servo, buffers.ctrl[index])) / servo.span) ** 2
        buffers.ctrl[index] = (target - servo.control_offset) / servo.control_gain
    if buffers.parameters[0].tracks_contacts:
        clear_contact_loads(buffers.geoms)


@inline_kernel
def run_physics(buffers: StepBuffers, timestep: float, max_steps: int) -> int:
    """Continue the current step for at most `max_steps` physics steps, and return its status."""
    parameters, state = buffers.parameters[0], buffers.state[0]
    status = PAUSED
    for _ in range(max_steps):
        if guarded_mj_step(parameters.model, parameters.data, buffers.error_buffer.ctypes.data):
            return FATAL_ERROR
        for count in buffers.warning_counts:
            if count:
                return UNSTABLE
        state.step_count += 1
        accumulate_effort(buffers, timestep)
        if parameters.tracks_contacts:
            accumulate_contact_loads(buffers, buffers.geoms, timestep)
        status = _detect_event(buffers, update_touch_bits(buffers, timestep), timestep)
        if status != PAUSED:
            break
    state.duration = state.step_count * timestep
    state.distance = buffers.qpos[parameters.base_qpos] - state.start_x
    for velocity in buffers.qvel:
        if not abs(velocity) < MAX_VELOCITY:
            return UNSTABLE
    return status


@inline_kernel
def _detect_event(buffers: StepBuffers, has_touch_changed: bool, timestep: float) -> int:
    parameters, state = buffers.parameters[0], buffers.state[0]
    step_count = state.step_count
    if state.hold_seconds > 0:
        return TIMEOUT if has_elapsed(step_count, state.hold_seconds, timestep) else PAUSED
    if parameters.control_period > 0:
        return PERIOD if has_elapsed(step_count, parameters.control_period, timestep) else PAUSED
    if has_touch_changed:
        return TOUCH
    is_delayed = (step_count - 0.5) * timestep < parameters.delay_seconds
    is_settled = not is_delayed and _are_joints_settled(buffers)
    state.settled_count = state.settled_count + 1 if is_settled else 0
    if has_elapsed(state.settled_count, parameters.settle_seconds, timestep):
        return SETTLED
    return TIMEOUT if has_elapsed(step_count, parameters.max_decision_seconds, timestep) else PAUSED


@inline_kernel
def _are_joints_settled(buffers: StepBuffers) -> bool:
    """Return whether every joint has arrived or stalled. A loaded servo never arrives."""
    for index, servo in enumerate(buffers.servos):
        target = get_target(servo, buffers.ctrl[index])
        if servo.activation >= 0:
            filtered_target = get_target(servo, buffers.act[servo.activation])
            if abs(filtered_target - target) > servo.tolerance:
                return False
        error = abs(buffers.qpos[servo.qpos] * servo.gear - target)
        speed = abs(buffers.qvel[servo.dof] * servo.gear)
        if error > servo.tolerance and speed > servo.stall_speed:
            return False
    return True


def describe_failure(buffers: StepBuffers, data: mujoco.MjData, status: int) -> str:
    """Return the cause and the fix of the status UNSTABLE or FATAL_ERROR."""
    warnings = [mujoco.mjtWarning(int(i)).name for i in np.flatnonzero(buffers.warning_counts)]
    cause = ", ".join(warnings) or f"a velocity exceeds {MAX_VELOCITY:g}"
    if status == FATAL_ERROR:
        message = buffers.error_buffer[:ERROR_MESSAGE_BYTES].tobytes().partition(b"\0")[0]
        cause = " ".join(message.decode(errors="replace").split())
    if any(marker in cause for marker in (*MEMORY_WARNINGS, "memory", "overflow")):
        return (
            f"MuJoCo's arena of {data.narena:,} bytes is too small ({cause}). "
            'Raise <size memory="..."/> in the robot file, or use fewer collision geoms.'
        )
    if status == FATAL_ERROR:
        return f"MuJoCo raised a fatal error: {cause}"
    return (
        f"The physics became unstable ({cause}). "
        "Lower the timestep or the servos' kp, or add joint damping or armature."
    )
