"""Find what supports a robot, and the height at which it rests."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from crawler.errors import ModelError
from crawler.robot.geometry import DOWN, compute_bounding_box, compute_lowest_point
from crawler.robot.indices import RobotIndices, describe_element

MAX_SEARCH_STEPS = 2000
BISECTION_STEPS = 20
MAX_GROUND_GAP = 0.3  # of the reach: a robot lifted further than this hangs on an obstacle
HEIGHT_TOLERANCE = 1e-3  # of the reach: a start this close to the ground stays as in the file


class Ground(NamedTuple):
    """The result of `place_on_ground`."""

    floor_height: float | None
    """World z at which to add a floor, or None if the file's own geoms support the robot."""
    max_drop: float
    """See `Robot.max_drop`."""


def detect_collisions(data: mujoco.MjData) -> None:
    """Update the poses and contacts of `data`, without the cost of the constraint solver."""
    model = data.model
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_flex(model, data)
    mujoco.mj_collision(model, data)


def place_on_ground(data: mujoco.MjData, indices: RobotIndices, reach: float) -> Ground:
    """Move the robot's base vertically in `data` until the robot just touches its support."""
    model, height_address = data.model, indices.base_qpos + 2
    file_height = data.qpos[height_address]
    robot_geoms, ground_geoms = _find_colliding_geoms(model, indices)
    clearance = file_height - min(
        compute_lowest_point(data, geom) - model.geom_margin[geom] for geom in robot_geoms
    )
    ground_bottom = min((compute_lowest_point(data, geom) for geom in ground_geoms), default=np.inf)
    has_plane = (model.geom_type[ground_geoms] == mujoco.mjtGeom.mjGEOM_PLANE).any()
    height = _find_rest_height(data, indices, ground_bottom) if len(ground_geoms) else -math.inf
    floor_height, ground_gap = None, math.inf
    if height > -math.inf:
        _set_base_height(data, indices, height)
        ground_gap = _measure_ground_gap(data, robot_geoms, ground_geoms)
    if min(height - file_height, ground_gap) > MAX_GROUND_GAP * reach:
        _set_base_height(data, indices, file_height)
        raise ModelError(
            f"The robot's start pose overlaps {_describe_obstacle(data, indices)}. "
            "Move the robot or that geom."
        )
    if ground_gap == math.inf:
        if not (model.geom_contype | model.geom_conaffinity)[robot_geoms].any():
            raise ModelError(
                "The robot collides only through <pair> elements, and none has a geom under it. "
                "Add a floor with pairs, or give the feet a contype."
            )
        # Obstacles stand on the added floor instead of being buried by it.
        floor_height = float(min(file_height - clearance, ground_bottom))
        height = max(height, floor_height + clearance)
    if abs(height - file_height) <= HEIGHT_TOLERANCE * reach:
        height = file_height
    _set_base_height(data, indices, height)
    is_unbounded = floor_height is not None or has_plane
    return Ground(floor_height, math.inf if is_unbounded else height - ground_bottom + reach)


def _find_colliding_geoms(model: mujoco.MjModel, indices: RobotIndices) -> tuple[np.ndarray, ...]:
    """Return the robot's colliding geoms, and the geoms they can hit that are not loose objects."""
    is_robot = np.isin(np.arange(model.ngeom), indices.geoms)
    contype, conaffinity = model.geom_contype, model.geom_conaffinity
    robot_type = np.bitwise_or.reduce(contype[is_robot])
    robot_affinity = np.bitwise_or.reduce(conaffinity[is_robot])
    can_collide = np.where(
        is_robot, contype | conaffinity, contype & robot_affinity | conaffinity & robot_type
    ).astype(bool)
    pairs = np.column_stack([model.pair_geom1, model.pair_geom2])
    can_collide[pairs[is_robot[pairs].sum(axis=1) == 1]] = True
    free_bodies = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    is_loose = np.isin(model.body_rootid[model.geom_bodyid], free_bodies)
    return np.flatnonzero(can_collide & is_robot), np.flatnonzero(can_collide & ~is_loose)


