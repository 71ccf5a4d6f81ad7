import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from crawler import CrawlerEnv, World, measure_speed
from experiments import make_config, train
from experiments.benchmarks import ablation, comparison, other_tasks, overhead, standard_tasks
from experiments.benchmarks.agent_trials import run_agent
from experiments.benchmarks.best_gait import create_best_gait
from experiments.benchmarks.recording import CurveRecorder, get_evaluation_steps
from experiments.benchmarks.tasks import OTHER_TASKS, TASKS
from experiments.study import Results
from experiments.study.definition import Tuned
from learning import Tiling, make_agent


def create_run(scores, seconds_per_point):
    times = [seconds_per_point * (index + 1) for index in range(len(scores))]
    curves = {"scores": scores, "sim_seconds": times, "cpu_seconds": times, "decisions": times}
    return {**curves, "score": scores[-1], "timings": {"learner_cpu_seconds": times[-1] ** 2 / 1e6}}


def test_evaluation_steps_are_geometric_and_end_at_the_budget():
    assert get_evaluation_steps(1000, 2000) == [1000, 1189, 1414, 1682, 2000]
    assert get_evaluation_steps(500, 300) == [300]


def test_cpu_clock_stops_during_evaluation():
    clock = [0.0]

    def evaluate():
        clock[0] += 100
        return 1.0

    recorder = CurveRecorder(lambda: clock[0])
    for _ in range(2):
        clock[0] += 3
        recorder.record_point(evaluate)
    assert recorder.get_result()["cpu_seconds"] == [3, 6]


def test_intermediate_evaluations_do_not_change_training():
    curve, end = (run_agent(0, steps, agent="sarsa") for steps in ([700, 2000], [2000]))
    assert len(curve["scores"]) == 2
    assert (curve["score"], curve["sim_seconds"][-1]) == (end["score"], end["sim_seconds"][-1])


def test_race_compares_times_within_one_kind_of_step():
    results = Results(
        {
            "replay": [create_run([0.2, 0.5, 0.7], 1)] * 5,
            "sac": [create_run([0.1, 0.3, 0.5], 10)] * 5,
            "replay-fixed-period": [create_run([0.6, 0.7, 0.7], 2)] * 5,
            "cma-es": [create_run([0.1, 0.7, 0.8], 4)] * 5,
        }
    )
    speed_table, time_table = comparison.analyze(results).tables
    assert speed_table[1] == ["replay", "5", "0.700 [0.700, 0.700]", "0.700", "3", "3", "87%"]
    ratios = {row[0]: row[-1] for row in time_table[1:]}
    assert ratios == {
        "sac's final, 0.500 m/s": "15.0x",
        "cma-es's final, 0.800 m/s": "not reached by both",
        "70% of the best open-loop gait, 0.560 m/s": "4.0x",
        "85% of the best open-loop gait, 0.680 m/s": "2.0x",
    }


def test_tasks_give_every_learner_100000_environment_steps():
    conditions = standard_tasks.create_conditions(False)
    for name, method in itertools.product(TASKS, standard_tasks.LEARNERS):
        condition = conditions[f"{method}, {name}"]
        is_tuned = isinstance(condition, Tuned)
        arguments = condition.final_arguments if is_tuned else condition.arguments
        assert name in arguments.get("env", "") + arguments.get("task", {}).get("env_id", "")
        action_repeat = arguments.get("task", arguments)["action_repeat"]
        assert action_repeat == (1 if name[0].isupper() else 2)
        assert action_repeat * arguments["evaluation_steps"][-1] == 100_000


def test_tasks_report_cpu_time_per_environment_step_and_mark_published_returns():
    runs = {"replay": create_run([900], 100), "sac": create_run([700], 2000)}
    runs["sac-default"] = create_run([600], 5000)
    results = Results({f"{method}, walker-walk": [run] for method, run in runs.items()})
    return_table, cpu_table = standard_tasks.analyze(results).tables
    returns = dict(zip(*return_table, strict=True))
    assert (returns["replay"], returns["sac"], returns["published SAC"]) == ("900", "700", "708")
    assert cpu_table[1] == ["walker-walk", "50", "", "", "1,000", "", "2,500", "20.0x", "50.0x"]


