"""`crawler train`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro

from crawler import get_world
from crawler.errors import NoGraphicsError
from crawler.evaluation import STARTS
from experiments.cli.arguments import Plugins, Switch, quote_argument
from experiments.cli.dispatch import EXIT_INTERRUPTED
from experiments.cli.progress import show_progress, stop_on_signals
from experiments.cli.setting_flags import create_flags_class, get_typed_settings
from experiments.training.callbacks import Callback, TensorBoardLogger
from experiments.training.config import make_config
from experiments.training.config_files import read_settings
from experiments.training.env_state import freeze_normalization
from experiments.training.evaluation import (
    DEFAULT_EPISODES,
    MAX_EPISODE_STEPS,
    evaluate_agent,
    evaluate_return,
)
from experiments.training.flat_cost import get_flat_cost_warning
from experiments.training.plugins import load_plugins
from experiments.training.run import Run
from experiments.training.run_directory import CURVE_FILE, TENSORBOARD_DIRECTORY, VIDEO_FILE


def create_command(arguments: list[str]) -> Callable[..., int]:
    """Return `run_command` with a flag for every setting, those of loaded plugins included."""
    flags_class = create_flags_class(arguments, run_command.__annotations__)
    run_command.__annotations__["flags"] = Annotated[flags_class, tyro.conf.arg(name="")]
    return run_command


def run_command(
    flags: Any,
    config: Path | None = None,
    out: Path | None = None,
    resume: Path | None = None,
    video: bool = True,
    tensorboard: Switch = False,
    overwrite: Switch = False,
    plugin: Plugins = (),
) -> int:
    """Train an agent, and save its config, metrics, checkpoint, curve and video in a directory.

    Args:
        config: A TOML file of settings. Flags override it.
        out: The run directory. None: a new one under runs/.
        resume: Continue this run. --decisions sets a new total.
        video: Record gait.mp4 at the end.
        tensorboard: Also log the metrics to tensorboard/ in the run directory.
        overwrite: Replace the run that is in --out.
    """
    settings = get_typed_settings(flags)
    if tensorboard:
        TensorBoardLogger.require_installed()
    if resume:
        total = settings.pop("decisions", None)
        others = {"config": config, "out": out, "overwrite": overwrite}
        if extra := [*settings, *(name for name, value in others.items() if value)]:
            raise ValueError(f"--resume keeps the run's settings, so omit {', '.join(extra)}.")
        run_context = Run.resume(resume, total)
    else:
        env_module = settings.get("env", "").rpartition(":")[0]
        if env_module not in ("", "crawler", *plugin):
            load_plugins([env_module])
            plugin = (*plugin, env_module)
        if config:
            settings = read_settings(config, **settings)
        run_context = Run.create(make_config(**settings), out, overwrite)
    with run_context as run:
        run_arguments = " --plugin ".join(map(quote_argument, (str(run.directory), *plugin)))
        _train(run, tensorboard)
        if run.agent.decisions < run.config.decisions:
            print(f"Saved at {run.agent.decisions:,} decisions. To continue:")
            print(f"crawler train --resume {run_arguments}" + " --tensorboard" * tensorboard)
            return EXIT_INTERRUPTED
        _save_curve(run)
        print(f"{_summarize(run)} The run is in {run.directory}", flush=True)
        if video and run.config.is_robot:
            _save_video(run)
    print(f"Next: crawler {'view' if run.config.is_robot else 'eval'} {run_arguments}")
    return 0


def _train(run: Run, tensorboard: bool) -> None:
    initial, total = run.agent.decisions, run.config.decisions
    warnings = [get_flat_cost_warning(run.agent, total - initial)]
    if (world := get_world(run.env)) and world.robot.morphology:
        from crawler.robot.diagnostics import find_warnings  # it imports SciPy's solvers

        warnings += find_warnings(world.model, world.robot.morphology)
    for warning in filter(None, warnings):
        print(f"crawler: {warning}", file=sys.stderr)
    callbacks: list[Callback] = []
    if tensorboard:
        callbacks.append(TensorBoardLogger(run.directory / TENSORBOARD_DIRECTORY))
    try:
        with show_progress(initial, total) as progress_bar, stop_on_signals(run.trainer):
            run.train([*callbacks, progress_bar])
    except BaseException as error:
        error.add_note(f"The last good checkpoint is kept in {run.directory}.")
        raise


def _summarize(run: Run) -> str:
    if run.config.is_robot:
        report = evaluate_agent(run.agent, run.env)
        if "linear_error" in report:
            return (
                f"Linear error: {report['linear_error']:.3f} m/s. "
                f"Yaw error: {report['yaw_error']:.3f} rad/s. "
                f"Falls: {report['falls']} of {report['episodes']} episodes."
            )
        return f"Speed: {report['speed']:.3f} m/s. Falls: {report['falls']} of {STARTS} starts."
    episodes = DEFAULT_EPISODES
    has_time_limit = run.env.spec is not None and run.env.spec.max_episode_steps
    returns = run.trainer.metrics["mean_return"]
    if len(returns) and np.isnan(returns).all() and not has_time_limit:
        episodes = 1
        print(
            "crawler: no episode ended in training. Evaluating one, which is cut at "
            f"{MAX_EPISODE_STEPS:,} steps. Register max_episode_steps to cut episodes sooner.",
            file=sys.stderr,
        )
    report = evaluate_return(run.env, run.agent.policy, episodes)
    cut = f", with episodes cut at {MAX_EPISODE_STEPS:,} steps" * ("cut_episodes" in report)
    return f"Mean return: {report['mean_return']:.4g}{cut}."


def _save_curve(run: Run) -> None:
    # Imported after training, so that it starts sooner.
    from experiments.analysis.learning_curves import plot_learning_curves
    from experiments.analysis.plots import save_figure

    figure = plot_learning_curves([(run.config.agent, run.trainer.metrics, run.config.is_robot)])
    save_figure(figure, run.directory / CURVE_FILE)


def _save_video(run: Run) -> None:
    from crawler.video import film, write_video

    try:
        with freeze_normalization(run.env):
            frames = film(run.env, run.agent.policy())
            write_video(frames, run.directory / VIDEO_FILE, overwrite=True)
    except NoGraphicsError as error:
        print(f"crawler: no video: {error}", file=sys.stderr)
