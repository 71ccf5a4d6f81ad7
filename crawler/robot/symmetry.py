"""Find a robot's left-right symmetry."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from crawler.errors import ModelError
from crawler.robot.actuators import get_gains, get_torque_ranges
from crawler.robot.feet import Leg, estimate_leg_length, get_actuated_joints, get_base

MIRROR = np.array([1.0, -1.0, 1.0])
# Real robots are only nearly symmetric. Positions are in leg lengths; the rest is relative.
POSITION_TOLERANCE = 0.06
PARAMETER_TOLERANCE = 0.15


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The reflection of a robot in its sagittal plane.

    Joint offsets `x` from the standing pose reflect to `joint_signs * x[joint_permutation]`, as
    do joint velocities. Values `y` of the feet reflect to `y[foot_permutation]`.
    """

    joint_permutation: np.ndarray
    joint_signs: np.ndarray
    foot_permutation: np.ndarray

    def mirror_joints(self, offsets: np.ndarray) -> np.ndarray:
        """Reflect joint offsets or velocities of shape (..., actuators)."""
        return self.joint_signs * offsets[..., self.joint_permutation]


def match_sides(data: mujoco.MjData, legs: Sequence[Leg]) -> tuple[Symmetry, list[str]]:
    """Pair each joint and foot with its nearest mirror image.

    Args:
        data: The robot in its standing pose, facing +x, after `mj_forward`.
        legs: The robot's legs.

    Returns:
        The pairing, and a description of each difference between the sides. The robot is
        symmetric if there is none.
    """
    model = data.model
    joints = get_actuated_joints(model)
    bodies = model.jnt_bodyid[joints]
    length = estimate_leg_length(data, legs)
    feet = np.array([leg.get_foot_position(data) for leg in legs])
    origin = feet.mean(axis=0)
    feet = (feet - origin) / length
    foot_errors = cdist(feet * MIRROR, feet)
    foot_permutation = linear_sum_assignment(foot_errors**2)[1]

    is_hinge = model.jnt_type[joints] == mujoco.mjtJoint.mjJNT_HINGE
    axes = data.xaxis[joints]
    # A rotation axis is a pseudovector: a reflection also reverses it.
    alignment = (axes * MIRROR * np.where(is_hinge, -1, 1)[:, None]) @ axes.T
    centers = (data.subtree_com[bodies] - origin) / length
    joint_errors = cdist(centers * MIRROR, centers) + 1 - np.abs(alignment)
    joint_errors += is_hinge[:, None] != is_hinge
    permutation = linear_sum_assignment(joint_errors**2)[1]
    indices = np.arange(len(joints))
    signs = np.where(alignment[indices, permutation] < 0, -1.0, 1.0)

    differences = [
        f"foot {leg.name!r} is {foot_errors[i, j] * length:.3f} m from the mirror image of "
        f"foot {legs[j].name!r}"
        for i, (leg, j) in enumerate(zip(legs, foot_permutation, strict=True))
        if foot_errors[i, j] > POSITION_TOLERANCE or foot_permutation[j] != i
    ]
    offset = data.subtree_com[get_base(model), 1] - origin[1]
    if abs(offset) > POSITION_TOLERANCE * length:
        differences.append(f"the center of mass is {abs(offset):.3f} m off the midline")

    # Travel beyond one radian or half a leg length is not used by a gait.
    reach = np.where(is_hinge, 1.0, length / 2)[:, None]
    travel = model.jnt_range[joints] - data.qpos[model.jnt_qposadr[joints], None]
    travel = np.where(model.jnt_limited[joints, None], travel / reach, [-1, 1]).clip(-1, 1)
    mirrored_travel = np.sort(signs[:, None] * travel[permutation])
    mismatches = {
        "position or axis": (joint_errors[indices, permutation] > 2 * POSITION_TOLERANCE)
        | (permutation[permutation] != indices),
        "range": np.abs(travel - mirrored_travel).max(axis=1) > PARAMETER_TOLERANCE,
    }
    parameters = {
        "mass": model.body_subtreemass[bodies],
        "kp": get_gains(model)[0],
        "torque limit": np.ptp(get_torque_ranges(model), axis=1),
    }
    for name, values in parameters.items():
        mismatches[name] = ~np.isclose(values, values[permutation], PARAMETER_TOLERANCE, 0)
    names = [model.joint(joint).name for joint in joints]
    differences += [
        f"joints {names[i]!r} and {names[permutation[i]]!r} differ in {name}"
        for name, mismatch in mismatches.items()
        for i in np.flatnonzero(mismatch)
    ]
    return Symmetry(permutation, signs, foot_permutation), differences


def require_involution(symmetry: Symmetry) -> None:
    """Raise ModelError unless reflecting twice restores each joint and foot."""
    for permutation in (symmetry.joint_permutation, symmetry.foot_permutation):
        if (permutation[permutation] != np.arange(len(permutation))).any():
            raise ModelError(
                "symmetry is true, but the joints and feet do not form left-right pairs. "
                "Check the setting `forward`, or set symmetry to false."
            )
