import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest

from crawler import measure_speed, model_path
from experiments import Run

SHORT_RUN = ("--decisions", 1000, "--no-video")


def test_train_eval_and_plot(cli, opengl):
    *_, summary, next_command = cli("train", "--decisions", "6e3").out.splitlines()
    assert "Falls: 0 of 5" in summary
    assert shlex.split(next_command) == ["Next:", "crawler", "view", "runs/replay-1"]
    directory = Path("runs/replay-1")
    rows = list(csv.DictReader((directory / "metrics.csv").read_text().splitlines()))
    assert [int(row["decisions"]) for row in rows] == list(range(1000, 7000, 1000))
    assert 0 < float(rows[-1]["entropy"]) < float(rows[0]["entropy"]) <= 8 * np.log(10)
    assert imageio_ffmpeg.count_frames_and_secs(directory / "gait.mp4")[0] == 6 * 25
    assert (directory / "curve.png").stat().st_size > 10_000

    report = json.loads(cli("eval", directory, "--json", "--seconds", 3, "--export", "a.csv").out)
    run = Run.open(directory)
    assert report["speed"] == pytest.approx(measure_speed(run.env, run.agent.policy, 3))
    assert report["speed"] > 0.2 and report["distance"] == pytest.approx(3 * report["speed"])
    export = np.genfromtxt("a.csv", delimiter=",", names=True)
    assert len(export) == 600 and np.abs(export["torque_rear_left_lift"]).max() <= 1.5
    cli("eval", directory, "--seconds", 1, "--timestep", 0.001, "--export", "fine.csv")
    assert len(np.genfromtxt("fine.csv", delimiter=",", names=True)) == 1000

    cli("train", *SHORT_RUN)
    cli("plot", directory, "runs/replay-2")
    assert Path("curves-1.png").exists()


def test_train_prints_falls_beside_the_speed(cli):
    output = cli("train", "--agent", "random", "--fall-degrees", 0.01, *SHORT_RUN).out
    assert "Falls: 5 of 5" in output


def test_training_works_without_opengl_libraries():
    # Make every GL binding fail at import, as it does on a machine without the libraries.
    script = """
import sys
sys.modules.update(dict.fromkeys(["OpenGL", "glfw", "dm_control"]))
from experiments.cli import main
sys.exit(main(sys.argv[1:]))
"""
    environment = {name: value for name, value in os.environ.items() if name != "MUJOCO_GL"}
    command = [sys.executable, "-c", script, "train", "--decisions", "10", "--out", "run"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0 and "apt install" in result.stderr.splitlines()[-1]
    assert Path("run/curve.png").exists() and not Path("run/gait.mp4").exists()


def test_stored_robot_outlives_its_source_file(cli, opengl):
    shutil.copy(model_path("hexapod.xml"), "六本 脚.xml")
    cli("train", "--model", "六本 脚.xml", "--forward", "+y", "--out", "実験 1", *SHORT_RUN)
    expected = cli("eval", "実験 1", "--json", "--seconds", 2).out
    Path("六本 脚.xml").unlink()
    Path("実験 1").rename("moved")
    assert cli("eval", "moved", "--json", "--seconds", 2).out == expected
    cli("record", "moved", "--out", "a.gif", "--seconds", 0.2, "--width", 64, "--height", 48)
    cli("train", "--config", "moved/config.toml", "--out", "rerun", "--no-video")
    assert Path("rerun/metrics.csv").read_text() == Path("moved/metrics.csv").read_text()


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Hopper-v5", "Blackjack-v1"])
def test_other_environments_train_and_evaluate(cli, env_id):
    cli("train", "--env", env_id, "--out", "run", "--decisions", 1000)
    assert np.isfinite(json.loads(cli("eval", "run", "--json", "--episodes", 1).out)["mean_return"])
    assert "run on a robot" in cli("record", "run", "--out", "a.mp4", status=2).err


def test_eval_prints_only_json_on_a_dm_control_task(cli, spawn):
    flags = ("--out", "run", "--decisions", 1000, "--action-repeat", 2)
    cli("train", "--env", "dm_control/cartpole-swingup-v0", *flags)
    assert Run.open("run").trainer.sim_seconds == 2000
    output, _ = spawn("eval", "run", "--json", "--episodes", 1).communicate()
    assert json.loads(output)["episodes"] == 1


def test_missing_dm_control_gives_a_message(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "dm_control.mujoco", None)
    errors = cli("train", "--env", "dm_control/walker-walk-v0", status=1).err
    assert "dm-control" in errors and "Traceback" not in errors


@pytest.mark.parametrize(
    "line", ["record --out a.mp4", "plot --out a.png", "eval --export a.csv"], ids=str
)
def test_output_file_is_not_replaced_without_overwrite(cli, v1_directory, line):
    command, flag, name = line.split()
    Path(name).write_text("mine")
    assert "--overwrite" in cli(command, v1_directory / "runs/random", flag, name, status=2).err
    assert Path(name).read_text() == "mine"


def test_train_help_starts_with_common_flags_and_shows_real_defaults(cli):
    text = " ".join(cli("train", "--help").out.replace("│", " ").split())
    assert text.index("--agent") < text.index("--seed") < text.index("--discount")
    assert "0.975" in text.split("--discount")[1].split("--")[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trian", "did you mean 'train'"),
        ("train --agnet sarsa", "--agent"),
        ("train --agent SARSA", "did you mean 'sarsa'"),
        ("train --temperature reliabilty", "did you mean 'reliability'"),
        ("train --env Pendulm-v1", "Pendulum-v1"),
        ("train --env missing:Env-v0", "missing"),
        ("train --env Pendulum-v1 --task free", "task applies to robots"),
        ("train --env Pendulum-v1 --env-kwargs gravity=2", "gravity"),
        ("train --env Pendulum-v1 --env-kwargs g", "KEY=VALUE"),
        ("train --env Pendulum-v1 --env-kwargs g=None", "config.toml"),
        ("train --env-kwargs g=2", "requires env"),
        ("train --decisions 0", "decisions = 0"),
        ("train --decisions 1.5", "whole number"),
        ("train --action-repeat 0", "action_repeat = 0"),
        ("train --seed -1", "seed = -1"),
        ("train --reward-scale nan", "reward_scale = nan"),
        ("train --state-tiles 1e9", "4096"),
        ("train --touch-on 1 --touch-off 2", "touch_off"),
        ("train --agent sarsa --selection flat --levels 2 --sweeps 5", "sweeps"),
        ("train --temperature reliability-rnn --start-diversity 0.5", "start_diversity"),
        ("train --model ''", "model"),
        ("train --model missing.xml", "missing.xml"),
        ("train --config missing.toml", "missing.toml"),
        ("train --plugin missing", "missing"),
        ("train --plugin missing.py", "missing.py"),
        ("train --init-from missing", "not a run directory"),
        ("train --resume .", "not a run directory"),
        ("eval missing", "not a run directory"),
        ("plot missing", "missing"),
        ("view --speed 0", "speed"),
        ("view --snapshot 1000", "run directory"),
        ("study selectoin", "did you mean 'selection'"),
        ("study sweeps --seeds 0", "seeds"),
        ("study sweeps --jobs 0", "jobs"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(cli, tmp_path, line, cause):
    assert cause in cli(*shlex.split(line), status=2).err
    assert not list(tmp_path.iterdir())
