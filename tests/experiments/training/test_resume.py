import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

from experiments import Run, make_config

SETTINGS = [
    {"agent": "replay", "memory": 900},
    {"agent": "replay", "task": "free", "temperature": "reliability-rnn"},
    {"agent": "replay", "control_period": 0.025, "observe": ["joint_position", "last_action"]},
    {"agent": "sarsa", "temperature": "reliability-rnn", "reliability_sets_rate": True},
    {"agent": "sarsa", "value": "adaptive-tiles", "temperature": "reliability"},
    {"agent": "sarsa", "per_second": False, "action_repeat": 2},
    {"agent": "q-learning", "selection": "flat", "levels": 2, "temperature": "annealed"},
    {"agent": "actor-critic"},
    {"agent": "gibbs-actor-critic"},
    {"agent": "elman-q", "env": "HiddenCatch-v0", "temperature": "reliability-rnn"},
    {"agent": "tabular-q", "env": "MovingGoalMaze-v0", "temperature": "reliability"},
    {"agent": "random", "robot": "hexapod", "task": "guided"},
    {"agent": "replay", "robot": "hexapod", "randomize": True},
]


class RandomWalk(gymnasium.Env):
    """Draws random numbers within an episode, and opts in to exact resume."""

    observation_space = action_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = np.zeros(1)
        return self.position, {}

    def step(self, action):
        self.position = np.clip(self.position + action / 9 + self.np_random.normal(), -9, 9)
        return self.position, -abs(self.position[0]), False, False, {}

    def get_state(self):
        return {"position": self.position}

    def set_state(self, state):
        self.position = state["position"]


def count_rows(directory):
    path = Path(directory, "metrics.csv")
    return path.read_text().count("\n") - 1 if path.exists() else 0


@pytest.fixture
def assert_exact_resume(train_run, assert_equal_runs):
    def compare(**settings):
        train_run("whole", 2000, **settings)
        train_run("parts", 137, **settings)
        for total in (1000, 1731, 2000):
            with Run.resume("parts", total) as run:
                run.train()
        assert_equal_runs("whole", "parts")

    return compare


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: settings["agent"])
def test_resumed_run_equals_uninterrupted_run(assert_exact_resume, settings):
    assert_exact_resume(**settings)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: env,
        lambda env: wrappers.FrameStackObservation(env, 3),
        lambda env: wrappers.NormalizeReward(wrappers.NormalizeObservation(env)),
    ],
)
def test_user_environment_opts_in_to_exact_resume(assert_exact_resume, isolated_plugins, wrap):
    gymnasium.register("RandomWalk-v0", lambda: wrap(RandomWalk()), max_episode_steps=70)
    assert_exact_resume(env="RandomWalk-v0", agent="sarsa")


def test_other_environment_resumes_in_a_new_episode(train_run):
    train_run("run", 1100, env="Pendulum-v1", agent="sarsa")
    with Run.resume("run", 2000) as run:
        run.train()
    assert count_rows("run") == 2
    assert run.trainer.get_state()["episode_count"] == 6 + 5  # of 200 steps each


def test_seed_determines_the_run_and_its_config_reproduces_it(cli, train_run, assert_equal_runs):
    train_run("first", 1000, agent="sarsa", seed=3)
    cli("train", "--config", "first/config.toml", "--out", "second", "--no-video")
    assert_equal_runs("first", "second")
    other = train_run("other", 1000, agent="sarsa", seed=4)
    assert (other / "metrics.csv").read_text() != Path("first/metrics.csv").read_text()


def test_run_survives_twenty_sigkills(train_run, assert_equal_runs):
    # Children fork from one warm process and save at every row, so that kills also hit writes.
    script = """
import os, random, signal, time
from pathlib import Path
from experiments import Run, make_config, train
from experiments.training import callbacks

def is_writing():
    return any(Path("killed").glob(".*.tmp"))

callbacks.MIN_CHECKPOINT_INTERVAL_SECONDS, callbacks.MAX_CHECKPOINT_TIME_FRACTION = 0, 1e9
with Run.create(make_config(decisions=30_000), "killed") as run:
    train(run.agent, run.env, 600)
random.seed(0)
interrupted_write_count = 0
for index in range(20):
    if not (pid := os.fork()):
        with Run.resume("killed") as run:
            run.train()
        time.sleep(60)
    time.sleep(random.uniform(0.05, 0.25))
    deadline = time.monotonic() + 2
    while index % 2 and time.monotonic() < deadline and not is_writing():
        pass
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    interrupted_write_count += is_writing()
print(interrupted_write_count)
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=environment)) >= 2
    with Run.resume("killed") as run:
        run.train()
    assert_equal_runs("killed", train_run("whole", 30_000))
    assert not list(Path("killed").glob(".*.tmp"))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_saves_and_prints_the_resume_command(
    spawn, cli, wait_until, train_run, assert_equal_runs, signal_number
):
    process = spawn("train", "--out", "my run", "--decisions", "1e7")
    wait_until(lambda: count_rows("my run") >= 1, process)
    assert "another process" in cli("train", "--resume", "my run", status=2).err
    assert "another process" in cli("train", "--out", "my run", "--overwrite", status=2).err
    process.send_signal(signal_number)
    output, errors = process.communicate(timeout=30)
    assert process.returncode == 130 and "Traceback" not in errors
    assert output.splitlines()[-1] == "crawler train --resume 'my run'"
    total = Run.open("my run").agent.decisions + 500
    cli("train", "--resume", "my run", "--decisions", total, "--no-video")
    assert_equal_runs("my run", train_run("whole", total))


def test_second_interrupt_aborts_a_long_decision(spawn, wait_until):
    Path("slow_env.py").write_text("""
