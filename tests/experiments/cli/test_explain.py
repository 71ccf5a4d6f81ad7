import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

from crawler import Rollout
from experiments import make_config, train
from experiments.analysis import action_plots, decision_trace, explanation
from experiments.analysis.action_slice import create_slice, run_gibbs_chain, select_dimensions
from experiments.analysis.decision_trace import Draw, estimate_period, record_decisions
from learning import Tiling

PICTURES = set(explanation.PICTURE_WRITERS)
CHAIN, TEMPERATURE = "gibbs_chain.gif", "temperature.png"


@pytest.fixture(autouse=True)
def short_rollout_and_animation(monkeypatch):
    monkeypatch.setattr(decision_trace, "ROLLOUT_SECONDS", 1.0)
    monkeypatch.setattr(action_plots, "STEPWISE_SWEEP_COUNT", 1)
    monkeypatch.setattr(action_plots, "SUMMARY_FRAME_COUNT", 3)


@pytest.fixture
def undrawn_pictures(monkeypatch):
    """Build the figures, and write empty files."""

    def write_empty_file(figure, path):
        path.parent.mkdir(exist_ok=True)
        path.touch()

    monkeypatch.setattr(explanation, "save_figure", write_empty_file)
    monkeypatch.setattr(action_plots, "save_animation", write_empty_file)


def list_pictures():
    return {path.name for path in Path("out").glob("*")}


def record_trained_agent(decisions, **settings):
    config = make_config(**settings)
    env = config.make_env()
    agent = config.make_agent(env)
    train(agent, env, decisions)
    return agent, record_decisions(agent, env)


def test_run_with_every_mechanism_gets_every_picture(cli, train_run):
    run = train_run("run", 400, agent="sarsa", temperature="reliability-rnn")
    checkpoint = (run / "checkpoint.npz").read_bytes()
    assert "Skipped" not in cli("explain", run, "--out", "out").out
    assert list_pictures() == PICTURES and (run / "checkpoint.npz").read_bytes() == checkpoint
    for name in PICTURES:
        with Image.open(Path("out", name)) as image:
            assert image.n_frames == (5 if name == CHAIN else 1) and np.std(image.convert("L")) > 10


@pytest.mark.parametrize(
    ("name", "expected_skipped", "expected_reason"),
    [
        ("replay", {TEMPERATURE}, "in every state"),
        ("gibbs-actor-critic", {TEMPERATURE}, "T is 1 in"),
        ("pendulum", {CHAIN}, "one dimension"),
        ("actor-critic", PICTURES - {"active_tiles.png"}, "Boltzmann"),
        ("random", PICTURES, "no tiles"),
    ],
)
def test_pictures_that_do_not_apply_are_named_with_a_reason(
    cli, v1_directory, undrawn_pictures, name, expected_skipped, expected_reason
):
    shutil.copytree(v1_directory / "runs" / name, "run")
    output = cli("explain", "run", "--out", "out").out
    assert set(re.findall(r"Skipped (\S+): ", output)) == expected_skipped
    assert list_pictures() == PICTURES - expected_skipped and expected_reason in output


def test_existing_file_and_bad_arguments_are_refused(cli, v1_directory, undrawn_pictures):
    shutil.copytree(v1_directory / "runs/replay", "run")
    arguments = "explain", "run", "--out", "out"
    assert "rear_left_swing" in cli(*arguments, "--joints", 0, 8, status=2).err
    assert "7" in cli(*arguments, "--snapshot", 7, status=2).err
    Path("out").mkdir()
    Path("out", CHAIN).write_text("mine")
    assert "--overwrite" in cli(*arguments, status=2).err
    assert list_pictures() == {CHAIN} and Path("out", CHAIN).read_text() == "mine"
    cli(*arguments, "--overwrite", "--snapshot", 1000, "--joints", 0, "rear_left_swing")
    assert list_pictures() == PICTURES - {TEMPERATURE}


def test_recorded_temperature_is_that_of_training():
    _, trace = record_trained_agent(300, agent="sarsa", temperature="reliability", eta=10)
    for decision in trace.decisions:
        value, mean, floor, _ = decision.reliability
        expected = value * max(1, floor / mean) / 10
        assert decision.draw.temperature == pytest.approx(expected, abs=0.04 * floor / 10)


def test_velocity_task_has_the_feet_of_the_morphology():
    _, trace = record_trained_agent(1, robot="hexapod", task="velocity", agent="random")
    assert trace.gait.contacts.shape[1] == len(trace.gait.foot_names) == 6


def test_learned_tiles_are_the_units_of_the_last_hidden_layer():
    settings = {"value": "learned-tiles", "hidden_units": 16, "learning_starts": 100}
    agent, trace = record_trained_agent(120, env="Pendulum-v1", **settings)
    activity = np.array([decision.state_activity for decision in trace.decisions])
    assert activity.shape == (100, 16) and 0 < activity.mean() < 1
    assert trace.decisions[0].draw.temperature == agent.temperature_controller.temperature


def test_caption_has_the_deployed_temperature_and_changes_no_action():
    config = make_config(agent="sarsa", start_temperature=0.4, control_period=0.025)
    env = config.make_env()
    agent, distances = config.make_agent(env), []
    policy = agent.policy()
    format_caption = decision_trace.create_caption_formatter(policy)
    for rollout_policy in (agent.policy(), policy):
        rollout = Rollout(env, rollout_policy)
        rollout.run_until(0.11)
        distances.append(rollout.world.distance)
    assert format_caption(rollout) == "decision 5   T = 0.1   last event: period"
    assert distances[0] == distances[1]


def test_slice_equals_enumerated_q_up_to_a_constant():
    rng = np.random.default_rng(0)
    tiles = Tiling.random([3, 4, 5, 6], 80, rng, 0.5)
    draw = Draw(rng.normal(size=80), 1.0, np.array([1, 2, 3, 4]))
    q_values = tiles.holds(np.moveaxis(np.indices(tiles.levels), 0, -1)) @ draw.weights
    action_slice = create_slice(tiles, draw, [3, 1], list("abcd"))
    assert action_slice.names == ["d", "b"]
    assert np.ptp(action_slice.q_values - q_values[1, :, 3, :].T) < 1e-12


def test_default_dimensions_are_the_coupled_ones():
    assert select_dimensions(Tiling([3] * 3, [[1, 0, 0], [0, 1, 1]], [[2] * 3] * 2)) == [1, 2]


def test_chain_changes_one_dimension_at_a_time_and_converges():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(3, 4))
    points = run_gibbs_chain(logits, 4000, rng)
    changes = np.diff(points, axis=0)
    assert not changes[::2, 1].any() and not changes[1::2, 0].any()
    frequencies = np.bincount(points[2::2] @ [4, 1]).reshape(3, 4) / 4000
    np.testing.assert_allclose(frequencies, softmax(logits), atol=0.025)


def test_period_is_the_fundamental_and_noise_has_none():
    phases = 2 * np.pi * np.arange(1000)[:, None] / 80
    assert estimate_period(np.sin(phases * [1, 2]) * [1, 1.5]) == 80
    assert estimate_period(np.random.default_rng(0).normal(size=(1000, 8))) is None
    assert estimate_period(np.ones((1000, 8))) is None
