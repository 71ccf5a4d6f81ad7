"""Test whether a pose stands, and search for one that does.

All functions take a model of the robot alone, facing +x, with a floor at z = 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.optimize import least_squares

from crawler.robot.actuators import GRAVITY
from crawler.robot.feet import (
    Leg,
    estimate_leg_length,
    get_actuated_joints,
    get_base,
    get_colliding_geoms,
    get_geom_name,
    get_lowest_height,
)
from crawler.robot.indices import RobotIndices

# Hip-to-foot distances to try, as fractions of a straight leg's. Soft servos need the later ones.
EXTENSIONS = (0.72, 0.8, 0.86, 0.92)
STRAIGHT_EXTENSION = 0.97
# In leg lengths: the greatest acceptable sag, and the least clearance under the trunk.
MAX_SAG, MIN_CLEARANCE = 0.09, 0.25
# The distance kept from joint limits, as a fraction of the range (of at most 2 rad).
LIMIT_MARGIN = 0.2
MAX_TILT_DEGREES = 10.0
# In units of the leg's pendulum time constant, sqrt(length / g).
SETTLE_DURATION = 10.0


@dataclass(frozen=True, eq=False)
class Stance:
    """The result of holding a pose with the servos.

    Attributes:
        joint_positions: The servos' targets, in joint coordinates.
        qpos: The state in which the robot comes to rest.
        sag: How far the base sank, in meters.
        problems: Why this is not standing. Empty if it is.
    """

    joint_positions: np.ndarray
    qpos: np.ndarray
    sag: float
    problems: tuple[str, ...]


class Knee(NamedTuple):
    """The actuators of two parallel, horizontal hinges of one leg, and the links they turn."""

    hip: int
    knee: int
    thigh: np.ndarray
    shank: np.ndarray

    @property
    def length(self) -> float:
        """The hip-to-foot distance of the straight leg."""
        return float(np.linalg.norm(self.thigh) + np.linalg.norm(self.shank))


def create_pose(
    model: mujoco.MjModel, qpos: np.ndarray, joint_positions: np.ndarray
) -> mujoco.MjData:
    """Return the state `qpos` with the given joint positions, resting on the floor."""
    data = mujoco.MjData(model)
    data.qpos = qpos
    indices = RobotIndices(model)
    data.qpos[indices.qpos_address] = joint_positions
    data.ctrl = indices.get_controls(joint_positions * indices.gear)
    data.act = data.ctrl[indices.activation_address >= 0]
    mujoco.mj_kinematics(model, data)
    data.qpos[indices.base_qpos + 2] -= get_lowest_height(data, get_colliding_geoms(model))
    mujoco.mj_forward(model, data)
    return data


def simulate_stance(data: mujoco.MjData, legs: Sequence[Leg]) -> Stance:
    """Hold the pose from `create_pose` until the robot rests, and report how it stands."""
    model = data.model
    base = get_base(model)
    length = estimate_leg_length(data, legs)
    joint_positions = data.qpos[model.jnt_qposadr[get_actuated_joints(model)]]
    start_height, start_up = data.xpos[base, 2], data.xmat[base, 6:].copy()
    step_count = int(SETTLE_DURATION * np.sqrt(length / GRAVITY) / model.opt.timestep) + 1
    mujoco.mj_step(model, data, step_count)
    mujoco.mj_forward(model, data)

    problems = []
    contacts = data.contact.geom[data.contact.efc_address >= 0]
    is_robot = model.body_rootid[model.geom_bodyid[contacts]] == base
    touching = set(contacts[is_robot & ~is_robot[:, ::-1]].tolist())
    others = touching.difference(*(leg.geoms.tolist() for leg in legs))
    if others:
        names = dict.fromkeys(get_geom_name(model, geom) for geom in sorted(others))
        problems.append(f"the floor touches {', '.join(names)}")
    if lifted := [leg.name for leg in legs if get_lowest_height(data, leg.geoms) > 0.05 * length]:
        problems.append(f"the floor does not touch {', '.join(lifted)}")
    tilt = np.degrees(np.arccos(np.clip(start_up @ data.xmat[base, 6:], -1, 1)))
    if tilt > MAX_TILT_DEGREES:
        problems.append(f"the base tilts by {tilt:.0f} degrees")
    if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
        problems.append("the simulation diverges")
    return Stance(
        joint_positions, data.qpos.copy(), start_height - data.xpos[base, 2], tuple(problems)
    )


def find_knee(data: mujoco.MjData, leg: Leg) -> Knee | None:
    """Return the hip and knee of `leg`, or None if it does not fold in a vertical plane."""
    model = data.model
    joints = get_actuated_joints(model)
    hinges = [i for i in leg.actuators if model.jnt_type[joints[i]] == mujoco.mjtJoint.mjJNT_HINGE]
    for hip, knee in combinations(hinges, 2):
        axis, knee_axis = data.xaxis[joints[[hip, knee]]]
        points = np.vstack([data.xanchor[joints[[hip, knee]]], leg.get_foot_position(data)])
        links = np.diff(points, axis=0)
        links -= np.outer(links @ axis, axis)
        is_long = np.linalg.norm(links, axis=1).min() > 0.15 * leg.extended_length
        if abs(axis @ knee_axis) > 0.9 and abs(axis[2]) < 0.7 and is_long:
            return Knee(hip, knee, *links)
    return None


def find_kinematic_problems(data: mujoco.MjData, legs: Sequence[Leg]) -> list[str]:
    """Return why no gait can be centered on the pose in `data`."""
    model = data.model
    joints = get_actuated_joints(model)
    positions, (low, high) = (
        data.qpos[model.jnt_qposadr[joints]],
        RobotIndices(model).joint_ranges.T,
    )
    margin = 0.05 * np.minimum(high - low, 2)
    problems = []
    if at_limit := [
        model.joint(joints[i]).name
        for leg in legs
        for i in leg.actuators
        if not low[i] + margin[i] <= positions[i] <= high[i] - margin[i]
    ]:
        problems.append(f"{', '.join(at_limit)} are at or past their limits")
    knees = filter(None, (find_knee(data, leg) for leg in legs))
    if any(np.linalg.norm(k.thigh + k.shank) > STRAIGHT_EXTENSION * k.length for k in knees):
        problems.append("the legs are straight")
    return problems


def search_stance(model: mujoco.MjModel, qpos: np.ndarray, legs: Sequence[Leg]) -> Stance:
    """Return the most crouched pose that stands with little sag, else the best one tried."""
    stances = []
    for extension in EXTENSIONS:
        data = create_pose(model, qpos, _solve_pose(model, qpos, legs, extension))
        stance = simulate_stance(data, legs)
        if not stance.problems and stance.sag < MAX_SAG * estimate_leg_length(data, legs):
            return stance
        stances.append(stance)
    return min(stances, key=lambda stance: (len(stance.problems), stance.sag))


def _solve_pose(
    model: mujoco.MjModel, qpos: np.ndarray, legs: Sequence[Leg], extension: float
) -> np.ndarray:
    """Return joint positions that put all feet on one plane, under a level base."""
    joints = get_actuated_joints(model)
    addresses = model.jnt_qposadr[joints]
    ranges = RobotIndices(model).joint_ranges
    neutral = qpos[addresses].clip(*ranges.T)
    for i in np.concatenate([leg.actuators for leg in legs]):
        low, high = ranges[i]
        if min(neutral[i] - low, high - neutral[i]) < 0.3 * min(high - low, np.pi):
            neutral[i] = (low + high) / 2
    data = create_pose(model, qpos, neutral)
    knees = [find_knee(data, leg) for leg in legs]
    targets = _get_foot_targets(data, legs, knees, extension)

    colliding = get_colliding_geoms(model)
    trunk = colliding[model.body_weldid[model.geom_bodyid[colliding]] == get_base(model)]
    floor = float(np.mean(targets[:, 2]))
    if len(trunk):
        clearance = MIN_CLEARANCE * estimate_leg_length(data, legs)
        floor = min(floor, get_lowest_height(data, trunk) - clearance)
    # The first pass finds the height that the joint limits allow. The second levels the feet.
    for height_weight in (1.0, 30.0):
        targets[:, 2] = floor
        for leg, knee, target in zip(legs, knees, targets, strict=True):
            _solve_leg(data, leg, knee, target, neutral, height_weight)
        floor = float(np.median([get_lowest_height(data, leg.geoms[:1]) for leg in legs]))
    # Rounding hides the differences between platforms and between mirrored legs.
    return data.qpos[addresses].round(3).clip(*ranges.T) + 0.0


def _get_foot_targets(
    data: mujoco.MjData, legs: Sequence[Leg], knees: Sequence[Knee | None], extension: float
) -> np.ndarray:
    """Return the x and y of each foot's reference point, and the z of its sole."""
    joints = get_actuated_joints(data.model)
    base = get_base(data.model)
    hips = np.array([data.xanchor[joints[leg.actuators[0]]] for leg in legs])
    targets = np.array([leg.get_foot_position(data) for leg in legs])
    mammal_leg_count = 0
    for leg, knee, target in zip(legs, knees, targets, strict=True):
        sole_depth = target[2] - get_lowest_height(data, leg.geoms[:1])
        if knee is not None:
            hip, axis = data.xanchor[joints[knee.hip]], data.xaxis[joints[knee.hip]]
            outward = np.cross(axis, [0, 0, 1])
            outward *= np.copysign(1 / np.linalg.norm(outward), outward @ (hip - hips.mean(axis=0)))
            # A mammal's foot is under its hip; an insect's is out to the side.
            angle = 0.0 if abs(axis[1]) > 0.9 else np.radians(40)
            mammal_leg_count += int(angle == 0)
            distance = extension * knee.length
            target += outward * (distance * np.sin(angle) - outward @ (target - hip))
            target[2] = hip[2] - distance * np.cos(angle)
        target[2] -= sole_depth
    if mammal_leg_count == len(legs):
        # Center the feet under the trunk's mass, so that they share the load.
        trunk = data.model.body_weldid == base
        center = np.average(data.xipos[trunk, 0], weights=data.model.body_mass[trunk] + 1e-12)
        targets[:, 0] += (center - targets[:, 0].mean()) / 2
    return targets