def _set_base_height(data: mujoco.MjData, indices: RobotIndices, height: float) -> None:
    data.qpos[indices.base_qpos + 2] = height
    detect_collisions(data)


def _find_rest_height(data: mujoco.MjData, indices: RobotIndices, ground_bottom: float) -> float:
    """Return the nearest base height at which the robot touches from above, or -inf."""
    is_robot = np.zeros(data.model.ngeom + 1, bool)  # a flex has the geom index -1
    is_robot[indices.geoms] = True

    def is_penetrating(height: float) -> bool:
        _set_base_height(data, indices, height)
        contacts = data.contact
        is_external = is_robot[contacts.geom].sum(axis=1) == 1
        return bool((is_external & (contacts.dist < np.maximum(contacts.includemargin, 0))).any())

    height = float(data.qpos[indices.base_qpos + 2])
    # Small enough that the robot cannot pass through a thin floor between two trials.
    step = compute_bounding_box(data, indices.geoms)[2] / 4
    starts_inside = is_penetrating(height)
    step = max(step, 2 * abs(height - ground_bottom) / MAX_SEARCH_STEPS)
    step = step if starts_inside else -step
    for _ in range(MAX_SEARCH_STEPS):
        if is_penetrating(height + step) != starts_inside:
            break
        height += step
    else:
        if starts_inside:
            raise ModelError(
                f"At every height, the robot overlaps {_describe_obstacle(data, indices)}. "
                "Move the robot or that geom."
            )
        return -math.inf
    inside, outside = sorted([height, height + step])
    for _ in range(BISECTION_STEPS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if is_penetrating(middle) else (inside, middle)
    return outside


def _measure_ground_gap(
    data: mujoco.MjData, robot_geoms: np.ndarray, ground_geoms: np.ndarray
) -> float:
    """Return the median distance in m from the robot's lowest geoms down to the ground."""
    heights = np.array([compute_lowest_point(data, geom) for geom in robot_geoms])
    is_low = heights <= heights.min() + compute_bounding_box(data, robot_geoms)[2] / 4
    gaps = []
    for origin, height in zip(data.geom_xpos[robot_geoms[is_low]], heights[is_low], strict=True):
        distances = [_cast_ray_down(data, origin, geom) for geom in ground_geoms]
        distance = min((value for value in distances if value >= 0), default=math.inf)
        gaps.append(distance - (origin[2] - height))
    return float(np.median(gaps))


def _cast_ray_down(data: mujoco.MjData, origin: np.ndarray, geom: int) -> float:
    """Return the distance from `origin` down to `geom`, or a negative number for a miss."""
    model, position, rotation = data.model, data.geom_xpos[geom], data.geom_xmat[geom]
    size = model.geom_size[geom]
    match geom_type := mujoco.mjtGeom(model.geom_type[geom]):
        case mujoco.mjtGeom.mjGEOM_HFIELD:
            return mujoco.mj_rayHfield(model, data, geom, origin, DOWN)
        case mujoco.mjtGeom.mjGEOM_MESH | mujoco.mjtGeom.mjGEOM_SDF:
            return mujoco.mj_rayMesh(model, data, geom, origin, DOWN)
        case mujoco.mjtGeom.mjGEOM_PLANE:
            size = np.zeros(3)  # a plane collides beyond its drawn size
    return mujoco.mju_rayGeom(position, rotation, size, origin, DOWN, geom_type)


def _describe_obstacle(data: mujoco.MjData, indices: RobotIndices) -> str:
    """Name the geom that the robot penetrates most deeply."""
    contacts = data.contact
    is_robot = np.isin(contacts.geom, indices.geoms)
    deepest = np.where(is_robot.sum(axis=1) == 1, contacts.dist, np.inf).argmin()
    geom = contacts.geom[deepest][~is_robot[deepest]][0]
    name = describe_element(data.model, "geom", geom) if geom >= 0 else "a flex"
    return f"{name}, by {-1000 * contacts.dist[deepest]:.3g} mm"
