import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from experiments import adaptation, register_study, selection, sweeps, temperature, tile_count
from experiments.analysis.maze_trace import measure_phases
from experiments.study import Findings, Results
from experiments.study.directory import StudyDirectory
from experiments.study.registry import BUILT_IN_STUDIES

SMALL_SIZES = {
    "crawler.evaluation.STARTS": 1,
    "experiments.selection.FLAT_DRAW_EXPONENT": 4,
    "experiments.selection.CPU_LEVELS": (2, 10),
    "experiments.tile_count.LAYOUT_LABELS": {1: "layout 1", 2: "layout 2"},
    "experiments.sweeps.STATE_COUNT": 1,
    "experiments.tile_count.USAGE_DECISIONS": 200,
    "experiments.temperature.PREDICTION_DECISIONS": 200,
    "experiments.algorithms.QUICK_VIDEO_SECONDS": 0.08,
}


def test_quick_run_of_all_studies_gives_plausible_values(
    cli, opengl, inline_workers, read_summary, monkeypatch, layout_only_figures
):
    for name, value in SMALL_SIZES.items():
        monkeypatch.setattr(name, value)
    assert [line.split()[0] for line in cli("study").out.splitlines()] == list(BUILT_IN_STUDIES)
    cli("study", "all", "--quick", "--seeds", 1, "--out", "all")
    page = Path("all/report.html").read_text("utf-8")
    assert page.count("<h2") == len(BUILT_IN_STUDIES) and "data:video/mp4" in page
    assert page.count('class="answer"') == len(BUILT_IN_STUDIES) and "omitted" not in page
    assert "--quick run" in page and '<td class="supported"' not in page

    def get_value(label, measure="score"):
        return float(read_summary("all", measure)[label]["iqm"])

    directory = StudyDirectory(Path("all"))
    agent_results = directory.read_results(directory.read_plan(), "algorithms")
    # The one evaluation start may end in a fall, so the training speed is the steadier check.
    assert abs(get_value("random")) < 0.05 and agent_results["replay"][0]["speed"][-1] > 0.1
    assert get_value("open loop, weak servo", "before") == pytest.approx(0.808, abs=0.01)
    assert get_value("open loop, weak servo") == pytest.approx(0.496, abs=0.03)
    assert get_value("RNN reliability", "control_share") == 1
    assert get_value("one running R²", "temperature_spread") < get_value(
        "RNN reliability", "temperature_spread"
    )
    assert get_value("100 × 100", "active_action_tiles") < get_value(
        "200 × 200", "active_action_tiles"
    )
    assert get_value("flat, 10 levels", "decision_count") < get_value(
        "Gibbs, 10 levels", "decision_count"
    )
    studies = directory.read_plan().studies
    shared_conditions = {
        "sweeps": "40 sweeps",
        "coupling": "Sarsa, coupled",
        "algorithms": "Sarsa",
        "temperature": "random tiles, fixed",
    }
    assert len({studies[name][label].runs[0] for name, label in shared_conditions.items()}) == 1
    assert "cpu_seconds" not in Path("all/summary.csv").read_text("utf-8")
    assert "flat_8" in Path("all/timings.csv").read_text("utf-8")


def test_selection_verdicts_follow_from_the_runs():
    timings = {f"gibbs_{count}": 1e-5 for count in selection.GIBBS_JOINT_COUNTS}
    timings |= {f"flat_{count}": 1e-3 for count in selection.FLAT_JOINT_COUNTS}
    run = {"decisions": [1000], "speed": [0.1], "score": 0.2}
    labels = selection.create_conditions(False).keys() - {"cost", "flat"}
    runs = dict.fromkeys(labels, [run | {"decision_count": 1}] * 5)
    results = Results(runs | {"cost": [{"timings": timings}] * 5, "flat": [run] * 4})
    findings = selection.analyze(results)
    count_claim, time_claim, learning_claim, _ = findings.claims
    assert "31,250" in count_claim.measurement and count_claim.verdict == "supported"
    assert time_claim.measurement.startswith("100 [") and time_claim.verdict == "contradicted"
    assert learning_claim.verdict == "no verdict"
    assert "100 times less" in findings.answer
    assert "too few or too short to decide whether it learns" in findings.answer

    for flat_score, expected_verdict in (0.24, "supported"), (0.26, "contradicted"):
        results["flat"] = [run | {"score": flat_score}] * 5
        assert selection.analyze(results).claims[2].verdict == expected_verdict


def test_total_variation_matches_hand_computed_value():
    draws = np.array([[0, 0], [0, 1], [0, 1], [1, 0]])
    assert sweeps.compute_total_variation(draws, np.full((2, 2), 0.5)) == 0.125


@pytest.mark.parametrize(("target_speed", "expected_seconds"), [(0.45, 40), (0.6, 80)])
def test_recovery_time_counts_from_the_change(target_speed, expected_seconds):
    run = {"speed": [1.0] * 8 + [0.1, 0.4] + [0.5] * 6, "sim_seconds": list(range(10, 170, 10))}
    recovery = adaptation.measure_recovery(run | {"td_error": [4] * 8 + [2] * 8}, target_speed)
    assert recovery == {"recovery": expected_seconds, "error_ratio": 0.5}


def test_time_to_learn_and_late_gain_match_hand_computed_values():
    run = {"speed": [0.0] * 4 + [0.2] * 4 + [0.3] * 2, "decisions": range(1000, 11_000, 1000)}
    assert tile_count.describe_curve(run) == {"learning_time": 7, "late_gain": pytest.approx(0.1)}
    assert tile_count.describe_curve(run | {"speed": [0.0] * 10})["learning_time"] == np.inf


def test_maze_phases_match_a_constructed_run():
    steps = np.ones((4000, 4))
    steps[:, :2] = 0
    steps[9:2000:10, 0] = steps[2300::10, 0] = 1
    steps[:, 1], steps[2000:, 2] = np.arange(4000) // 2, 3
    phases = measure_phases(steps, 2000)
    # The 28th goal, 270 steps after the first, lifts the rate over 500 steps past half of 1/9.
    assert (phases["search_steps"], phases["relearning_steps"]) == (300, 270)
    assert (phases["goals_before"], phases["score"], phases["temperature_rise"]) == (10, 8.5, 3)
    assert phases["wall_share"] == pytest.approx(0.5, abs=0.001)


def test_run_is_frozen_only_if_its_errors_collapse():
    assert temperature.is_frozen({"td_error": [1.0] * 5 + [0.05] * 5})
    assert not temperature.is_frozen({"td_error": [1.0] * 5 + [0.2] * 5})


@pytest.mark.parametrize("name", ["selection", "all", "../up", "a.toml"])
def test_reserved_or_invalid_study_name_is_refused(name):
    with pytest.raises(ValueError, match="name"):
        register_study(name, "?", dict, lambda results: Findings())


def test_study_module_runs_as_the_study_command():
    command = [sys.executable, "-m", "experiments.sweeps", "--seeds", "0"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.returncode == 2 and "seeds must be" in process.stderr
