"""Render a world from a copy of its state, so that rendering never changes a trajectory."""

import copy
import functools

import mujoco
import numpy as np

from crawler.config import validate_choice
from crawler.errors import NoGraphicsError
from crawler.level_of_detail import reduce_detail
from crawler.markers import TOUCH_RGBA, draw_foot_markers, draw_velocity_arrows
from crawler.opengl import create_renderer
from crawler.tasks.velocity import VelocityTask
from crawler.world import World

FRAMES_PER_SECOND = 25  # 40 ms, which a GIF can represent exactly
MIN_PIXELS, MAX_PIXELS = 16, 4096
MESH_CELL_SIZE = 3.5  # in reaches over image height: about one pixel in the camera `follow`
DATA_FIELDS = ("time", "qpos", "qvel", "ctrl", "act", "mocap_pos", "mocap_quat")
EDITABLE_MODEL_FIELDS = ("body_pos", "body_quat", "geom_pos", "geom_quat", "geom_size", "geom_rgba")

type Snapshot = dict[str, np.ndarray]
"""A result of `VelocityMeter.sample` under the optional key `velocities` is drawn as arrows."""


def take_snapshot(world: World) -> Snapshot:
    """Copy the part of the world's state that a frame shows."""
    fields = {name: np.array(getattr(world.data, name)) for name in DATA_FIELDS}
    return {**fields, "touch_bits": world.touch_bits}


class RenderState:
    """A copy of a world's model and state, in which a foot in contact is highlighted."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.model = copy.copy(world.model)
        self.data = mujoco.MjData(self.model)
        if not world.robot.morphology:
            self.model.site_group[world.indices.touch_sites] = 0
        self.update()

    def update(self, snapshot: Snapshot | None = None) -> None:
        """Load `snapshot`, or else the world's current state."""
        self._snapshot = snapshot = snapshot or take_snapshot(self.world)
        for name in DATA_FIELDS:
            setattr(self.data, name, snapshot[name])
        for name in EDITABLE_MODEL_FIELDS:
            setattr(self.model, name, getattr(self.world.model, name))
        if not self.world.robot.morphology:
            sites = self.world.indices.touch_sites
            self.model.site_rgba[sites] = np.outer(snapshot["touch_bits"], TOUCH_RGBA)
        mujoco.mj_forward(self.model, self.data)

    def draw_markers(self, scene: mujoco.MjvScene) -> None:
        """Add to `scene` what the model has no element for."""
        robot, task, snapshot = self.world.robot, self.world.task, self._snapshot
        if robot.morphology:  # its feet need no touch sensors, and so have no sites
            feet = np.array([leg.get_foot_position(self.data) for leg in robot.morphology.legs])
            draw_foot_markers(scene, feet[snapshot["touch_bits"]], robot.reach)
        if "velocities" in snapshot and isinstance(task, VelocityTask):
            draw_velocity_arrows(scene, self.data, task, snapshot["velocities"])


class Camera:
    """Renders a world offscreen through one of its model's cameras."""

    def __init__(self, world: World, name: str, width: int, height: int) -> None:
        names = [world.model.camera(i).name for i in range(world.model.ncam)]
        validate_choice("camera", name, names)
        if not MIN_PIXELS <= min(width, height) <= max(width, height) <= MAX_PIXELS:
            raise ValueError(
                f"Expected a width and height of {MIN_PIXELS} to {MAX_PIXELS} pixels "
                f"but got {width} x {height}."
            )
        self._camera_index = names.index(name)
        self._state = RenderState(world)
        cell_size = MESH_CELL_SIZE * world.robot.reach / min(width, height)
        reduce_detail(self._state.model, world.indices.base, cell_size)
        self._renderer = create_renderer(self._state.model, width, height)

    def capture(self, snapshot: Snapshot | None = None) -> np.ndarray:
        """Render `snapshot`, or else the current state, as RGB of shape (height, width, 3)."""
        self._state.update(snapshot)
        self._renderer.update_scene(self._state.data, self._camera_index)
        self._state.draw_markers(self._renderer.scene)
        return self._renderer.render()

    def close(self) -> None:
        """Free the OpenGL context."""
        self._renderer.close()


@functools.cache
def is_rendering_available() -> bool:
    """Return whether offscreen rendering works in this process."""
    try:
        create_renderer(mujoco.MjModel.from_xml_string("<mujoco/>"), MIN_PIXELS, MIN_PIXELS).close()
    except NoGraphicsError:
        return False
    return True
