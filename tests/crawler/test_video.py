import itertools
import os
import subprocess
import sys

import imageio_ffmpeg
import mujoco
import numpy as np
import pytest
from gymnasium.wrappers import TransformAction
from PIL import Image

from crawler import CrawlerEnv, Rollout, World, WorldSettings
from crawler.level_of_detail import reduce_detail
from crawler.opengl import create_renderer
from crawler.rendering import Camera
from crawler.video import film, write_video

pytestmark = pytest.mark.usefixtures("opengl")
HEADLESS_SCRIPT = """
import sys, crawler
env = crawler.CrawlerEnv(render_mode="rgb_array", width=64, height=48)
env.reset(), env.step([0.5] * 8)
print("OpenGL" in sys.modules, env.render().std() > 5)
"""
SMALL_SIZE = {"width": 96, "height": 64}


def create_random_policy():
    rng = np.random.default_rng(0)
    return lambda _: rng.random(8)


def test_video_follows_simulated_time_and_changes_no_trajectory(tmp_path):
    world, reference = World(), Rollout(World(), create_random_policy())
    frames = list(film(world, create_random_policy(), 1.3, **SMALL_SIZE))
    reference.run_until(world.data.time)
    np.testing.assert_array_equal(world.data.qpos, reference.world.data.qpos)

    write_video(frames, tmp_path / "-歩く a.mp4")
    count, _ = imageio_ffmpeg.count_frames_and_secs(tmp_path / "-歩く a.mp4")
    assert count / 25 == pytest.approx(1.3, abs=0.04)
    write_video(frames, "gait.gif")
    with Image.open("gait.gif") as gif:
        assert gif.n_frames * gif.info["duration"] == pytest.approx(1300, abs=40)
    with pytest.raises(FileExistsError):
        write_video(frames, "gait.gif")


def test_feet_in_contact_are_highlighted(hold_action):
    world = World()
    camera = Camera(world, "follow", 320, 240)

    def count_green_pixels(lift):
        hold_action(world, np.tile([0.5, lift], 4), 1.0)
        red, green, blue = camera.capture().astype(int).transpose(2, 0, 1)
        return ((green > red + 60) & (green > blue + 60)).sum()

    assert count_green_pixels(0.0) == 0 and count_green_pixels(0.7) > 20
    camera.close()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.avi", SMALL_SIZE, "ends in"),
        ("a.mp4", {"width": 97, "height": 64}, "even"),
        ("a.mp4", {"width": 10**6}, "16 to 4096"),
        ("a.mp4", {"camera": "missing"}, "follow, side, top"),
        ("a.mp4", {"seconds": float("nan")}, "at most 600"),
    ],
)
def test_invalid_options_leave_no_file(tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        write_video(film(World(), create_random_policy(), **options), name)
    assert not list(tmp_path.iterdir())


def test_film_applies_action_wrappers():
    action = np.full(8, 0.7)
    env = TransformAction(CrawlerEnv(), lambda _: action, None)
    expected = list(film(World(), lambda _: action, 0.2, **SMALL_SIZE))
    np.testing.assert_equal(list(film(env, create_random_policy(), 0.2, **SMALL_SIZE)), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="other platforms always have a display")
def test_opengl_is_imported_only_to_render_and_needs_no_display():
    unset = ("DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM")
    variables = {name: value for name, value in os.environ.items() if name not in unset}
    output = subprocess.check_output([sys.executable, "-c", HEADLESS_SCRIPT], env=variables)
    assert output.split() == [b"False", b"True"]


def count_arrow_pixels(frame):
    red, green, blue = frame[20:-40].astype(int).transpose(2, 0, 1)
    return ((red > 200) & (green > 100) & (blue < 60)).sum()


def test_velocity_video_goes_through_commands_unless_one_is_held(monkeypatch):
    world, commands = World(WorldSettings(robot="hexapod")), []

    def record_command(observation):
        commands.append(tuple(np.sign(world.task.command)))
        return np.zeros(12)

    with monkeypatch.context() as patch:
        patch.setattr(Camera, "capture", lambda *_: np.zeros((16, 16, 3), np.uint8))
        assert len(list(film(world, record_command, overlay=False, **SMALL_SIZE))) == 12 * 25
    assert [command for command, _ in itertools.groupby(commands)] == [
        *((1, 0, 0), (1, 0, -1), (0, 1, 0), (0, 0, 1), (-1, 0, 0), (0, 0, 0))
    ]
    assert not world.task.state["counters"]["is_command_held"]

    commands.clear()
    world.task.set_command(world.task.gait.command_range * (0, -1, 0))
    for overlay in (True, False):
        (frame,) = film(world, record_command, 0.04, width=240, height=180, overlay=overlay)
        assert (count_arrow_pixels(frame) > 10) == overlay
    list(film(world, record_command, 0.2, **SMALL_SIZE))
    assert set(commands) == {(0, -1, 0)}


def test_detailed_mesh_loses_faces_and_keeps_its_look():
    model = mujoco.MjModel.from_xml_string(
        """<mujoco><asset><mesh name="a" builtin="supertorus" params="170 0.3 1 1"/></asset>
        <worldbody><body><geom type="mesh" mesh="a" contype="0" conaffinity="0"/></body></worldbody>
        </mujoco>"""
    )
    data, images, face_count = mujoco.MjData(model), [], model.mesh_facenum[0]
    mujoco.mj_forward(model, data)
    for _ in range(2):
        with create_renderer(model, 64, 64) as renderer:
            renderer.update_scene(data)
            images.append(renderer.render().astype(int))
        reduce_detail(model, 1, 0.08)
    assert model.mesh_facenum[0] < face_count / 5
    assert np.abs(images[0] - images[1]).mean() < 0.1 * images[0].mean()
