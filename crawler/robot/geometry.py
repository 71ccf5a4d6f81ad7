"""Sizes and poses of a robot's geoms."""

import mujoco
import numpy as np

DOWN = np.array([0.0, 0.0, -1.0])


def rotate_yaw(pose: np.ndarray, degrees: float) -> None:
    """Rotate a free joint's qpos, shape (7,), about world +z at its own position, in place."""
    half_angle, quaternion = np.radians(degrees) / 2, pose[3:7]
    yaw = np.array([np.cos(half_angle), 0, 0, np.sin(half_angle)])
    mujoco.mju_mulQuat(quaternion, yaw, quaternion / np.linalg.norm(quaternion))


def compute_geom_reaches(data: mujoco.MjData, base: int, geoms: np.ndarray) -> np.ndarray:
    """Return each geom's distance in m from the base, or its bounding radius if that is larger.

    The distance is to the center of the geom, or to the farther end of a capsule's axis.
    """
    model = data.model
    centers = data.geom_xpos[geoms] - data.xpos[base]
    is_capsule = model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_CAPSULE
    axes = data.geom_xmat[geoms][:, 2::3] * (is_capsule * model.geom_size[geoms, 1])[:, None]
    distances = np.linalg.norm([centers + axes, centers - axes], axis=2).max(axis=0)
    return np.maximum(distances, model.geom_rbound[geoms])


def compute_bounding_box(data: mujoco.MjData, geoms: np.ndarray) -> np.ndarray:
    """Return the size in m, shape (3,), of a world-aligned box that contains `geoms`."""
    rotations, boxes = data.geom_xmat[geoms].reshape(-1, 3, 3), data.model.geom_aabb[geoms]
    centers = data.geom_xpos[geoms] + np.einsum("gij,gj->gi", rotations, boxes[:, :3])
    half_sizes = np.einsum("gij,gj->gi", np.abs(rotations), boxes[:, 3:])
    return (centers + half_sizes).max(axis=0) - (centers - half_sizes).min(axis=0)


def compute_lowest_point(data: mujoco.MjData, geom: int) -> float:
    """Return the world z in m of a geom's lowest point. For a plane, that of its origin."""
    model = data.model
    up, size = data.geom_xmat[geom, 6:], model.geom_size[geom]
    match mujoco.mjtGeom(model.geom_type[geom]):
        case mujoco.mjtGeom.mjGEOM_PLANE:
            depth = 0.0
        case mujoco.mjtGeom.mjGEOM_SPHERE:
            depth = size[0]
        case mujoco.mjtGeom.mjGEOM_CAPSULE:
            depth = size[0] + size[1] * abs(up[2])
        case mujoco.mjtGeom.mjGEOM_CYLINDER:
            depth = size[0] * np.hypot(up[0], up[1]) + size[1] * abs(up[2])
        case mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            depth = np.linalg.norm(size * up)
        case mujoco.mjtGeom.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            first = model.mesh_vertadr[mesh]
            depth = -(model.mesh_vert[first : first + model.mesh_vertnum[mesh]] @ up).min()
        case _:
            depth = np.abs(up) @ model.geom_aabb[geom, 3:] - up @ model.geom_aabb[geom, :3]
    return float(data.geom_xpos[geom, 2] - depth)
