from pathlib import Path

import pytest

from experiments import Run
from experiments.benchmarks import velocity, velocity_trials
from experiments.study.results import Results


@pytest.fixture
def short_evaluation(monkeypatch):
    monkeypatch.setattr("crawler.evaluation.STARTS", 1)
    monkeypatch.setattr("crawler.evaluation.COMMAND_SECONDS", 1.2)


def create_run(errors, cpu_step):
    report = dict.fromkeys(velocity.REPORT_COLUMNS, errors[-1])
    times = [cpu_step * (index + 1) for index in range(len(errors))]
    return {
        "scores": [-error for error in errors],
        "cpu_seconds": times,
        "sim_seconds": [time**2 for time in times],
        "target_error": 0.12,
        "timings": {"cpu_seconds": times[-1]},
        "report": report | {"falls": 1, "episodes": 35, "commands": [[0.8, 0, 0]]},
    }


def test_tables_give_ratios_and_mark_lower_bounds():
    runs = {
        "replay, a": [create_run([0.3, 0.1, 0.02], 1), create_run([0.3, 0.1, 0.04], 1)],
        "ppo, a": [create_run([0.3, 0.2, 0.12], 4)],
        "ppo-small, a": [create_run([0.3, 0.2], 10)],
    }
    quality, times = velocity.analyze(Results(runs)).tables
    assert quality[1][:4] == ["replay, a", "2", "2 of 70", "0.030 (0.040)"]
    assert [[row[2], row[4], row[6]] for row in times[1:]] == [
        ["2 of 2", "", ""],
        ["1 of 1", "36.0x", "6.0x"],
        ["0 of 1", "≥ 100.0x", "≥ 10.0x"],
    ]


@pytest.mark.parametrize(("target_error", "step_count"), [(10.0, 96), (0.0, 192)])
def test_ppo_stops_at_the_target_or_the_budget(
    monkeypatch, short_evaluation, target_error, step_count
):
    monkeypatch.setattr(velocity_trials, "TARGET_ERROR", target_error)
    monkeypatch.setattr(velocity_trials, "FIRST_PPO_EVALUATION", 90)
    result = velocity_trials.run_ppo(0, 192, {"env_count": 4}, robot="crawler")
    assert result["decisions"][-1] == step_count
    assert result["score"] == -result["report"]["linear_error"]


def test_replay_keeps_its_run_and_an_existing_directory(short_evaluation):
    Path("runs/crawler-0-1").mkdir(parents=True)
    result = velocity_trials.run_replay(
        0, "runs", 2, robot="crawler", decisions=150, learning_starts=200
    )
    assert Path(result["run_directory"]) == Path("runs/crawler-0-2")
    assert Run.open("runs/crawler-0-2").agent.decisions == result["decisions"][-1] == 300


def test_bad_selection_is_refused(cli):
    assert "unitree_go1" in cli("bench", "velocity", "--robot", "go1", status=2).err
    assert "--robot" in cli("bench", "race", "--robot", "hexapod", status=2).err
    assert not Path("benchmarks").exists()
