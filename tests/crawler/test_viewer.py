import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import mujoco
import numpy as np
import pytest

from crawler.viewer import (
    KEY_9,
    KEY_DOWN,
    KEY_ENTER,
    KEY_EQUAL,
    KEY_LEFT,
    KEY_MINUS,
    KEY_SPACE,
    STEERING_KEYS,
    STOP_KEYS,
    Controls,
)

WRAPPED_VIEW_SCRIPT = """
import numpy as np
from gymnasium.wrappers import TransformAction
from crawler import CrawlerEnv, OpenLoopGait, Rollout, World
from crawler.viewer import view

poses = np.random.default_rng(0).random((4, 8))
env = TransformAction(CrawlerEnv(), lambda action: 1 - action, None)
view(env, OpenLoopGait(poses, 0.4), speed=4, seconds=2)
reference, data = Rollout(World(), OpenLoopGait(1 - poses, 0.4)), env.unwrapped.data
reference.run_until(data.time)
print(data.time >= 1.99, np.array_equal(data.qpos, reference.world.data.qpos))
"""
# Sends the event that a window manager sends when the user closes a window.
CLOSE_WINDOW_SCRIPT = """
import ctypes, sys
x = ctypes.CDLL("libX11.so.6")
x.XOpenDisplay.restype, x.XInternAtom.restype = ctypes.c_void_p, ctypes.c_long
display, window = ctypes.c_void_p(x.XOpenDisplay(None)), int(sys.argv[1])
message_type = x.XInternAtom(display, b"WM_PROTOCOLS", 0)
protocol = x.XInternAtom(display, b"WM_DELETE_WINDOW", 0)
event = (ctypes.c_long * 24)(33, 0, 1, 0, window, message_type, 32, protocol)
x.XSendEvent(display, ctypes.c_long(window), 0, ctypes.c_long(0), event)
x.XSync(display, 0)
"""


def find_robot_pixels():
    screen = np.frombuffer(Path("Xvfb_screen0").read_bytes()[-800 * 600 * 4 :], np.uint8)
    blue, _, red, _ = screen.reshape(-1, 4).astype(int).T
    return np.flatnonzero(red > blue + 80)


@pytest.mark.parametrize("exit_method", ["close", "interrupt"])
def test_viewer_shows_a_moving_robot_and_exits(spawn, display, exit_method):
    process, poses = spawn("view", env=display), set()
    deadline = time.monotonic() + 120
    while len(poses) < 3:
        assert time.monotonic() < deadline, "The viewer drew no moving robot within 120 s."
        assert process.poll() is None, process.stderr.read()
        if len(pixels := find_robot_pixels()) > 200:
            poses.add(pixels.tobytes())
        time.sleep(0.2)
    if exit_method == "close":
        window = subprocess.check_output(["xdotool", "search", "--name", "MuJoCo"], env=display)
        subprocess.run(
            [sys.executable, "-c", CLOSE_WINDOW_SCRIPT, window.split()[0]], env=display, check=True
        )
    else:
        process.send_signal(signal.SIGINT)
    assert process.wait(20) == (0 if exit_method == "close" else 130)
    assert "Traceback" not in process.stderr.read()


def test_viewer_applies_wrappers_and_changes_no_trajectory(display):
    command = [sys.executable, "-c", WRAPPED_VIEW_SCRIPT]
    assert subprocess.check_output(command, env=display, text=True).split() == ["True", "True"]


def test_missing_display_gives_a_one_line_error(monkeypatch, cli):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    (line,) = cli("view", status=1).err.splitlines()
    assert "DISPLAY" in line and "crawler record" in line


def test_macos_restarts_under_mjpython(monkeypatch, cli):
    import mujoco.viewer  # noqa: F401 (before the platform is faked)

    executed_command = []

    def execv(program, arguments):
        executed_command.extend(arguments)
        raise SystemExit(0)

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(sys, "orig_argv", ["python", "bin/crawler", "view", "my run"])
    monkeypatch.setattr("shutil.which", lambda name, path=None: f"bin/{name}")
    monkeypatch.setattr(os, "execv", execv)
    cli("view", "my run")
    assert executed_command == ["bin/mjpython", "bin/crawler", "view", "my run"]


def test_keys_pause_and_change_speed():
    controls = Controls(1.0)
    for key in (KEY_SPACE, KEY_DOWN, KEY_DOWN):
        controls.handle_key(key)
    assert (controls.is_paused, controls.speed) == (True, 0.25)


def test_keys_steer_within_the_command_range():
    controls = Controls(1.0)
    for key in [*[KEY_EQUAL] * 7, KEY_MINUS, KEY_9, KEY_LEFT, KEY_LEFT]:
        controls.handle_key(key)
    assert (controls.command_shares.tolist(), controls.speed) == ([0.8, -0.2, 0.4], 1.0)
    controls.handle_key(KEY_ENTER)
    assert not controls.command_shares.any()


def test_steering_keys_are_not_shortcuts_of_mujoco():
    shortcuts = {row[2] for row in (*mujoco.mjVISSTRING, *mujoco.mjRNDSTRING)} | set("012345[]")
    assert not shortcuts & set(map(chr, (*STEERING_KEYS, *STOP_KEYS)))
