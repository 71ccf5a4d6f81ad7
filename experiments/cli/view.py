"""`crawler view`."""

import math
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from crawler.errors import NoGraphicsError
from crawler.viewer import view
from experiments.analysis.decision_trace import create_caption_formatter
from experiments.cli.arguments import Plugins, Snapshot, Switch, require_world
from experiments.training.config import make_config
from experiments.training.env_state import freeze_normalization
from experiments.training.run import Run


def run_command(
    directory: Path | None = None,
    /,
    speed: float = 1.0,
    seconds: float = math.inf,
    show_decisions: Switch = False,
    snapshot: Snapshot = None,
    plugin: Plugins = (),
) -> None:
    """Watch a run's robot in MuJoCo's viewer. On velocity, keys steer it.

    Args:
        directory: The run directory. None: a crawler with a random policy.
        speed: Simulated seconds per real second; 0.25 is slow motion.
        seconds: Close the window after this much simulated time.
        show_decisions: Also show the policy's temperature, and the event that ended the last step.
    """
    if sys.platform == "darwin":
        _restart_under_mjpython()
    if directory is None:
        if snapshot is not None:
            raise ValueError("--snapshot requires a run directory.")
        config = make_config(agent="random")
        env = config.make_env()
        agent = config.make_agent(env)
    else:
        run = Run.open(directory, snapshot)
        require_world(run)
        env, agent = run.env, run.agent
    policy = agent.policy()
    format_caption = create_caption_formatter(policy) if show_decisions else None
    with freeze_normalization(env):
        view(env, policy, speed, seconds, format_caption)


def _restart_under_mjpython() -> None:
    """On macOS only the main thread may open a window, which MuJoCo's launcher arranges."""
    import mujoco.viewer

    if mujoco.viewer._MJPYTHON is not None:
        return
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if (launcher := shutil.which("mjpython", path=search_path)) is None:
        raise NoGraphicsError("The viewer needs mjpython on macOS: reinstall the mujoco package.")
    os.execv(launcher, [launcher, *sys.orig_argv[1:]])
