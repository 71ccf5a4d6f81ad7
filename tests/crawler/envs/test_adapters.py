import copy
import pickle
import subprocess
import sys
import unittest

import gymnasium
import numpy as np
import pytest
from dm_env import test_utils
from gymnasium.utils.env_checker import check_env

import crawler

ENV_IDS = {"guided": "crawler:Crawler-v0", "free": "crawler:CrawlerFree-v0"}
BASE_TERMS = ["joint_position", "heading", "linear_velocity", "projected_gravity", "last_action"]
DM_WRAPPERS_SCRIPT = """
import crawler
plain = crawler.load(seed=0)
from dm_control.suite.wrappers import action_noise, pixels

noisy = action_noise.Wrapper(plain, scale=0.1)
env = pixels.Wrapper(noisy, render_kwargs={"width": 64, "height": 48, "camera_id": 0})
env.reset()
image = env.step([0.5] * 8).observation["pixels"]
print(*image.shape, image.std() > 5, len(set(env.physics.data.ctrl)))
"""


@pytest.mark.parametrize("name", [*ENV_IDS.values(), "MovingGoalMaze-v0", "HiddenCatch-v0"])
def test_gymnasium_env_checker(name):
    env = gymnasium.make(name).unwrapped
    check_env(env, skip_render_check=True)
    assert env.observation_space.contains(env.reset()[0])


class TestDmEnv(test_utils.EnvironmentTestMixin, unittest.TestCase):
    def make_object_under_test(self):
        return crawler.load("free", seed=0, episode_seconds=0.2, observe=BASE_TERMS)


@pytest.mark.parametrize("task", ENV_IDS)
def test_adapters_give_the_same_trajectory(task):
    gym, dm = (
        gymnasium.make(ENV_IDS[task], episode_seconds=1),
        crawler.load(task, 7, episode_seconds=1),
    )

    def flatten_observation(step):
        return np.concatenate(list(step.observation.values()))

    np.testing.assert_array_equal(gym.reset(seed=7)[0], flatten_observation(dm.reset()))
    for action in np.random.default_rng(0).random((100, 8)):
        observation, reward, terminated, truncated, info = gym.step(action)
        step = dm.step(action)
        np.testing.assert_array_equal(observation, flatten_observation(step))
        assert (reward, truncated, 1 - terminated) == (step.reward, step.last(), step.discount)
        assert (info["duration"], info["event"]) == dm.last_transition[2:4]
        if truncated:
            np.testing.assert_array_equal(gym.reset()[0], flatten_observation(dm.reset()))
    assert dm.physics.time() == gym.unwrapped.data.time


def test_vector_environments_agree():
    final_observations = []
    for mode in ("sync", "async"):
        options = {"context": "spawn"} if mode == "async" else {}
        envs = gymnasium.make_vec(ENV_IDS["guided"], 2, mode, vector_kwargs=options)
        envs.reset(seed=0)
        for actions in np.random.default_rng(0).random((20, 2, 8)):
            observations = envs.step(actions)[0]
        final_observations.append(observations)
        envs.close()
    np.testing.assert_array_equal(*final_observations)


def test_frame_list_follows_simulated_time_and_changes_no_transition(opengl):
    plain = gymnasium.make(ENV_IDS["guided"])
    rendered = gymnasium.make(ENV_IDS["guided"], render_mode="rgb_array_list", width=64, height=48)
    plain.reset(seed=0), rendered.reset(seed=0)
    for action in np.random.default_rng(0).random((15, 8)):
        np.testing.assert_equal(rendered.step(action), plain.step(action))
    frames = rendered.render()
    rendered.close()
    assert abs(len(frames) - 25 * plain.unwrapped.data.time) <= 1
    assert frames[0].shape == (48, 64, 3) and (frames[0] != frames[-1]).any()


def test_dm_control_wrappers(opengl):
    # dm_control selects its OpenGL back end once, on import, so this needs a new process.
    output = subprocess.check_output([sys.executable, "-c", DM_WRAPPERS_SCRIPT], text=True)
    assert output.split() == ["48", "64", "3", "True", "8"]


def test_dm_control_keys_and_control_timestep():
    env = crawler.load("free", control_period=0.02)
    assert list(env.observation_spec()) == ["angles", "touch", "heading"]
    assert env.control_timestep() == 0.02
    env = crawler.load()
    env.reset()
    env.step(np.full(8, 0.7))
    assert env.control_timestep() == pytest.approx(env.physics.time())


def test_dm_control_reset_draws_from_task_random():
    env, starts = crawler.load(), []
    for seed in (1, 1, 2):
        env.task.random.seed(seed)
        starts.append(env.reset().observation["angles"].tolist())
    for _ in range(2):
        env.task._random = np.random.RandomState(1)  # as Shimmy does
        starts.append(env.reset().observation["angles"].tolist())
    assert starts[0] == starts[1] != starts[2] and starts[3] == starts[4]


def test_dm_control_copy_has_its_own_physics():
    env = crawler.load(seed=0)
    env_copy = copy.deepcopy(env)
    np.testing.assert_equal(env_copy.reset().observation, env.reset().observation)
    env_copy.step(np.full(8, 0.7))
    assert env_copy.physics.time() > env.physics.time() == 0


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
def test_copy_after_render_keeps_model_edits(opengl, clone):
    env = gymnasium.make(ENV_IDS["guided"], render_mode="rgb_array", width=64, height=48)
    env.reset(seed=0)
    env.unwrapped.model.actuator_forcerange[:] *= 0.1
    env.render()
    env_copy = clone(env)
    np.testing.assert_equal(env_copy.step(np.ones(8)), env.step(np.ones(8)))
    np.testing.assert_array_equal(env_copy.render(), env.render())
    env.close(), env_copy.close()
