"""Find a robot's legs and feet from its kinematic tree, without names or touch sensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from crawler.errors import ModelError
from crawler.robot.geometry import compute_lowest_point

# The size of a foot, as a fraction of the leg's extended length.
FOOT_SIZE = 0.12
# The hip-to-foot distance of a standing leg is about this fraction of its extended length.
STANDING_FRACTION = 0.6


@dataclass(frozen=True, eq=False)
class Leg:
    """A chain of actuated joints that ends in a foot.

    Attributes:
        name: The name of the foot's geom, else of its body.
        actuators: The actuators that move only this foot, from the base outward.
        geoms: The geoms whose contacts are the foot's. The first is the outermost.
        body: The body of `geoms[0]`.
        offset: The foot's reference point in the frame of `body`, shape (3,), in meters.
        extended_length: The summed distances between joints and to the foot, in meters.
    """

    name: str
    actuators: np.ndarray
    geoms: np.ndarray
    body: int
    offset: np.ndarray
    extended_length: float

    def get_foot_position(self, data: mujoco.MjData) -> np.ndarray:
        """Return the foot's reference point in the world frame."""
        return data.xpos[self.body] + data.xmat[self.body].reshape(3, 3) @ self.offset


def get_actuated_joints(model: mujoco.MjModel) -> np.ndarray:
    """Return the joint of each actuator."""
    return model.actuator_trnid[:, 0]


def get_base(model: mujoco.MjModel) -> int:
    """Return the root body of the actuated tree."""
    return int(model.body_rootid[model.jnt_bodyid[get_actuated_joints(model)[0]]])


def get_colliding_geoms(model: mujoco.MjModel) -> np.ndarray:
    """Return the robot's geoms that can make contact, by their bitmasks or by a `<pair>`."""
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    collides[model.pair_geom1] = collides[model.pair_geom2] = True
    return np.flatnonzero(collides & (model.body_rootid[model.geom_bodyid] == get_base(model)))


def get_geom_name(model: mujoco.MjModel, geom: int) -> str:
    """Return the name of `geom`, else of its body, else one made from its index."""
    return model.geom(geom).name or model.body(model.geom_bodyid[geom]).name or f"geom{geom}"


def get_geom_hull(data: mujoco.MjData, geom: int) -> tuple[np.ndarray, float]:
    """Return world points, shape (n, 3), and a radius: `geom` is their inflated convex hull."""
    model = data.model
    size, radius = model.geom_size[geom], 0.0
    match mujoco.mjtGeom(model.geom_type[geom]):
        case mujoco.mjtGeom.mjGEOM_SPHERE:
            points, radius = np.zeros((1, 3)), size[0]
        case mujoco.mjtGeom.mjGEOM_CAPSULE:
            points, radius = np.outer([-1, 1], [0, 0, size[1]]), size[0]
        case mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            radius = size.min()
            points = np.vstack([np.diag(size - radius), np.diag(radius - size)])
        case mujoco.mjtGeom.mjGEOM_CYLINDER:
            angles = np.arange(32) * np.pi / 8
            heights = np.repeat([-size[1], size[1]], 16)
            points = np.column_stack([size[0] * np.cos(angles), size[0] * np.sin(angles), heights])
        case mujoco.mjtGeom.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            first = model.mesh_vertadr[mesh]
            points = model.mesh_vert[first : first + model.mesh_vertnum[mesh]]
        case _:
            points = (2 * np.indices((2, 2, 2)).reshape(3, 8).T - 1) * size
    return data.geom_xpos[geom] + points @ data.geom_xmat[geom].reshape(3, 3).T, float(radius)


def get_lowest_height(data: mujoco.MjData, geoms: np.ndarray) -> float:
    """Return the world z of the lowest point of `geoms`."""
    return min(compute_lowest_point(data, geom) for geom in geoms)


def find_legs(data: mujoco.MjData, feet: Sequence[str] | None = None) -> tuple[Leg, ...]:
    """Find the legs of the robot in `data`, whose kinematics are computed in an upright pose.

    Args:
        data: The state of a model whose actuators each drive one hinge or slide joint.
        feet: Names of geoms or bodies to use as the feet, in this order. By default, each
            outermost actuated link has a foot, unless it belongs to an arm, a head or a tail.
    """
    model = data.model
    colliding = get_colliding_geoms(model)
    chains = {geom: _get_chain(model, model.geom_bodyid[geom]) for geom in colliding}
    if feet is None:
        bodies = model.jnt_bodyid[get_actuated_joints(model)]
        limbs = {_get_chain(model, body) for body in bodies}
        inner = {limb[:length] for limb in limbs for length in range(len(limb))}
        outer = dict.fromkeys(chain for chain in chains.values() if chain and chain not in inner)
        groups = [[geom for geom in colliding if chains[geom] == chain] for chain in outer]
    else:
        groups = [_find_named_geoms(model, name, chains) for name in feet]
    limb_chains = [chains[group[0]] for group in groups]
    if feet is not None and len(set(limb_chains)) < len(feet):
        raise ModelError(f"Expected one foot on each leg, but feet {list(feet)} share a leg.")
    legs = []
    for group, chain in zip(groups, limb_chains, strict=True):
        # A spine joint moves several feet, and belongs to no leg.
        own = [i for i in chain if sum(i in other for other in limb_chains) == 1]
        legs.append(_create_leg(data, own or list(chain[-1:]), group))
    return tuple(legs if feet is not None else _remove_other_limbs(data, legs))