def _solve_leg(
    data: mujoco.MjData,
    leg: Leg,
    knee: Knee | None,
    target: np.ndarray,
    neutral: np.ndarray,
    height_weight: float,
) -> None:
    """Move the joints of `leg` in `data` so that its foot is as near `target` as they allow."""
    model = data.model
    all_joints = get_actuated_joints(model)
    joints, neutral = all_joints[leg.actuators], neutral[leg.actuators]
    low, high = RobotIndices(model).joint_ranges[leg.actuators].T
    margin = LIMIT_MARGIN * np.minimum(high - low, 2)
    low, high = low + margin, high - margin
    length = leg.extended_length
    scale = np.where(model.jnt_type[joints] == mujoco.mjtJoint.mjJNT_HINGE, 1, length)

    def compute_residuals(positions: np.ndarray) -> np.ndarray:
        data.qpos[model.jnt_qposadr[joints]] = positions
        mujoco.mj_kinematics(model, data)
        error = leg.get_foot_position(data) - target
        error[2] = height_weight * (get_lowest_height(data, leg.geoms[:1]) - target[2])
        return np.concatenate([error / length, 0.02 * (positions - neutral) / scale])

    def compute_cost(positions: np.ndarray) -> float:
        cost = float(np.linalg.norm(compute_residuals(positions)[:3]))
        if knee is None:
            return cost
        # Of two solutions, prefer the higher knee, then the one that points to the body's middle.
        hip, point = data.xanchor[all_joints[[knee.hip, knee.knee]]]
        is_outward = (point[0] - hip[0]) * (hip[0] - data.xpos[get_base(model), 0]) > 0
        return cost + 0.03 * is_outward - 0.2 * point[2] / length

    starts = [neutral]
    if knee is not None:
        is_hip, is_knee = leg.actuators == knee.hip, leg.actuators == knee.knee
        starts = [neutral + a * is_hip + b * is_knee for a, b in product((-0.7, 0.7), (-1.2, 1.2))]
    solutions = [
        least_squares(compute_residuals, start.clip(low, high), bounds=(low, high), ftol=1e-6).x
        for start in starts
    ]
    compute_residuals(min(solutions, key=compute_cost))
