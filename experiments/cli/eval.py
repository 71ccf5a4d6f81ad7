"""`crawler eval`."""

import json as json_module
import sys
from pathlib import Path
from typing import Any

import mujoco

from crawler.evaluation import STARTS, evaluate_robot
from crawler.gait_metrics import Trace, format_trace_csv
from crawler.robot.indices import describe_actuator
from crawler.robot.loading import read_robot
from crawler.velocity_evaluation import VelocityTrace, get_velocity_task, require_velocity_task
from experiments.cli.arguments import Plugins, Snapshot, Switch, refuse_existing, require_world
from experiments.training.env_state import freeze_normalization
from experiments.training.evaluation import DEFAULT_EPISODES, MAX_EPISODE_STEPS, evaluate_return
from experiments.training.run import Run
from learning.files import open_atomic

VALUE_FORMATS = {
    "speed": "{:.3f} m/s along +x",
    "distance": "{:.2f} m",
    "seconds": f"{{:g}} for each of {STARTS} starts",
    "foot_slip": "{:.3f} m/s",
    "airborne": "{:.1%} of the time",
    "on_belly": "{:.1%} of the time",
    "cost_of_transport": "{:.2f}",
    "linear_error": "{:.3f} m/s",
    "yaw_error": "{:.3f} rad/s",
    "non_foot_load": "{:.2%} of the ground load",
    "tilt_degrees": "{:.1f}",
    "standing_joint_speed": "{:.3f} rad/s at most",
    "cut_episodes": f"{{}}, at {MAX_EPISODE_STEPS:,} steps",
}


def run_command(
    directory: Path,
    /,
    seconds: float | None = None,
    episodes: int | None = None,
    json: Switch = False,
    export: Path | None = None,
    plot: Path | None = None,
    timestep: float | None = None,
    model: Path | None = None,
    randomize: Switch = False,
    overwrite: Switch = False,
    snapshot: Snapshot = None,
    plugin: Plugins = (),
) -> None:
    """Measure a run's policy, with learning off.

    Args:
        directory: The run directory.
        seconds: Simulated seconds for each start of a robot. None: 20, or 6 on velocity.
        episodes: Episodes of any other environment. None: 10.
        json: Print one JSON object.
        export: Write the first start's angles, torques and contacts to this CSV file.
        plot: On velocity, plot the commanded and actual velocity and the footfalls in this .png,
            .pdf or .svg file. None: a new tracking*.png in the run directory, or none with --json.
        timestep: Use this physics timestep instead of the run's own.
        model: Use this file instead of the run's own: the same robot in another scene.
        randomize: On velocity, vary friction, mass and gains, add latency and sensor noise, and
            push the robot.
        overwrite: Replace the files of --export and --plot.
    """
    if plot and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"Expected --plot to end in .png, .pdf or .svg but got {plot.name!r}.")
    for path in filter(None, (export, plot)):
        refuse_existing(path, overwrite)
    run = _open_run(directory, snapshot, timestep, model)
    if plot:
        require_velocity_task(require_world(run))
    velocity_traces = list[VelocityTrace]()
    if randomize:
        require_velocity_task(require_world(run)).randomizes_evaluation = True
    if run.config.is_robot or export or seconds is not None:
        if episodes is not None:
            raise ValueError("A robot is evaluated for --seconds, not for --episodes.")
        report = _evaluate_robot(run, seconds, export, velocity_traces)
    else:
        episodes = DEFAULT_EPISODES if episodes is None else episodes
        report = evaluate_return(run.env, run.agent.policy, episodes)
    if json:
        print(json_module.dumps(report))
    else:
        _print_report(report)
    if velocity_traces and (plot or not json):
        title = f"{directory.resolve().name} after {run.agent.decisions:,} decisions"
        title += f", in {model.name}" if model else ""
        title += (f", timestep {timestep:g} s" if timestep else "") + ", randomized" * randomize
        _save_plot(run, velocity_traces, title, plot)


def _save_plot(run: Run, traces: list[VelocityTrace], title: str, path: Path | None) -> None:
    # matplotlib takes long to import, and most evaluations need no plot.
    from experiments.analysis.plots import save_figure
    from experiments.analysis.velocity_plots import plot_tracking, save_without_replacing

    figure = plot_tracking(require_velocity_task(run.env), traces, title)
    if path:
        save_figure(figure, path)
    else:
        try:
            path = save_without_replacing(figure, run.directory, "tracking")
        except OSError as error:
            print(f"crawler: no plot: {error}. Name another file with --plot.", file=sys.stderr)
            return
    print(f"The plot is in {path}", file=sys.stderr)


def _open_run(
    directory: Path, snapshot: int | None, timestep: float | None, model: Path | None
) -> Run:
    changes: dict[str, Any] = {} if timestep is None else {"timestep": timestep}
    if model is None:
        return Run.open(directory, snapshot, **changes)
    original = require_world(Run.open(directory, snapshot))
    changes |= {"model": str(model.resolve()), "robot": None}
    if task := get_velocity_task(original):
        changes |= task.get_controller_settings()
    expected, actual = (
        _get_actuator_names(original.model),
        _get_actuator_names(read_robot(model)[1]),
    )
    if actual != expected:
        raise ValueError(
            f"Expected the run's actuators in {model}: {', '.join(expected)}. "
            f"Got: {', '.join(actual) or 'none'}."
        )
    return Run.open(directory, snapshot, **changes)


def _get_actuator_names(model: mujoco.MjModel) -> list[str]:
    return [describe_actuator(model, index) for index in range(model.nactuator)]


def _print_report(report: dict[str, Any]) -> None:
    commands, velocities = report.pop("commands", []), report.pop("velocities", [])
    formats = VALUE_FORMATS | ({"speed": "{:.3f} m/s at the first command"} if commands else {})
    width = max(19, max(map(len, report)) + 2)
    for name, value in report.items():
        text = "none" if value is None else formats.get(name, "{:.6g}").format(value)
        print(f"{name.replace('_', ' '):{width}}{text}")
    if commands:
        print(f"\n{'command (vx, vy, yaw)':25}mean velocity")
    for pair in zip(commands, velocities, strict=True):
        print("    ".join("".join(f"{value:7.3f}" for value in row) for row in pair))


def _evaluate_robot(
    run: Run, seconds: float | None, export: Path | None, velocity_traces: list[VelocityTrace]
) -> dict[str, Any]:
    world, traces = require_world(run), list[Trace]()
    with freeze_normalization(run.env):
        report = evaluate_robot(
            run.env, run.agent.policy, seconds, traces.append, velocity_traces.append
        )
    if export:
        export.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(export) as file:
            file.write(format_trace_csv(world, traces[0]).encode())
    return report
