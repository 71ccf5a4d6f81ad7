"""Show a policy in MuJoCo's interactive viewer."""

import math
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import mujoco
import numpy as np

from crawler.errors import NoGraphicsError
from crawler.markers import VelocityMeter, format_time, format_velocities
from crawler.rendering import RenderState, take_snapshot
from crawler.rollout import Policy, RobotEnv, Rollout, require_world
from crawler.velocity_evaluation import get_velocity_task, hold_command

FRAME_SECONDS = 1 / 60
MAX_FRAME_SECONDS = 0.25  # a slow machine plays slowly instead of skipping
RESTART_DELAY_SECONDS = 1.0  # after a fall
MIN_SPEED, MAX_SPEED = 1 / 64, 16.0
KEY_SPACE, KEY_BACKSPACE, KEY_DOWN, KEY_UP = 32, 259, 264, 265  # GLFW's key codes
HELP_COLUMNS = (
    "Space\nUp, Down\nBackspace\nDouble-click, Ctrl + right-drag",
    "pause\nfaster, slower\nrestart\npush",
)
# MuJoCo's viewer takes every letter and the digits 0 to 5. These keys have no effect in it.
KEY_MINUS, KEY_8, KEY_9, KEY_EQUAL, KEY_ENTER, KEY_RIGHT, KEY_LEFT = 45, 56, 57, 61, 257, 262, 263
KEY_PAD_0, KEY_PAD_MINUS, KEY_PAD_PLUS = 320, 333, 334
STEERING_KEYS = {  # the entry of the command that a key changes, and the direction
    **dict.fromkeys((KEY_EQUAL, KEY_PAD_PLUS, KEY_PAD_0 + 8), (0, 1)),
    **dict.fromkeys((KEY_MINUS, KEY_PAD_MINUS, KEY_PAD_0 + 2), (0, -1)),
    **dict.fromkeys((KEY_8, KEY_PAD_0 + 7), (1, 1)),
    **dict.fromkeys((KEY_9, KEY_PAD_0 + 9), (1, -1)),
    **dict.fromkeys((KEY_LEFT, KEY_PAD_0 + 4), (2, 1)),
    **dict.fromkeys((KEY_RIGHT, KEY_PAD_0 + 6), (2, -1)),
}
STOP_KEYS = (KEY_ENTER, KEY_PAD_0 + 5)
STEERING_STEPS = 5  # key presses from zero to the limit of the command range
STEERING_HELP_COLUMNS = (
    "+, -\nLeft, Right\n8, 9\nEnter\n" + HELP_COLUMNS[0],
    "forward, backward\nturn\nstep left, right\nstand\n" + HELP_COLUMNS[1],
)
ARROW_LEGEND = (" (orange)", " (blue)")


class Controls:
    """The playback state and the command that the keyboard sets.

    Attributes:
        command_shares: The command as a share of its range, shape (3,).
    """

    def __init__(self, speed: float) -> None:
        self.speed = speed
        self.command_shares = np.zeros(3)
        self.is_paused = self.should_restart = False

    def handle_key(self, key: int) -> None:
        if key == KEY_SPACE:
            self.is_paused = not self.is_paused
        elif key == KEY_BACKSPACE:
            self.should_restart = True
        elif key in (KEY_UP, KEY_DOWN):
            self.speed = min(max(self.speed * (2 if key == KEY_UP else 0.5), MIN_SPEED), MAX_SPEED)
        elif key in STOP_KEYS:
            self.command_shares = np.zeros(3)
        elif key in STEERING_KEYS:
            entry, direction = STEERING_KEYS[key]
            step_count = round(self.command_shares[entry] * STEERING_STEPS) + direction
            self.command_shares[entry] = np.clip(step_count / STEERING_STEPS, -1, 1)


