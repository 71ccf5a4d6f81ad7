import json
import re
import shutil

import pytest

import crawler
from experiments import Run

SETTINGS = {"task": "velocity", "randomize": True, "hidden_units": 16, "learning_starts": 200}


def test_run_resumes_bit_for_bit(train_run, assert_equal_runs):
    train_run("whole", 1000, **SETTINGS)
    train_run("parts", 450, **SETTINGS)
    with Run.resume("parts", 1000) as run:
        run.train()
    assert_equal_runs("whole", "parts")


def test_summary_and_eval_agree_and_options_change_the_physics(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("crawler.evaluation.STARTS", 1)
    monkeypatch.setattr("crawler.evaluation.COMMAND_SECONDS", 1.2)
    flags = "--task velocity --randomize --hidden-units 16 --decisions 1000 --no-video --out run"
    summary = cli("train", *flags.split()).out

    def evaluate(*arguments):
        return json.loads(cli("eval", "run", "--json", *arguments).out)

    error = float(re.search(r"Linear error: ([\d.]+) m/s", summary)[1])
    nominal = evaluate()
    assert nominal["linear_error"] == pytest.approx(error, abs=5e-4)
    assert evaluate("--randomize")["velocities"] != nominal["velocities"]

    for name in ("scene.xml", "crawler.xml"):
        shutil.copy(crawler.model_path(name), tmp_path)
    same = evaluate("--model", "scene.xml")
    assert same["linear_error"] == pytest.approx(nominal["linear_error"], abs=2e-3)
    robot = tmp_path / "crawler.xml"
    robot.write_text(robot.read_text().replace('mass="0.8"', 'mass="1.6"'))
    heavier = evaluate("--model", "scene.xml")
    assert heavier["velocities"] != same["velocities"]
    assert heavier["commands"] == nominal["commands"]
    result = cli("eval", "run", "--model", crawler.model_path("hexapod.xml"), status=2)
    assert "Expected the run's actuators" in result.err


def test_randomized_evaluation_needs_the_velocity_task(cli, train_run):
    train_run("run", 10, agent="random")
    assert "task 'velocity'" in cli("eval", "run", "--randomize", status=2).err
