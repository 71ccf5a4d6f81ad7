"""Draw the feet in contact, and the commanded and the actual velocity, into a rendered scene."""

from collections import deque
from itertools import pairwise

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from crawler.tasks.velocity import VelocityTask

TOUCH_RGBA = (0.3, 1.0, 0.35, 1.0)
COMMAND_RGBA, VELOCITY_RGBA = (1.0, 0.4, 0.0, 1.0), (0.2, 0.85, 1.0, 1.0)
# In units of the robot's reach. Lengths are those at the limit of the command range.
ARROW_HEIGHT, ARROW_SPACING, ARROW_LENGTH, ARROW_RADIUS = 0.42, 0.08, 1.1, 0.018
ARC_RADIUS, FOOT_MARKER_RADIUS = 0.55, 0.075
ARC_ANGLE, ARC_SEGMENTS = 0.75 * np.pi, 8
MIN_SHARE, MAX_SHARE = 0.04, 2.0  # of the command range; a shorter arrow is not drawn


class VelocityMeter:
    """Averages the base's velocity over one gait cycle, within which it oscillates."""

    def __init__(self, task: VelocityTask) -> None:
        self._task = task
        self._samples: deque[tuple[float, np.ndarray]] = deque()

    def sample(self, has_fallen: bool = False) -> np.ndarray:
        """Return the command and the actual velocity, shape (2, 3). Call it once per frame."""
        task, samples = self._task, self._samples
        time = task.world.data.time
        if not samples or time > samples[-1][0]:
            samples.append((time, task.velocity))
        while samples[0][0] <= time - task.gait.period + 1e-6:
            samples.popleft()
        mean = np.mean([velocity for _, velocity in samples], axis=0)
        return np.array([task.command, np.zeros(3) if has_fallen else mean])


def format_time(seconds: float, has_fallen: bool) -> str:
    """Return the status line of a steered robot, whose distance along +x means nothing."""
    return f"{seconds:.1f} s" + "   fallen" * has_fallen


def format_velocities(velocities: np.ndarray) -> list[tuple[str, str]]:
    """Return a label and a text for each row of `VelocityMeter.sample`."""
    return [
        (label, f"{vx:+z.2f}  {vy:+z.2f} m/s   {yaw_rate:+z.2f} rad/s")
        for label, (vx, vy, yaw_rate) in zip(("command", "actual"), velocities, strict=True)
    ]


def draw_foot_markers(scene: mujoco.MjvScene, positions: np.ndarray, reach: float) -> None:
    """Add a sphere at each row of `positions`, shape (feet, 3)."""
    for position in positions:
        geom = _add_geom(scene, TOUCH_RGBA)
        geom.pos, geom.size = position, np.full(3, FOOT_MARKER_RADIUS * reach)


def draw_velocity_arrows(
    scene: mujoco.MjvScene, data: mujoco.MjData, task: VelocityTask, velocities: np.ndarray
) -> None:
    """Add an arrow for the linear part of each row of `velocities`, and an arc for its yaw rate."""
    reach, base, limits = task.world.robot.reach, task.world.indices.base, task.gait.command_range
    forward = data.xmat[base].reshape(3, 3) @ task.morphology.heading_rotation[0]
    heading = np.arctan2(forward[1], forward[0])
    parameters = task.buffers.parameters[0]
    for row, (vx, vy, yaw_rate) in enumerate(velocities):
        rgba = (COMMAND_RGBA, VELOCITY_RGBA)[row]
        origin = data.xpos[base] + [0, 0, reach * (ARROW_HEIGHT + (1 - row) * ARROW_SPACING)]
        share = min(np.hypot(vx, vy) / parameters["speed_unit"], MAX_SHARE)
        if share > MIN_SHARE:
            offset = _get_directions([heading + np.arctan2(vy, vx)]) * share * ARROW_LENGTH * reach
            _draw_path(scene, np.vstack([origin, origin + offset]), ARROW_RADIUS * reach, rgba)
        share = np.clip(
            yaw_rate / (limits[2] or parameters["yaw_rate_unit"]), -MAX_SHARE, MAX_SHARE
        )
        if abs(share) > MIN_SHARE:
            angles = heading + np.linspace(0, share * ARC_ANGLE, ARC_SEGMENTS + 1)
            points = origin + _get_directions(angles) * ARC_RADIUS * reach
            _draw_path(scene, points, ARROW_RADIUS * reach, rgba)


def _get_directions(angles: ArrayLike) -> np.ndarray:
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])


def _draw_path(scene: mujoco.MjvScene, points: np.ndarray, radius: float, rgba: tuple) -> None:
    """Add a line through `points` that ends in an arrowhead of a fixed size."""
    for start, end in pairwise(points):
        mujoco.mjv_connector(
            _add_geom(scene, rgba), mujoco.mjtGeom.mjGEOM_CAPSULE, radius, start, end
        )
    direction = (end - start) / np.linalg.norm(end - start)
    for side in (-1, 1):
        barb = end + radius * (side * 4 * np.cross(direction, [0, 0, 1]) - 6 * direction)
        mujoco.mjv_connector(
            _add_geom(scene, rgba), mujoco.mjtGeom.mjGEOM_CAPSULE, radius, end, barb
        )


def _add_geom(scene: mujoco.MjvScene, rgba: tuple) -> mujoco.MjvGeom:
    geom = scene.geoms[scene.ngeom]
    scene.ngeom += 1
    mujoco.mjv_initGeom(
        geom,
        mujoco.mjtGeom.mjGEOM_SPHERE,
        np.ones(3),
        np.zeros(3),
        np.eye(3).ravel(),
        np.array(rgba, np.float32),
    )
    geom.category, geom.emission = mujoco.mjtCatBit.mjCAT_DECOR, 0.25
    return geom
