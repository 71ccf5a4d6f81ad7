import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from crawler import Rollout, World, WorldSettings
from crawler.velocity_evaluation import trace_velocity
from experiments.analysis.velocity_plots import plot_tracking


@pytest.fixture
def directory(train_run, monkeypatch):
    monkeypatch.setattr("crawler.evaluation.STARTS", 1)
    return train_run("run", 1, task="velocity")


def test_plot_shows_the_trace():
    world = World(WorldSettings(task="velocity"))
    trace = trace_velocity(Rollout(world, lambda _: np.zeros(8)), 1.0)
    all_axes = plot_tracking(world.task, [trace]).axes
    for entry, axes in enumerate(all_axes[:3]):
        actual, mean, commanded = (line.get_ydata() for line in axes.lines)
        np.testing.assert_equal(
            (actual, commanded), (trace.velocity.T[entry], trace.command.T[entry])
        )
        assert mean[-1] == pytest.approx(actual[-world.task.gait.cycle_steps :].mean())
    bar_counts = [len(bars.get_paths()) for bars in all_axes[3].collections]
    assert bar_counts == trace.touch.sum(axis=0).tolist() and min(bar_counts) > 0


def test_eval_plots_without_replacing_a_file(cli, directory, monkeypatch):
    from matplotlib.figure import Figure

    monkeypatch.setattr("experiments.analysis.velocity_plots.plot_tracking", lambda *_: Figure())
    arguments, notes = ("eval", directory, "--seconds", 1.2), directory / "tracking.png"
    assert "linear_error" in json.loads(cli(*arguments, "--json").out)
    assert not list(directory.glob("*.png"))
    notes.write_text("notes")
    for _ in range(2):
        assert "tracking-2.png" in cli(*arguments).err
    Image.open(directory / "tracking-2.png").verify()
    assert "--overwrite" in cli(*arguments, "--plot", notes, status=2).err
    assert notes.read_text() == "notes"
    json.loads(cli(*arguments, "--json", "--plot", "a.svg").out)
    assert "<svg" in Path("a.svg").read_text()

    def refuse_write(*_):
        raise PermissionError("Read-only file system")

    monkeypatch.setattr("experiments.analysis.velocity_plots.save_without_replacing", refuse_write)
    output = cli(*arguments)
    assert "linear error" in output.out and "--plot" in output.err


def test_record_holds_a_command_within_the_range(cli, directory, train_run, monkeypatch, opengl):
    commands = []
    monkeypatch.setattr(
        "crawler.rendering.draw_velocity_arrows",
        lambda *args: commands.append(args[-1][0].tolist()),
    )
    options = ("--out", "a.gif", "--seconds", 0.08, "--width", 32, "--height", 32, "--command")
    assert "within" in cli("record", directory, *options, 9, 0, 0, status=2).err
    assert "'guided'" in cli("record", train_run("guided", 1), *options, 0, 0, 0, status=2).err
    cli("record", directory, *options, -0.05, 0, 0.1)
    assert commands == [[-0.05, 0, 0.1]] * 2
