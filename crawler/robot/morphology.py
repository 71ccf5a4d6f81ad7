"""Everything that a locomotion task needs to know about a robot, derived from its model."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from crawler.errors import ModelError
from crawler.robot.actuators import get_gains, get_torque_ranges
from crawler.robot.feet import (
    Leg,
    compute_foot_jacobians,
    compute_gait_phases,
    find_legs,
    get_actuated_joints,
    get_base,
    get_colliding_geoms,
)
from crawler.robot.indices import RobotIndices
from crawler.robot.standing_pose import (
    Stance,
    create_pose,
    find_kinematic_problems,
    search_stance,
    simulate_stance,
)
from crawler.robot.symmetry import Symmetry, match_sides, require_involution


@dataclass(frozen=True, eq=False)
class Morphology:
    """A robot's legs, standing pose and symmetry, in SI units.

    Joint arrays are in actuator order and joint coordinates, and foot arrays in the order of
    `legs`. The heading frame is fixed to the base: in the standing pose, x points forward, y left
    and z up.

    Attributes:
        joint_names: The name of each actuator's joint.
        legs: Each leg's actuators and foot.
        base: The index of the floating body.
        mass: The robot's mass.
        heading_rotation: Maps vectors from the base's frame to the heading frame, shape (3, 3).
        default_joint_position: The servo targets of the standing pose, shape (joints,).
        joint_ranges: The lowest and highest target, shape (joints, 2).
        kp: Torque is kp (target - q) - kd qdot, shape (joints,).
        kd: See `kp`.
        torque_ranges: Shape (joints, 2); infinite where there is no limit.
        standing_qpos: The state at rest under those targets, facing +x on a floor at z = 0.
        standing_height: The height of the base's origin in `standing_qpos`.
        foot_heights: The height of each foot's reference point in `standing_qpos`.
        leg_length: The mean distance from a leg's first joint to its foot, when standing.
        foot_positions: From the base's origin, in the heading frame, shape (feet, 3).
        foot_jacobians: d(foot position) / d(joint position), shape (feet, 3, joints).
        gait_phases: Each foot's offset in the gait cycle, in [0, 1).
        symmetry: The left-right reflection, or None.
        asymmetries: The differences found between the left and right sides.
        pose_source: Where the standing pose came from, in words.
        stance_problems: Why the robot does not stand on its feet alone. Empty if it does.
    """

    joint_names: tuple[str, ...]
    legs: tuple[Leg, ...]
    base: int
    mass: float
    heading_rotation: np.ndarray
    default_joint_position: np.ndarray
    joint_ranges: np.ndarray
    kp: np.ndarray
    kd: np.ndarray
    torque_ranges: np.ndarray
    standing_qpos: np.ndarray
    standing_height: float
    foot_heights: np.ndarray
    leg_length: float
    foot_positions: np.ndarray
    foot_jacobians: np.ndarray
    gait_phases: np.ndarray
    symmetry: Symmetry | None
    asymmetries: tuple[str, ...]
    pose_source: str
    stance_problems: tuple[str, ...]


def derive_morphology(
    spec: mujoco.MjSpec,
    qpos: np.ndarray,
    *,
    feet: Sequence[str] | None = None,
    standing_pose: Sequence[float] | None = None,
    symmetry: bool | None = None,
    gait_phases: Sequence[float] | None = None,
) -> Morphology:
    """Derive the description of a robot. The result does not depend on the scene around it.

    Args:
        spec: A robot with a free joint and position servos. Indices refer to its compiled model.
        qpos: The file's pose, upright and facing +x.
        feet: Names of the feet's geoms or bodies, in place of the derived feet.
        standing_pose: One position for each actuator's joint, in place of the derived pose.
        symmetry: Whether to treat the robot as symmetric, in place of the test for it.
        gait_phases: One phase for each foot, in place of the derived gait.
    """
    model = _compile_on_flat_floor(spec)
    base, joints = get_base(model), get_actuated_joints(model)
    names = tuple(model.joint(joint).name or f"joint{joint}" for joint in joints)
    ranges = RobotIndices(model).joint_ranges
    positions = qpos[model.jnt_qposadr[joints]].clip(*ranges.T)
    if standing_pose is not None:
        positions = _require_length("standing_pose", standing_pose, names)
        for name, position, (low, high) in zip(names, positions, ranges, strict=True):
            if not low <= position <= high:
                raise ModelError(
                    f"standing_pose: expected {low:.4g} to {high:.4g} for joint {name!r} "
                    f"(radians or meters) but got {position:g}."
                )
    data = create_pose(model, qpos, positions)
    legs = find_legs(data, feet)
    if not legs:
        raise ModelError(
            "Found no feet: no outermost actuated link has a colliding geom. "
            "Give the feet collision geoms, or name them in the setting `feet`."
        )
    if standing_pose is None:
        stance, source = _choose_stance(data, legs)
    else:
        stance, source = simulate_stance(data, legs), "the setting standing_pose"

    data = create_pose(model, qpos, stance.joint_positions)
    reflection, asymmetries = match_sides(data, legs)
    if symmetry:
        require_involution(reflection)
    is_symmetric = not asymmetries if symmetry is None else symmetry
    foot_positions = np.array([leg.get_foot_position(data) for leg in legs])
    hips = data.xanchor[joints[[leg.actuators[0] for leg in legs]]]
    phases = compute_gait_phases(foot_positions)
    if gait_phases is not None:
        phases = _require_length("gait_phases", gait_phases, [leg.name for leg in legs]) % 1

    resting = mujoco.MjData(model)
    # Loose objects have fallen through the floor, and return to where the file has them.
    qpos_joints = np.searchsorted(model.jnt_qposadr, np.arange(model.nq), "right") - 1
    resting.qpos = np.where(
        model.body_rootid[model.jnt_bodyid[qpos_joints]] == base, stance.qpos, qpos
    )
    mujoco.mj_kinematics(model, resting)
    kp, kd = get_gains(model)
    return Morphology(
        joint_names=names,
        legs=legs,
        base=base,
        mass=float(model.body_subtreemass[base]),
        heading_rotation=data.xmat[base].reshape(3, 3).copy(),
        default_joint_position=stance.joint_positions,
        joint_ranges=ranges,
        kp=kp,
        kd=kd,
        torque_ranges=get_torque_ranges(model),
        standing_qpos=resting.qpos.copy(),
        standing_height=float(resting.xpos[base, 2]),
        foot_heights=np.array([leg.get_foot_position(resting)[2] for leg in legs]),
        leg_length=float(np.linalg.norm(foot_positions - hips, axis=1).mean()),
        foot_positions=foot_positions - data.xpos[base],
        foot_jacobians=compute_foot_jacobians(data, legs),
        gait_phases=phases,
        symmetry=reflection if is_symmetric else None,
        asymmetries=tuple(asymmetries),
        pose_source=source,
        stance_problems=stance.problems,
    )


def _choose_stance(data: mujoco.MjData, legs: Sequence[Leg]) -> tuple[Stance, str]:
    """Keep the pose in `data` if a gait can be centered on it, else search for another."""
    qpos = data.qpos.copy()
    problems = find_kinematic_problems(data, legs)
    original = simulate_stance(data, legs)
    problems += original.problems
    if not problems:
        return original, "the file"
    found = search_stance(data.model, qpos, legs)
    if len(found.problems) >= len(problems) or (found.problems and not original.problems):
        return original, "the file, since no better pose was found"
    return found, f"a search, since in the file's pose {problems[0]}"


def _compile_on_flat_floor(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile `spec` with a plane at z = 0 as the only obstacle. Indices stay the same."""
    spec = spec.copy()
    original = spec.compile()
    colliding = get_colliding_geoms(original)
    is_robot = original.body_rootid[original.geom_bodyid] == get_base(original)
    floor_bit = 1 << 30
    for geom in spec.geoms:
        if not is_robot[geom.id]:
            geom.contype = geom.conaffinity = 0
        else:
            geom.conaffinity &= ~floor_bit
            geom.contype |= floor_bit * (geom.id in colliding)
    for pair in list(spec.pairs):
        spec.delete(pair)
    spec.compiler.fusestatic = False
    blank = mujoco.MjSpec()
    spec.worldbody.add_body().add_geom(
        blank.default,
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=[0, 0, 1],
        contype=0,
        conaffinity=floor_bit,
    )
    return spec.compile()


def _require_length(setting: str, values: Sequence[float], names: Sequence[str]) -> np.ndarray:
    if len(values) != len(names):
        raise ModelError(
            f"Expected {len(names)} values for {setting} ({', '.join(names)}) "
            f"but got {len(values)}."
        )
    return np.array(values, dtype=float)
