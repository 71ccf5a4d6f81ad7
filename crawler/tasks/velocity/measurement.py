"""Measure the base and the feet over one step."""

import math

import numpy as np

from crawler.jit import inline_kernel
from crawler.physics.base_frame import Vector, get_projected_gravity, rotate_inverse, rotate_to_base
from crawler.physics.buffers import StepBuffers
from crawler.tasks.velocity.buffers import VelocityBuffers


@inline_kernel
def measure_step(buffers: StepBuffers, velocity: VelocityBuffers) -> None:
    """Complete `velocity.measurement` at the end of a step."""
    measurement, duration = velocity.measurement[0], buffers.state[0].duration
    for index in range(3):
        measurement.command[index] = velocity.state[0].command[index]
    _measure_base(buffers, velocity, duration)
    # The velocity oscillates within a stride, so its raw error would reward the median.
    mean_error, smoothing = velocity.state[0].mean_error, velocity.parameters[0].error_smoothing
    for index in range(3):
        error = measurement.velocity[index] - measurement.command[index]
        mean_error[index] = error + smoothing * (mean_error[index] - error)
    _measure_heights(buffers, velocity)
    _measure_strides(buffers, velocity)
    measurement.foot_load = measurement.non_foot_load = measurement.foot_slip = 0.0
    for geom in buffers.geoms:
        if geom.foot >= 0:
            measurement.foot_load += geom.load / duration
            measurement.foot_slip += geom.slip / duration
        else:
            measurement.non_foot_load += geom.load / duration


@inline_kernel
def _measure_base(buffers: StepBuffers, velocity: VelocityBuffers, duration: float) -> None:
    """Write the tilt, and the mean velocity in the heading frame from the change of pose."""
    measurement, rotation = velocity.measurement[0], velocity.parameters[0].heading_rotation
    start, end = measurement.start_pose, buffers.qpos[buffers.parameters[0].base_qpos :]
    a, b, c, d = start[3], start[4], start[5], start[6]
    w, x, y, z = end[3], end[4], end[5], end[6]
    # The normalized sum of two unit quaternions is the rotation halfway between them.
    norm = math.sqrt((a + w) ** 2 + (b + x) ** 2 + (c + y) ** 2 + (d + z) ** 2)
    displacement = rotate_inverse(
        (a + w) / norm,
        (b + x) / norm,
        (c + y) / norm,
        (d + z) / norm,
        (end[0] - start[0], end[1] - start[1], end[2] - start[2]),
    )
    # The vector part of conjugate(start) × end is the axis times sin(angle / 2).
    axis = (
        a * x - b * w - c * z + d * y,
        a * y + b * z - c * w - d * x,
        a * z - b * y + c * x - d * w,
    )
    sine = min(max(math.sqrt(axis[0] ** 2 + axis[1] ** 2 + axis[2] ** 2), 1e-12), 1.0)
    measurement.velocity[0] = _project(rotation, 0, displacement) / duration
    measurement.velocity[1] = _project(rotation, 1, displacement) / duration
    measurement.velocity[2] = _project(rotation, 2, axis) * 2 * math.asin(sine) / sine / duration
    cosine = -_project(rotation, 2, get_projected_gravity(buffers))
    measurement.tilt = math.acos(min(max(cosine, -1.0), 1.0))


@inline_kernel
def _measure_heights(buffers: StepBuffers, velocity: VelocityBuffers) -> None:
    """Compare heights with the gait's. The lowest foot defines the ground, which can be uneven."""
    parameters, measurement = velocity.parameters[0], velocity.measurement[0]
    ground = math.inf
    for index in range(len(velocity.feet)):
        ground = min(ground, _get_foot_height(velocity, index))
    base_height = velocity.body_positions[buffers.parameters[0].base, 2] - ground
    measurement.height_error = base_height - parameters.standing_height
    state, total = velocity.state[0], 0.0
    for index, height in enumerate(velocity.reference_heights[state.clock_step - 1]):
        reference = height if state.active_steps else 0.0
        total += abs(_get_foot_height(velocity, index) - ground - reference)
    measurement.foot_height_error = total / len(velocity.feet)


@inline_kernel
def _measure_strides(buffers: StepBuffers, velocity: VelocityBuffers) -> None:
    """Compare the feet's horizontal positions with those of a gait at the commanded velocity."""
    state, rotation = velocity.state[0], velocity.parameters[0].heading_rotation
    base, command, total = velocity.body_positions[buffers.parameters[0].base], state.command, 0.0
    for index, foot in enumerate(velocity.feet):
        position = rotate_to_base(
            buffers,
            (
                _get_foot_coordinate(velocity, index, 0) - base[0],
                _get_foot_coordinate(velocity, index, 1) - base[1],
                _get_foot_coordinate(velocity, index, 2) - base[2],
            ),
        )
        x, y = foot.standing_position[0], foot.standing_position[1]
        stride = velocity.reference_strides[state.clock_step - 1, index]
        total += math.hypot(
            _project(rotation, 0, position) - x - stride * (command[0] - command[2] * y),
            _project(rotation, 1, position) - y - stride * (command[1] + command[2] * x),
        )
    velocity.measurement[0].stride_error = total / len(velocity.feet)


@inline_kernel
def _get_foot_height(velocity: VelocityBuffers, index: int) -> float:
    return _get_foot_coordinate(velocity, index, 2) - velocity.feet[index].standing_height


@inline_kernel
def _get_foot_coordinate(velocity: VelocityBuffers, index: int, axis: int) -> float:
    foot = velocity.feet[index]
    offset = _project(velocity.body_rotations[foot.body], axis, foot.offset)
    return velocity.body_positions[foot.body, axis] + offset


@inline_kernel
def _project(matrix: np.ndarray, row: int, vector: Vector) -> float:
    """Return one entry of a flattened 3 × 3 matrix times `vector`."""
    return (
        matrix[3 * row] * vector[0]
        + matrix[3 * row + 1] * vector[1]
        + matrix[3 * row + 2] * vector[2]
    )
