"""Render a robot's standing pose with its feet and forward direction marked."""

import copy

import mujoco
import numpy as np

from crawler.opengl import create_renderer
from crawler.robot.indices import Robot

WIDTH, HEIGHT = 600, 480
# The azimuth and elevation in degrees of each panel: from the front right, and from above.
VIEWS = ((125, -15), (90, -89))
PHASE_COLORS = ((1.0, 0.75, 0.0, 0.85), (0.0, 0.8, 1.0, 0.85), (1.0, 0.3, 0.9, 0.85))
ARROW_COLOR = (0.9, 0.1, 0.1, 1.0)


def render_standing_pose(robot: Robot) -> np.ndarray:
    """Return an RGB image with one panel for each view. Feet that step together share a color."""
    morphology = robot.morphology
    if morphology is None:
        raise ValueError("Expected a robot that was loaded with starts_standing=True.")
    model = copy.copy(robot.model)
    model.vis.headlight.ambient = np.maximum(model.vis.headlight.ambient, 0.3)
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_forward(model, data)
    feet = np.array([leg.get_foot_position(data) for leg in morphology.legs])
    groups = np.unique(morphology.gait_phases, return_inverse=True)[1]
    size = max(robot.reach, float(np.linalg.norm(morphology.foot_positions, axis=1).max()))
    base = data.xpos[morphology.base]
    camera = mujoco.MjvCamera()
    camera.lookat = (base + feet.mean(axis=0)) / 2
    camera.distance = 1.3 * size / np.tan(np.radians(model.vis.global_.fovy) / 2)

    panels = []
    with create_renderer(model, WIDTH, HEIGHT) as renderer:
        for camera.azimuth, camera.elevation in VIEWS:
            renderer.update_scene(data, camera)
            renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
            for index, (foot, group) in enumerate(zip(feet, groups, strict=True)):
                color = PHASE_COLORS[group % len(PHASE_COLORS)]
                radius = max(0.08 * size, 1.3 * morphology.foot_heights[index])
                _add_marker(renderer.scene, foot, radius, color).label = str(index + 1)
            start = base + np.array([0, 0, 0.55 * size])
            mujoco.mjv_connector(
                _add_marker(renderer.scene, start, size, ARROW_COLOR),
                mujoco.mjtGeom.mjGEOM_ARROW,
                0.025 * size,
                start,
                start + np.array([1.2 * size, 0, 0]),
            )
            panels.append(renderer.render())
    return np.hstack(panels)


def _add_marker(
    scene: mujoco.MjvScene, position: np.ndarray, radius: float, color: tuple[float, ...]
) -> mujoco.MjvGeom:
    geom = scene.geoms[scene.ngeom]
    scene.ngeom += 1
    sphere, rgba = mujoco.mjtGeom.mjGEOM_SPHERE, np.array(color, np.float32)
    mujoco.mjv_initGeom(geom, sphere, np.full(3, radius), position, np.eye(3).ravel(), rgba)
    geom.category = mujoco.mjtCatBit.mjCAT_DECOR
    return geom