def test_a_baseline_has_one_search_for_all_tasks_and_one_update_per_decision():
    conditions = standard_tasks.create_conditions(False)
    for method in ("sac", "crossq"):
        first, *others = (conditions[f"{method}, {name}"] for name in TASKS)
        assert all(first.trial == other.trial and first.start == other.start for other in others)
        assert first.start in first.candidates
        assert first.trial.arguments["train_freq"] == first.trial.arguments["gradient_steps"]


def test_other_tasks_name_the_higher_return():
    returns = {"walker-run": [300, 400, 500], "finger-spin": [700, 750, 800]}
    results = Results(
        {f"replay, {name}": [create_run([x], 1) for x in xs] for name, xs in returns.items()}
    )
    (table,) = other_tasks.analyze(results).tables
    assert [row[2:] for row in table[1:]] == [["340", "replay", "2 of 3"], ["762", "SAC", "1 of 3"]]
    assert not OTHER_TASKS.keys() & TASKS.keys()


def test_every_ablation_changes_the_defaults():
    configs = [make_config(**settings).to_dict() for settings in ablation.ABLATIONS.values()]
    assert all(first != second for first, second in itertools.combinations(configs, 2))


def test_race_runs_only_the_selected_methods(cli):
    output = cli("bench", "race", "--quick", "--seeds", 1, "--methods", "replay").out
    speeds = re.findall(r"^\| (replay|best-gait) +\| ([\d.]+) +\| ([\d.]+)", output, re.MULTILINE)
    (_, _, final_speed), (_, gait_speed, _), (_, best_speed, fine_timestep_speed) = speeds
    assert final_speed == gait_speed and 0.1 < float(final_speed) < 0.8
    assert [float(best_speed), float(fine_timestep_speed)] == pytest.approx([0.81, 0.81], abs=0.01)
    assert len(list(Path("benchmarks/race-quick/data").iterdir())) == 2
    assert "crossq" in cli("bench", "race", "--methods", "cross", status=2).err


def test_stored_gait_keeps_its_speed():
    assert measure_speed(World(), create_best_gait) == pytest.approx(0.808, abs=0.01)


@pytest.mark.parametrize("settings", overhead.STEP_KINDS.values())
def test_physics_is_timed_on_the_recorded_trajectory(settings):
    env = overhead.PhysicsRecorder(CrawlerEnv(**settings))
    train(make_agent(env, "random"), env, 1000)
    expected_qpos = env.world.data.qpos.copy()
    env.world.data.qpos[:] = 0
    env.time_physics()
    np.testing.assert_array_equal(env.world.data.qpos, expected_qpos)


def test_numpy_reference_sampler_draws_the_boltzmann_distribution(monkeypatch):
    monkeypatch.setattr(overhead, "SWEEPS", 3)
    tiles, weights = Tiling.from_grid_points([2, 2]), np.array([1.0, 0.0, -1.0, 0.5])
    rng = np.random.default_rng(0)
    draws = [overhead.sample_gibbs_with_numpy(tiles, weights, 1.0, rng) for _ in range(1500)]
    frequencies = np.bincount(np.array(draws) @ [2, 1]) / len(draws)
    assert frequencies == pytest.approx(softmax(weights), abs=0.04)


def test_speed_reports_a_number_for_each_measure(cli, monkeypatch):
    monkeypatch.setattr(overhead, "QUICK_DECISIONS", 300)
    monkeypatch.setattr(overhead, "LONG_REPEATS", 1)
    overhead_table, scaling_table = cli("bench", "--quick").out.strip().split("\n\n")
    results = dict(re.findall(r"\| (.+?) +\| (-?[\d,.]+)", overhead_table))
    assert len(results) == 12 and sum("25 ms step" in measure for measure in results) == 3
    (state_megabytes,) = re.findall(r"action_tiles 1000 .*\| ([\d.]+) +\|", scaling_table)
    assert 8 < float(state_megabytes) < 25  # a million float64 weights, and little else
