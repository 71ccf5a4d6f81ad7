"""`crawler record`."""

from pathlib import Path
from typing import Annotated

import tyro

from crawler.rendering import FRAMES_PER_SECOND
from crawler.velocity_evaluation import require_velocity_task
from crawler.video import film, get_default_seconds, validate_video_size, write_video
from experiments.analysis.decision_trace import create_caption_formatter
from experiments.cli.arguments import Plugins, Snapshot, Switch, refuse_existing, require_world
from experiments.training.env_state import freeze_normalization
from experiments.training.run import Run


def run_command(
    directory: Path,
    /,
    out: Path,
    seconds: float | None = None,
    command: Annotated[
        tuple[float, float, float] | None, tyro.conf.arg(metavar="VX VY YAW")
    ] = None,
    width: int = 640,
    height: int = 360,
    camera: str = "follow",
    overlay: bool = True,
    show_decisions: Switch = False,
    overwrite: Switch = False,
    snapshot: Snapshot = None,
    plugin: Plugins = (),
) -> None:
    """Record a run's robot in real time.

    Args:
        directory: The run directory.
        out: The video file, ending in .mp4 or .gif.
        seconds: Simulated seconds, which is also the video's length. None: 6, or 12 for a video
            that goes through several commands.
        command: On velocity, hold this command, in m/s, m/s and rad/s. None: another one every 2 s.
        width: In pixels.
        height: In pixels.
        camera: A camera of the model. The crawler has follow, side and top.
        overlay: Show time, distance and speed; on velocity, the commanded and actual velocity.
        show_decisions: Also show the policy's temperature, and the event that ended the last step.
        overwrite: Replace the video if it exists.
    """
    refuse_existing(out, overwrite)
    run = Run.open(directory, snapshot)
    world = require_world(run)
    if command is not None:
        require_velocity_task(world).set_command(command)
    seconds = get_default_seconds(world) if seconds is None else seconds
    validate_video_size(out, seconds * FRAMES_PER_SECOND, width, height)
    policy = run.agent.policy()
    frames = film(
        run.env,
        policy,
        seconds,
        camera=camera,
        width=width,
        height=height,
        overlay=overlay,
        format_caption=create_caption_formatter(policy) if show_decisions else None,
    )
    with freeze_normalization(run.env):
        write_video(frames, out, overwrite)
    print(f"Wrote {out}")