def _get_chain(model: mujoco.MjModel, body: int) -> tuple[int, ...]:
    """Return the actuators between the world and `body`, from the base outward."""
    joints = get_actuated_joints(model)
    chain: list[int] = []
    while body:
        chain += np.flatnonzero(model.jnt_bodyid[joints] == body).tolist()
        body = model.body_parentid[body]
    return tuple(sorted(chain, key=lambda actuator: joints[actuator]))


def _find_named_geoms(
    model: mujoco.MjModel, name: str, chains: dict[int, tuple[int, ...]]
) -> list[int]:
    by_geom = [geom for geom in chains if model.geom(geom).name == name]
    by_body = [geom for geom in chains if model.body(model.geom_bodyid[geom]).name == name]
    geoms = [geom for geom in by_geom or by_body if chains[geom]]
    if not name or not geoms:
        choices = dict.fromkeys(get_geom_name(model, geom) for geom in chains if chains[geom])
        raise ModelError(
            f"feet: {name!r} is not a colliding geom or body that an actuator moves. "
            f"Choose from {', '.join(choices)}."
        )
    return geoms


def _create_leg(data: mujoco.MjData, actuators: list[int], geoms: list[int]) -> Leg:
    model = data.model
    anchors = data.xanchor[get_actuated_joints(model)[actuators]]
    # A telescoping shank has no pivot of its own, so measure from the last hinge.
    is_hinge = model.jnt_type[get_actuated_joints(model)[actuators]] == mujoco.mjtJoint.mjJNT_HINGE
    pivot = anchors[is_hinge][-1] if is_hinge.any() else data.xpos[get_base(model)]
    hulls = {geom: get_geom_hull(data, geom) for geom in geoms}
    distances = {
        geom: np.linalg.norm(points - pivot, axis=1) + radius
        for geom, (points, radius) in hulls.items()
    }
    # Of a shank and a foot that end together, the foot is the smaller.
    foot = max(geoms, key=lambda geom: distances[geom].max() - 0.02 * model.geom_rbound[geom])
    tip = hulls[foot][0][distances[foot] >= (1 - FOOT_SIZE) * distances[foot].max()]
    position = (tip.min(axis=0) + tip.max(axis=0)) / 2
    path = np.vstack([anchors, position])
    length = float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum()) + hulls[foot][1]
    parts = [
        geom
        for geom in geoms
        if geom != foot
        and (
            np.linalg.norm(hulls[geom][0] - position, axis=1).max() < FOOT_SIZE * length
            or distances[geom].max() > 0.97 * distances[foot].max()
        )
    ]
    body = int(model.geom_bodyid[foot])
    offset = data.xmat[body].reshape(3, 3).T @ (position - data.xpos[body])
    name = get_geom_name(model, foot)
    return Leg(name, np.array(actuators), np.array([foot, *parts]), body, offset, length)


def _remove_other_limbs(data: mujoco.MjData, limbs: list[Leg]) -> list[Leg]:
    """Drop limbs that end far above the others, then unpaired ones if four paired remain."""
    if not limbs:
        return limbs
    heights = np.array([limb.get_foot_position(data)[2] for limb in limbs])
    lengths = np.array([limb.extended_length for limb in limbs])
    is_low = heights - np.median(heights) < 0.5 * np.median(lengths)
    is_similar = np.abs(lengths[:, None] - lengths) < 0.2 * lengths
    is_paired = is_low & (is_similar[:, is_low].sum(axis=1) > 1)
    is_leg = is_paired if is_paired.sum() >= 4 else is_low
    return [limb for limb, keep in zip(limbs, is_leg, strict=True) if keep]


def estimate_leg_length(data: mujoco.MjData, legs: Sequence[Leg]) -> float:
    """Estimate the standing hip-to-foot distance, in meters, in any pose."""
    lengths = [leg.extended_length for leg in legs] or [data.model.stat.meansize]
    return STANDING_FRACTION * float(np.mean(lengths))


def compute_foot_jacobians(data: mujoco.MjData, legs: Sequence[Leg]) -> np.ndarray:
    """Return d(foot position) / d(joint position) in world axes, shape (feet, 3, actuators)."""
    model = data.model
    mujoco.mj_comPos(model, data)
    jacobians = np.zeros((len(legs), 3, model.nv))
    for jacobian, leg in zip(jacobians, legs, strict=True):
        mujoco.mj_jac(model, data, jacobian, None, leg.get_foot_position(data), leg.body)
    return jacobians[:, :, model.jnt_dofadr[get_actuated_joints(model)]]


def compute_gait_phases(foot_positions: np.ndarray) -> np.ndarray:
    """Return each foot's phase in [0, 1). The front left foot has phase 0.

    Neighbors around the body alternate, which is a trot on four legs and a tripod gait on six.
    An odd number of feet step in turn.

    Args:
        foot_positions: Shape (feet, 3), with x forward and y to the left.
    """
    count = len(foot_positions)
    x, y = (foot_positions - foot_positions.mean(axis=0))[:, :2].T
    rank = np.argsort(np.argsort(np.arctan2(y, x) % (2 * np.pi)))
    return rank * (count // 2) % count / count
