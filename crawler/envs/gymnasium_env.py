"""The Gymnasium adapter."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import mujoco
import numpy as np

from crawler.config import validate_choice
from crawler.rendering import FRAMES_PER_SECOND, Camera
from crawler.settings import WorldSettings
from crawler.tasks.layout import ObservationLayout
from crawler.transition import RewardFunction
from crawler.world import World


class ObservationBox(gymnasium.spaces.Box):
    """A Box whose mask `binary` tells learners which entries are only ever 0 or 1."""

    def __init__(self, layout: ObservationLayout) -> None:
        super().__init__(layout.low, layout.high, dtype=np.float64)
        self.binary = layout.binary


class CrawlerEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """A `World` as a Gymnasium environment.

    Args:
        render_mode: `rgb_array` renders the current state. `rgb_array_list` renders the frames
            since the last call, at 25 per simulated second however long the steps are.
        reward: Replaces the task's reward.
        camera: The name of a camera in the model.
        width: Image width in pixels.
        height: Image height in pixels.
        settings: The keywords of `WorldSettings`.
    """

    metadata = {
        "render_modes": ["rgb_array", "rgb_array_list"],
        "render_fps": FRAMES_PER_SECOND,
    }

    def __init__(
        self,
        render_mode: str | None = None,
        reward: RewardFunction | None = None,
        camera: str = "follow",
        width: int = 640,
        height: int = 480,
        **settings: Any,
    ) -> None:
        if render_mode is not None:
            validate_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.world = world = World(WorldSettings(**settings), reward)
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "defaults_profile": world.settings.defaults_profile}
        if render_mode == "rgb_array" and world.control_period:
            self.metadata["render_fps"] = 1 / world.control_period
        low, high = world.task.action_bounds
        self.action_space = gymnasium.spaces.Box(low, high, (world.joint_count,), np.float64)
        self.observation_space = ObservationBox(world.task.layout)
        self._camera_arguments = (camera, width, height)
        self._camera: Camera | None = None
        self._frames: list[np.ndarray] = []
        self._frame_count = 0

    def __getstate__(self) -> dict[str, Any]:
        # An OpenGL context cannot be copied. The copy creates its own when it renders.
        return {**vars(self), "_camera": None}

    @property
    def model(self) -> mujoco.MjModel:
        """The simulated model. Edits take effect in the next step, and copies keep them."""
        return self.world.model

    @property
    def data(self) -> mujoco.MjData:
        """The simulation state."""
        return self.world.data

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        observation = self.world.reset(self.np_random)
        self._frames, self._frame_count = [], 0
        if self.render_mode == "rgb_array_list":
            self._capture_due_frames()
        return observation, {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self.render_mode == "rgb_array_list":
            with self.world.attach_observer(self._capture_due_frames):
                transition = self.world.step(action)
            self._capture_due_frames()
        else:
            transition = self.world.step(action)
        observation, reward, duration, event, terminated, truncated, _, _, _, terms = transition
        info = {"duration": duration, "event": event, "reward_terms": terms}
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode == "rgb_array_list":
            frames, self._frames = self._frames, []
            return frames
        return self._capture_frame() if self.render_mode else None

    def close(self) -> None:
        if self._camera:
            self._camera.close()
            self._camera = None

    def get_state(self) -> dict[str, np.ndarray]:
        """Return all that the next step depends on."""
        return self.world.get_state()

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Restore a state from `get_state`."""
        self.world.set_state(state)
        self._frame_count = int(self.data.time * FRAMES_PER_SECOND) + 1

    def _capture_frame(self) -> np.ndarray:
        self._camera = self._camera or Camera(self.world, *self._camera_arguments)
        return self._camera.capture()

    def _capture_due_frames(self) -> int:
        while (
            step_count := self.world.count_steps_until(self._frame_count / FRAMES_PER_SECOND)
        ) <= 0:
            self._frames.append(self._capture_frame())
            self._frame_count += 1
        return step_count


def get_world(env: Any) -> World | None:
    """Return the world of a `World` or of a wrapped `CrawlerEnv`, or None for anything else."""
    if isinstance(env, World):
        return env
    unwrapped = getattr(env, "unwrapped", None)
    return unwrapped.world if isinstance(unwrapped, CrawlerEnv) else None
