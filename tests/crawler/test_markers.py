import mujoco
import numpy as np
import pytest

from crawler import Rollout, World, WorldSettings
from crawler.markers import ARC_SEGMENTS, VelocityMeter, draw_velocity_arrows
from crawler.robot.geometry import rotate_yaw


@pytest.fixture(scope="module")
def world():
    return World(WorldSettings(robot="hexapod"))


def test_arrows_are_in_the_heading_frame(world):
    world.reset(np.random.default_rng(0))
    rotate_yaw(world.data.qpos[:7], 90)
    mujoco.mj_forward(world.model, world.data)
    scene, origin = mujoco.MjvScene(world.model, 100), world.data.qpos[:2]
    velocities = world.task.gait.command_range * np.array([[0, 1, 0], [0, 0, 2 / 3]])
    draw_velocity_arrows(scene, world.data, world.task, velocities)
    assert scene.ngeom == 3 + ARC_SEGMENTS + 2

    # The robot faces +y, so its left is -x, and a quarter turn to the left ends there too.
    for geom, tolerance in ((scene.geoms[0], 0.01), (scene.geoms[2 + ARC_SEGMENTS], 0.11)):
        offset = geom.pos[:2] - origin
        np.testing.assert_allclose(offset / np.linalg.norm(offset), [-1, 0], atol=tolerance)


def test_meter_averages_the_latest_gait_cycle(world):
    task, rng, velocities = world.task, np.random.default_rng(0), []
    rollout, meter = Rollout(world, lambda _: rng.uniform(-1, 1, 12)), VelocityMeter(world.task)
    for step in range(1, 3 * task.gait.cycle_steps):
        rollout.run_until(step * world.control_period)
        velocities.append(task.velocity)
        meter.sample()
    expected = [task.command, np.mean(velocities[-task.gait.cycle_steps :], axis=0)]
    np.testing.assert_allclose(meter.sample(), expected)
