"""Plugins, and environments as users write them."""

import json
import shlex
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

import crawler
from experiments import Run

pytestmark = pytest.mark.usefixtures("isolated_plugins")

RANDOM_RUN = ("--agent", "random", "--decisions", 1000, "--no-video", "--out", "run")
LOCAL_ENV = """
import gymnasium
from local_constants import MAX_STEPS
from gymnasium.envs.classic_control import PendulumEnv

class LocalEnv(PendulumEnv):
    pass

gymnasium.register("Local-v0", "local_env:LocalEnv", max_episode_steps=MAX_STEPS)
"""


class EndlessEnv(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, reset_result=(0, {}), step_result=(0, 1.0, False, False, {})):
        self.reset_result, self.step_result = reset_result, step_result

    def reset(self, *, seed=None, options=None):
        return self.reset_result

    def step(self, action):
        return self.step_result


class OldResetEnv(EndlessEnv):
    def reset(self):
        return 0


def register_wrapped_crawler(wrap):
    gymnasium.register("Wrapped-v0", lambda **settings: wrap(crawler.CrawlerEnv(**settings)))


@pytest.mark.parametrize(
    ("directory", "flags"),
    [
        (".", "--env local_env:Local-v0"),
        (".", "--env local_env:Local-v0 --plugin local_env.py"),
        ("my code", "--env Local-v0 --plugin 'my code/local_env.py'"),
    ],
)
def test_local_module_and_the_printed_next_command_work(spawn, directory, flags):
    Path(directory).mkdir(exist_ok=True)
    Path(directory, "local_env.py").write_text(LOCAL_ENV)
    Path(directory, "local_constants.py").write_text("MAX_STEPS = 5")
    output, errors = spawn("train", *shlex.split(flags), *RANDOM_RUN).communicate()
    assert "Next: crawler eval" in output and "Overriding" not in errors, errors
    output, errors = spawn(*shlex.split(output.splitlines()[-1])[2:]).communicate()
    assert "mean return" in output, errors


def test_stored_run_imports_nothing_until_it_is_named(cli, train_run):
    Path("their_code.py").write_text("open('imported', 'w').close()")
    config = train_run("run", 10, env="CartPole-v1", agent="random") / "config.toml"
    config.write_text(config.read_text().replace("CartPole", "their_code:CartPole"))
    assert "--plugin" in cli("eval", "run", status=2).err
    assert "--plugin" in cli("train", "--config", config, status=2).err
    assert not Path("imported").exists()
    cli("eval", "run", "--plugin", "their_code")
    assert Path("imported").exists()


@pytest.mark.parametrize("name", ["broken.py", "broken"])
@pytest.mark.parametrize("statement", ["int('x')", "import missing_library", "open('missing')"])
def test_error_in_a_plugin_shows_its_traceback(cli, name, statement):
    Path("broken.py").write_text(f"\n{statement}")
    assert 'broken.py", line 2' in cli("train", "--plugin", name, status=1).err


def test_error_in_an_environment_shows_its_traceback(cli):
    class BrokenEnv(EndlessEnv):
        def step(self, action):
            raise ValueError("sensor offline")

    gymnasium.register("Broken-v0", BrokenEnv)
    assert "in step" in cli("train", "--env", "Broken-v0", *RANDOM_RUN, status=1).err


@pytest.mark.parametrize("max_episode_steps", [None, 10])
@pytest.mark.parametrize(
    ("create_env", "causes"),
    [
        (OldResetEnv, ("old Gym API", "reset()")),
        (lambda: EndlessEnv(reset_result=np.zeros(2)), ("old Gym API", "reset()")),
        (lambda: EndlessEnv(step_result=(0, 1.0, False, {})), ("old Gym API", "step()")),
        (lambda: EndlessEnv(step_result=(0, 1, 0, 0, {"duration": 0})), ('info["duration"]',)),
        (lambda: EndlessEnv(step_result=(0, 1, 0, 0, {"duration": "3"})), ('info["duration"]',)),
    ],
)
def test_nonconforming_environment_is_refused(cli, create_env, causes, max_episode_steps):
    gymnasium.register("Mine-v0", create_env, max_episode_steps=max_episode_steps)
    errors = cli("train", "--env", "Mine-v0", *RANDOM_RUN, status=2).err
    assert all(cause in errors for cause in causes)


def test_endless_episodes_are_reported_as_cut(cli, monkeypatch, caplog):
    gymnasium.register("Endless-v0", EndlessEnv)
    output = cli("train", "--env", "Endless-v0", *RANDOM_RUN)
    assert "nan" not in output.err and "1e+05, with episodes cut at 100,000 steps" in output.out
    monkeypatch.setattr("experiments.training.evaluation.MAX_EPISODE_STEPS", 7)
    report = json.loads(cli("eval", "run", "--json", "--episodes", 2).out)
    assert report == {"mean_return": 7, "episodes": 2, "cut_episodes": 2}
    assert "cut at 7 steps" in caplog.text


def test_evaluation_goes_through_an_action_wrapper(cli):
    register_wrapped_crawler(
        lambda env: wrappers.TransformAction(env, lambda action: np.full(8, 0.5), None)
    )
    assert "0.000 m/s" in cli("train", "--env", "Wrapped-v0", *RANDOM_RUN).out
    report = json.loads(cli("eval", "run", "--json", "--seconds", 5, "--timestep", 0.002).out)
    assert abs(report["speed"]) < 1e-3 and report["foot_slip"] < 0.01


def test_eval_and_record_go_through_an_observation_wrapper(cli, opengl):
    register_wrapped_crawler(lambda env: wrappers.FrameStackObservation(env, 2))
    cli("train", "--env", "Wrapped-v0", *RANDOM_RUN[2:])
    assert json.loads(cli("eval", "run", "--json", "--seconds", 1).out)["falls"] == 0
    cli("record", "run", "--out", "a.gif", "--seconds", 0.2, "--width", 64, "--height", 48)
    assert Path("a.gif").stat().st_size > 1000


def test_eval_uses_the_observation_normalization_of_training(cli):
    register_wrapped_crawler(wrappers.NormalizeObservation)
    output = cli("train", "--env", "Wrapped-v0", *RANDOM_RUN[2:], "--snapshot-every", 1000).out
    assert Run.open("run").env.get_wrapper_attr("obs_rms").count > 1000
    for flags in ([], ["--snapshot", 1000]):
        assert f"{json.loads(cli('eval', 'run', '--json', *flags).out)['speed']:.3f}" in output
