"""The base's velocities and gravity direction in its own frame.

These come from qpos and qvel, because MuJoCo's derived arrays are one physics step older.
"""

import math

from crawler.jit import inline_kernel
from crawler.physics.buffers import StepBuffers

type Vector = tuple[float, float, float]


@inline_kernel
def rotate_to_base(buffers: StepBuffers, vector: Vector) -> Vector:
    """Express a world vector in the frame of the base body."""
    parameters = buffers.parameters[0]
    pose = buffers.qpos[parameters.base_qpos :]
    if parameters.has_free_joint:
        return rotate_inverse(pose[3], pose[4], pose[5], pose[6], vector)
    # The yaw constraint's joints are x, y, z, pitch and roll.
    vector = rotate_inverse(math.cos(pose[3] / 2), 0.0, math.sin(pose[3] / 2), 0.0, vector)
    vector = rotate_inverse(math.cos(pose[4] / 2), math.sin(pose[4] / 2), 0.0, 0.0, vector)
    home = parameters.home_quaternion
    return rotate_inverse(home[0], home[1], home[2], home[3], vector)


@inline_kernel
def get_projected_gravity(buffers: StepBuffers) -> Vector:
    """Return the unit vector along world -z."""
    return rotate_to_base(buffers, (0.0, 0.0, -1.0))


@inline_kernel
def get_linear_velocity(buffers: StepBuffers) -> Vector:
    """Return the velocity of the base body's origin in m/s."""
    velocity = buffers.qvel[buffers.parameters[0].base_dof :]
    return rotate_to_base(buffers, (velocity[0], velocity[1], velocity[2]))


@inline_kernel
def get_angular_velocity(buffers: StepBuffers) -> Vector:
    """Return the angular velocity in rad/s."""
    parameters = buffers.parameters[0]
    velocity = buffers.qvel[parameters.base_dof :]
    if parameters.has_free_joint:
        return velocity[3], velocity[4], velocity[5]
    pitch, pitch_rate, roll_rate = buffers.qpos[parameters.base_qpos + 3], velocity[3], velocity[4]
    return rotate_to_base(
        buffers, (roll_rate * math.cos(pitch), pitch_rate, -roll_rate * math.sin(pitch))
    )


@inline_kernel
def project_home_axis(buffers: StepBuffers, home_axis: Vector, world_axis: int) -> float:
    """Return one world component of a base-frame vector, as of the previous physics step."""
    row = buffers.base_rotation[3 * world_axis :]
    return row[0] * home_axis[0] + row[1] * home_axis[1] + row[2] * home_axis[2]


@inline_kernel
def rotate_inverse(w: float, x: float, y: float, z: float, vector: Vector) -> Vector:
    """Rotate `vector` by the inverse of the unit quaternion (w, x, y, z)."""
    a, b, c = vector
    p, q, r = 2 * (b * z - c * y), 2 * (c * x - a * z), 2 * (a * y - b * x)
    return a + w * p + q * z - r * y, b + w * q + r * x - p * z, c + w * r + p * y - q * x
