"""Record a policy as MP4 or GIF, in simulated time."""

import itertools
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crawler.markers import (
    COMMAND_RGBA,
    VELOCITY_RGBA,
    VelocityMeter,
    format_time,
    format_velocities,
)
from crawler.rendering import FRAMES_PER_SECOND, Camera, Snapshot, take_snapshot
from crawler.rollout import Policy, RobotEnv, Rollout, require_world
from crawler.velocity_evaluation import get_commands, get_velocity_task, hold_command

DEFAULT_SECONDS, MAX_SECONDS = 6.0, 600
# Rows of `get_commands`: forward, along a curve, sideways, turning, backward and standing.
COMMAND_SEQUENCE = [0, 5, 3, 4, 2, 6]
SECONDS_PER_COMMAND = 2
MAX_GIF_PIXELS = 500_000_000
TEXT_OUTLINE: dict[str, Any] = {"stroke_width": 2, "stroke_fill": 0}
GIF_FILTER = "split[a][b];[a]palettegen=64[p];[b][p]paletteuse=dither=none"
ENCODINGS = {
    ".mp4": {"codec": "libx264", "output_params": ["-crf", "23", "-preset", "veryfast"]},
    ".gif": {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", GIF_FILTER]},
}


def film(
    env: RobotEnv,
    policy: Policy,
    seconds: float | None = None,
    *,
    camera: str = "follow",
    width: int = 640,
    height: int = 360,
    overlay: bool = True,
    title: str = "",
    seed: int = 0,
    format_caption: Callable[[Rollout], str] | None = None,
) -> Iterator[np.ndarray]:
    """Yield RGB frames of shape (height, width, 3), at 25 per simulated second of one rollout.

    On the task `velocity` the command changes every 2 s, unless `task.set_command` holds one.

    Args:
        seconds: None: the result of `get_default_seconds`.
        overlay: Whether to draw the time, distance and speed. On `velocity`, the time, and the
            commanded and the actual velocity as text and as arrows.
        title: Text to draw above them.
        format_caption: Returns a line for each frame, to draw below the time.
    """
    seconds = get_default_seconds(env) if seconds is None else seconds
    if not 0 < seconds <= MAX_SECONDS:
        raise ValueError(f"Expected seconds above 0 and at most {MAX_SECONDS} but got {seconds}.")
    with ExitStack() as stack:
        renderer = stack.enter_context(closing(Camera(require_world(env), camera, width, height)))
        font = ImageFont.load_default(max(10, min(height // 18, width // 26)))
        task, commands = get_velocity_task(env), _get_command_sequence(env)
        if task and commands:
            stack.enter_context(hold_command(task, commands[0]))
        rollout = Rollout(env, policy, seed)
        for snapshot, status, caption in _sample_frames(rollout, seconds, commands, format_caption):
            velocities = snapshot.get("velocities")
            if not overlay:
                snapshot.pop("velocities", None)
            image = Image.fromarray(renderer.capture(snapshot))
            text = "\n".join(filter(None, [title, status if overlay else "", caption]))
            ImageDraw.Draw(image).text((8, 6), text, "white", font, **TEXT_OUTLINE)
            if overlay and velocities is not None:
                _draw_velocity_text(image, font, velocities)
            yield np.asarray(image)


def get_default_seconds(env: RobotEnv) -> float:
    """Return 6, or the 12 s in which a video goes through every command once."""
    return SECONDS_PER_COMMAND * len(_get_command_sequence(env)) or DEFAULT_SECONDS


def _get_command_sequence(env: RobotEnv) -> list[np.ndarray]:
    task = get_velocity_task(env)
    if task is None or task.state["counters"][0]["is_command_held"]:
        return []
    return list(get_commands(task)[COMMAND_SEQUENCE])


def _draw_velocity_text(image: Image.Image, font: Any, velocities: np.ndarray) -> None:
    """Write each velocity in the color of its arrow, at the bottom left."""
    draw, rows = ImageDraw.Draw(image), format_velocities(velocities)
    for index, rgba in enumerate((COMMAND_RGBA, VELOCITY_RGBA)):
        top = image.height - 6 - 1.25 * font.size * (len(rows) - index)
        color = tuple(round(255 * channel) for channel in rgba[:3])
        for left, text in zip((8, 8 + 5 * font.size), rows[index], strict=True):
            draw.text((left, top), text, color, font, **TEXT_OUTLINE)


def _sample_frames(
    rollout: Rollout,
    seconds: float,
    commands: list[np.ndarray],
    format_caption: Callable[[Rollout], str] | None,
) -> Iterator[tuple[Snapshot, str, str]]:
    # Frames fall due inside env.step, where this generator cannot yield, so they are queued.
    queue: deque[tuple[Snapshot, str, str]] = deque()
    task = get_velocity_task(rollout.env)
    meter = VelocityMeter(task) if task else None

    def sample_frame_times() -> Iterator[float]:
        for index in range(max(1, round(seconds * FRAMES_PER_SECOND))):
            yield (time := index / FRAMES_PER_SECOND)
            snapshot, status = take_snapshot(rollout.world), rollout.format_status(time)
            if meter:
                snapshot["velocities"] = meter.sample(rollout.fallen)
                status = format_time(time, rollout.fallen)
            queue.append((snapshot, status, format_caption(rollout) if format_caption else ""))
            if task and commands:
                task.set_command(commands[int(time / SECONDS_PER_COMMAND) % len(commands)])

    for _ in rollout.iterate_steps(sample_frame_times()):
        while queue:
            yield queue.popleft()
    yield from queue


def validate_video_size(path: Path, frame_count: float, width: int, height: int) -> None:
    """Raise ValueError unless the format that the suffix of `path` names can hold the video."""
    suffix = path.suffix.lower()
    if suffix not in ENCODINGS:
        raise ValueError(
            f"Expected a file name that ends in {' or '.join(ENCODINGS)} but got {path.name!r}."
        )
    if suffix == ".mp4" and (width % 2 or height % 2):
        raise ValueError(f"An MP4 needs an even width and height, but got {width} x {height}.")
    # ffmpeg holds a whole GIF in memory to compute its palette.
    if suffix == ".gif" and frame_count * width * height > MAX_GIF_PIXELS:
        raise ValueError(
            f"A GIF has at most {MAX_GIF_PIXELS:,} pixels over all frames. Reduce its length or "
            "size, or write an MP4."
        )


def write_video(frames: Iterable[np.ndarray], path: Path | str, overwrite: bool = False) -> None:
    """Encode RGB frames at 25 per second as MP4 or GIF. The file is written atomically."""
    path = Path(path)
    validate_video_size(path, 0, 0, 0)
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass overwrite=True.")
    frames = iter(frames)
    first_frame = next(frames, None)
    if first_frame is None:
        raise ValueError("Expected at least one frame but got none.")
    height, width, _ = first_frame.shape
    validate_video_size(path, 1, width, height)
    path.parent.mkdir(parents=True, exist_ok=True)
    suffix = path.suffix.lower()
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
        temporary_path = Path(temporary_directory).resolve() / f"video{suffix}"
        encoder = imageio_ffmpeg.write_frames(
            str(temporary_path),
            (width, height),
            fps=FRAMES_PER_SECOND,
            quality=None,
            macro_block_size=1,
            ffmpeg_log_level="error",
            **ENCODINGS[suffix],
        )
        with closing(encoder):
            encoder.send(None)
            for frame_count, frame in enumerate(itertools.chain([first_frame], frames), 1):
                validate_video_size(path, frame_count, width, height)
                encoder.send(np.ascontiguousarray(frame))
        # imageio-ffmpeg drops ffmpeg's exit status, so only the output reveals a full disk.
        if not temporary_path.exists() or _count_frames(temporary_path) != frame_count:
            raise OSError(f"Could not write {path}. Check whether the disk is full.")
        temporary_path.replace(path)


def _count_frames(path: Path) -> int:
    try:
        return imageio_ffmpeg.count_frames_and_secs(path)[0]
    except RuntimeError:
        return 0