import time, gymnasium
from gymnasium.envs.classic_control import PendulumEnv

class SlowEnv(PendulumEnv):
    def step(self, action):
        open("stepping", "w").close()
        time.sleep(300)

gymnasium.register("Slow-v0", SlowEnv)
""")
    process = spawn(
        *[
            "train",
            "--plugin",
            "slow_env.py",
            "--env",
            "Slow-v0",
            "--agent",
            "random",
            "--out",
            "run",
        ]
    )
    wait_until(Path("stepping").exists, process)
    wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None, timeout=30)
    assert "checkpoint is kept in run" in process.communicate()[1]


def test_full_disk_keeps_the_last_checkpoint(cli, train_run, monkeypatch):
    directory = train_run("run", 1000, agent="sarsa")
    expected = (directory / "checkpoint.npz").read_bytes()

    def write_partially(file, **arrays):
        file.write(b"PK")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(np, "savez", write_partially)
    assert "No space" in cli("train", "--resume", directory, "--decisions", 2000, status=1).err
    assert (directory / "checkpoint.npz").read_bytes() == expected
    assert Run.open(directory).agent.decisions == 1000


def test_diverged_run_keeps_a_finite_checkpoint(cli):
    flags = ("--agent", "sarsa", "--features", "plain", "--update-step", "printed")
    assert "diverged" in cli("train", *flags, "--out", "run", status=1).err
    assert np.isfinite(Run.open("run").agent.get_state()["value.matrix"]).all()


def test_resume_refuses_changed_settings(cli, train_run):
    config = train_run("run", 1000, agent="sarsa") / "config.toml"
    assert "omit seed" in cli("train", "--resume", "run", "--seed", 1, status=2).err
    assert "has made 1,000" in cli("train", "--resume", "run", "--decisions", 10, status=2).err
    config.write_text(config.read_text().replace("discount = 0.9", "discount = 0.5"))
    assert "discount" in cli("train", "--resume", "run", status=2).err


def test_custom_reward_is_never_replaced_by_the_default(cli):
    def reward_backward(world, step):
        return -step.reward

    config = make_config(agent="random", decisions=10)
    with Run.create(config, "run", reward=reward_backward) as run:
        run.train()
    assert "reward_backward" in cli("train", "--config", "run/config.toml", status=2).err
    with pytest.raises(ValueError, match="reward"), Run.create(Run.open("run").config):
        pass
    with pytest.raises(ValueError, match="reward"), Run.resume("run", 20):
        pass
    with Run.resume("run", 20, reward=reward_backward) as run:
        run.train()
    assert run.agent.decisions == 20


def test_snapshot_equals_a_run_of_that_length(train_run):
    train_run("run", 2000, agent="sarsa", snapshot_every=1000)
    expected = Run.open(train_run("short", 1000, agent="sarsa")).agent.get_state()
    np.testing.assert_equal(Run.open("run", snapshot=1000).agent.get_state(), expected)


def test_init_from_starts_with_the_learned_weights(cli, train_run):
    source = Run.open(train_run("source", 1000, agent="sarsa")).agent.get_state()
    config = make_config(agent="sarsa", init_from="source", seed=1, learning_rate=0.1)
    with Run.create(config, "target") as run:
        assert run.agent.decisions == 0
        for key in ("value.matrix", "value.states.low", "value.actions.high"):
            np.testing.assert_array_equal(run.agent.get_state()[key], source[key])
    flags = ("train", "--init-from", "source", "--out", "other")
    assert "sarsa" in cli(*flags, status=2).err
    assert "observation" in cli(*flags, "--agent", "sarsa", "--task", "free", status=2).err
    assert not Path("other").exists()