class Playback:
    """Paces rollouts by the wall clock, and draws them in a window."""

    def __init__(
        self,
        window: mujoco.viewer.Handle,
        state: RenderState,
        controls: Controls,
        seconds: float,
        format_caption: Callable[[Rollout], str] | None = None,
    ) -> None:
        self.window, self.state, self.controls = window, state, controls
        self.remaining_seconds, self.format_caption = seconds, format_caption
        with window.lock():
            window.cam.type = mujoco.mjtCamera.mjCAMERA_TRACKING
            window.cam.trackbodyid = state.world.indices.base
            window.cam.distance = 4.5 * state.world.robot.reach
            window.cam.azimuth, window.cam.elevation = 125, -22

    def is_running(self) -> bool:
        return self.window.is_running() and self.remaining_seconds > 0

    def schedule_frames(self, rollout: Rollout) -> Iterator[float]:
        """Yield the episode time of each frame and draw it, until a restart or the end."""
        controls, data = self.controls, rollout.world.data
        episode_time, previous_wall_time = 0.0, time.monotonic()
        controls.should_restart = False
        task = get_velocity_task(rollout.env)
        meter = VelocityMeter(task) if task else None
        while self.is_running() and not controls.should_restart:
            wall_time = time.monotonic()
            if not controls.is_paused:
                elapsed = min(wall_time - previous_wall_time, MAX_FRAME_SECONDS) * controls.speed
                episode_time += elapsed
                self.remaining_seconds -= elapsed
            previous_wall_time = wall_time
            # The mouse applies its force to the rendered copy.
            data.xfrc_applied = self.state.data.xfrc_applied
            if task:
                task.set_command(controls.command_shares * task.gait.command_range)
            yield episode_time
            self._draw_frame(rollout, episode_time, meter)
            time.sleep(max(0.0, wall_time + FRAME_SECONDS - time.monotonic()))
            if rollout.fallen and episode_time > data.time + RESTART_DELAY_SECONDS:
                return

    def _draw_frame(self, rollout: Rollout, seconds: float, meter: VelocityMeter | None) -> None:
        snapshot, help_columns = take_snapshot(rollout.world), HELP_COLUMNS
        playback_speed = "paused" if self.controls.is_paused else f"{self.controls.speed:g}x"
        rows = [(rollout.format_status(seconds), playback_speed)]
        if meter:
            snapshot["velocities"] = velocities = meter.sample(rollout.fallen)
            rows = [(format_time(seconds, rollout.fallen), playback_speed)]
            for (label, text), color in zip(
                format_velocities(velocities), ARROW_LEGEND, strict=True
            ):
                rows.append((label + color, text))
            help_columns = STEERING_HELP_COLUMNS
        if self.format_caption:
            rows.append((self.format_caption(rollout), ""))
        with self.window.lock():
            self.state.update(snapshot)
            self.window.user_scn.ngeom = 0
            self.state.draw_markers(self.window.user_scn)
        self.window.set_texts(
            [
                (None, mujoco.mjtGridPos.mjGRID_TOPLEFT, *map("\n".join, zip(*rows, strict=True))),
                (None, mujoco.mjtGridPos.mjGRID_BOTTOMLEFT, *help_columns),
            ]
        )
        self.window.sync()


def view(
    env: RobotEnv,
    policy: Policy,
    speed: float = 1.0,
    seconds: float = math.inf,
    format_caption: Callable[[Rollout], str] | None = None,
) -> None:
    """Play until the window is closed. On macOS, run the script with `mjpython`.

    On the task `velocity`, keys change the command.

    Args:
        policy: Its method `reset`, if it has one, is called at each restart.
        speed: Simulated seconds per real second.
        seconds: Simulated seconds after which the window closes.
        format_caption: Returns a line for each frame, to draw below the time.
    """
    if not MIN_SPEED <= speed <= MAX_SPEED:
        raise ValueError(f"Expected a speed of {MIN_SPEED} to {MAX_SPEED} but got {speed}.")
    if not seconds > 0:
        raise ValueError(f"Expected seconds > 0 but got {seconds}.")
    # Without a display, launch_passive exits the process instead of raising an exception.
    if sys.platform == "linux" and not _can_open_window():
        raise NoGraphicsError(
            "The viewer needs a display with OpenGL. Set DISPLAY (`ssh -X`), "
            "or make a video with `crawler record`."
        )
    from mujoco.viewer import launch_passive

    state, controls = RenderState(require_world(env)), Controls(speed)
    previous_threads = set(threading.enumerate())
    window = launch_passive(
        state.model,
        state.data,
        key_callback=controls.handle_key,
        show_left_ui=False,
        show_right_ui=False,
    )
    window_threads = set(threading.enumerate()) - previous_threads
    stack = ExitStack()
    try:
        if task := get_velocity_task(env):
            command = task.state["counters"][0]["held_command"].copy()
            limits = task.gait.command_range
            np.divide(command, limits, out=controls.command_shares, where=limits > 0)
            stack.enter_context(hold_command(task, command))
        playback = Playback(window, state, controls, seconds, format_caption)
        while playback.is_running():
            rollout = Rollout(env, policy)
            rollout.run(playback.schedule_frames(rollout))
            if playback.is_running() and hasattr(policy, "reset"):
                policy.reset()
    finally:
        stack.close()
        window.close()
        # The interpreter crashes if it exits while the window's thread is still drawing.
        for thread in window_threads:
            thread.join(timeout=5)


def _can_open_window() -> bool:
    try:
        import glfw
    except ImportError:
        return False
    with warnings.catch_warnings(action="ignore"):
        if not glfw.init():
            return False
        glfw.window_hint(glfw.VISIBLE, False)
        window = glfw.create_window(16, 16, "", None, None)
        glfw.default_window_hints()
        if window:
            glfw.destroy_window(window)
        return bool(window)
