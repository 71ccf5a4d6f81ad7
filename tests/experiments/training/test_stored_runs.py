"""Runs that the first release stored must open, evaluate, resume and rerun."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from experiments import Run, make_config
from experiments.training.config_files import read_settings
from learning.checkpoint import FORMAT_VERSION, Checkpoint

RUN_NAMES = sorted(path.name for path in (Path(__file__).parents[2] / "fixtures/v1/runs").iterdir())


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize("name", RUN_NAMES)
def test_v1_run_opens_evaluates_and_resumes(cli, v1_directory, name):
    original = v1_directory / "runs" / name
    shutil.copytree(original, "run")
    run = Run.open("run")
    with np.load("run/checkpoint.npz") as stored:
        assert stored["format_version"] == 1
        for key, value in run.agent.get_state().items():
            if f"agent.{key}" in stored:
                # Format 1 padded the replay buffer and the table.
                expected = stored[f"agent.{key}"][tuple(map(slice, value.shape))]
                np.testing.assert_array_equal(value, expected, key)
                assert np.count_nonzero(value) == np.count_nonzero(stored[f"agent.{key}"])
    length = ("--seconds", 1) if run.config.is_robot else ("--episodes", 1)
    report = json.loads(cli("eval", "run", "--json", *length).out)
    assert np.isfinite(report["speed" if run.config.is_robot else "mean_return"])

    old_rows = read_rows(original / "metrics.csv")
    with Run.resume("run", 1000 * (len(old_rows) + 1)) as resumed:
        resumed.train()
    *rows, new_row = read_rows("run/metrics.csv")
    assert [{key: row[key] for key in old_rows[0]} for row in rows] == old_rows
    seconds = float(new_row["sim_seconds"]) - float(rows[-1]["sim_seconds"])
    assert 1000 * float(new_row["mean_reward"]) == pytest.approx(seconds * float(new_row["speed"]))
    assert Run.open("run").agent.settings == run.agent.settings


@pytest.mark.parametrize("name", RUN_NAMES)
def test_copied_v1_config_gives_the_settings_of_its_run(v1_directory, name):
    shutil.copytree(v1_directory / "runs" / name, "run")
    shutil.copy("run/config.toml", "run/copy.toml")
    assert make_config(**read_settings(Path("run/copy.toml"))) == Run.open("run").config


@pytest.mark.parametrize("name", ["sarsa", "q-learning", "tabular-q", "elman-q", "pendulum"])
def test_v1_run_keeps_its_reliability_rule(v1_directory, name):
    agent = Run.open(v1_directory / "runs" / name).agent
    controller, settings = agent.temperature_controller, agent.settings
    floor = controller.floor(controller.step_count) * np.sqrt(controller.peak_target)
    for r in (0, floor / 2, 2 * floor):
        assert controller.compute_temperature(r**2) == pytest.approx(max(r, floor) / settings.eta)


def test_v1_policy_still_walks(cli, v1_directory):
    output = cli("eval", v1_directory / "runs/default", "--json", "--seconds", 4).out
    assert json.loads(output)["speed"] > 0.25


def test_v1_snapshot_opens(v1_directory):
    assert Run.open(v1_directory / "runs/replay", snapshot=1000).agent.decisions == 1000


def test_v1_config_with_a_custom_reward_is_not_rerun_on_the_default(cli, v1_directory):
    shutil.copytree(v1_directory / "runs/random", "run")
    arrays = dict(np.load("run/checkpoint.npz"))
    header = json.loads(arrays["header"].tobytes()) | {"own_reward": True}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez("run/checkpoint.npz", **arrays)
    assert "reward function" in cli("train", "--config", "run/config.toml", status=2).err


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_truncated_or_corrupted_checkpoint_never_loads_wrongly(v1_directory, fraction, truncate):
    original = v1_directory / "runs/default/checkpoint.npz"
    content = bytearray(original.read_bytes())
    index = int(fraction * len(content))
    content[index] ^= 0xFF
    Path("bad.npz").write_bytes(content[:index] if truncate else content)
    try:
        loaded = Checkpoint.read(Path("bad.npz"))
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        assert not truncate  # the flipped byte is one that the zip format does not use
        np.testing.assert_equal(loaded.arrays, Checkpoint.read(original).arrays)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("format_version", np.array(FORMAT_VERSION + 1), "pgrade gibbs-crawler"),
        ("agent.stream", np.array([{}], object), "damaged"),
        ("agent.value.actions.high", np.array(99), "value.actions.high"),
        ("agent.memory.actions", 99, "action grid"),
        ("agent.value.actions.high", 99, "low <= high"),
        ("agent.value.matrix", np.nan, "value.matrix"),
        ("trainer.totals", None, "damaged"),
    ],
)
def test_newer_or_damaged_checkpoint_is_refused(cli, v1_directory, key, value, message):
    shutil.copytree(v1_directory / "runs/default", "run")
    arrays = dict(np.load("run/checkpoint.npz"))
    if value is None:
        del arrays[key]
    else:
        arrays[key] = value if isinstance(value, np.ndarray) else np.full_like(arrays[key], value)
    np.savez("run/checkpoint.npz", **arrays)
    assert message in cli("eval", "run", status=2).err
