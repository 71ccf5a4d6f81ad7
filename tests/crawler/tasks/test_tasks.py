import copy

import mujoco
import numpy as np
import pytest

import crawler
from crawler import tasks

LIE = np.tile([0.5, 0.0], 4)


@crawler.config_dataclass
class CounterConfig(crawler.TaskConfig):
    observe: tuple[str, ...] = ("touch", "count", "last_action")
    max_count: int = 3


class CounterTask(crawler.Task):
    config_class = CounterConfig
    terminations = ("tilt", "max_count")
    action_bounds = (-1.0, 1.0)

    def create_state(self):
        return {"count": np.zeros(1)}

    def reset(self, rng):
        super().reset(rng)
        self.state["count"][:] = 0

    def map_action(self, action):
        return (action + 1) / 2

    def update(self, transition):
        self.state["count"] += 1


def get_count(world):
    return world.task.state["count"][0]


@pytest.fixture
def counter_task():
    registries = (tasks.TASKS, tasks.OBSERVATIONS, tasks.REWARDS, tasks.TERMINATIONS)
    originals = list(map(dict, registries))
    crawler.register_observation("count", get_count, low=0, high=3)
    crawler.register_reward("count", lambda world, step: get_count(world))
    crawler.register_termination("max_count", lambda w: get_count(w) >= w.settings.max_count)
    crawler.register_task("counter", CounterTask)
    yield
    for registry, original in zip(registries, originals, strict=True):
        registry.clear()
        registry.update(original)


def test_plugin_task_has_its_own_settings_terms_and_state(counter_task):
    env = crawler.CrawlerEnv(task="counter", max_count=4, reward_terms={"count": 2, "alive": 1})
    assert crawler.get_config_classes()["task counter"] is CounterConfig
    assert env.action_space.low.tolist() == [-1] * 8
    assert env.observation_space.high.tolist() == [1] * 4 + [3] + [1] * 8
    assert env.reset(seed=0)[0][4] == 0
    for count in range(5):
        env = copy.deepcopy(env)
        observation, reward, terminated, _, info = env.step(np.full(8, -0.5))
        assert observation[4:] == pytest.approx([min(count + 1, 3)] + [0.25] * 8)
        assert info["reward_terms"] == {"count": 2 * count, "alive": info["duration"]}
        assert (reward, terminated) == (2 * count + info["duration"], count == 4)
    with pytest.raises(ValueError, match="max_count has no effect on task 'guided'"):
        crawler.WorldSettings(max_count=4)


def test_invalid_term_values_name_the_term(counter_task, create_world):
    world = create_world(task="counter")
    world.task.state["count"][:] = np.nan
    with pytest.raises(ValueError, match="observation term 'count'"):
        world.step(LIE)
    world = create_world(task="counter", observe=["touch"], reward_terms={"count": 1})
    world.task.state["count"][:] = np.nan
    with pytest.raises(ValueError, match="reward term 'count' returned nan"):
        world.step(LIE)


@pytest.mark.parametrize("task", ["guided", "free"])
def test_base_frame_terms_match_mujoco(load_quadruped, task):
    terms = ["angular_velocity", "linear_velocity", "projected_gravity", "joint_velocity"]
    world = load_quadruped(
        ('name="trunk" pos', 'euler="9 5 70" name="trunk" pos'), task=task, observe=terms
    )
    velocity, base = np.empty(6), world.indices.base
    for action in np.random.default_rng(0).random((20, 8)):
        observation, data = world.step(action).observation, copy.copy(world.data)
        mujoco.mj_forward(world.model, data)
        mujoco.mj_objectVelocity(world.model, data, mujoco.mjtObj.mjOBJ_XBODY, base, velocity, 1)
        expected = np.concatenate([velocity, -data.xmat[base, 6:], data.qvel[-8:]])
        assert observation == pytest.approx(expected, abs=1e-9)


def test_tilt_terminates_and_time_limit_truncates(create_world, hold_action):
    world = create_world(episode_seconds=0.3, reward_terms={"fall": -5})
    transition = hold_action(world, LIE, 0.4)
    assert (transition.terminated, transition.truncated, transition.reward) == (False, True, 0)
    world.data.joint("guide_roll").qpos, world.data.joint("guide_z").qpos = np.pi, 0.1
    transition = world.step(LIE)
    assert (transition.terminated, transition.truncated, transition.reward) == (True, False, -5)


def test_guided_constrains_yaw_and_free_observes_it(create_world):
    guided, free = create_world(), create_world(task="free")
    for action in np.random.default_rng(4).random((100, 8)):
        guided.step(action)
        heading = free.step(action).observation[-1]
        assert guided.data.body("torso").xmat[3] == pytest.approx(0, abs=1e-9)
        x, y = free.data.body("torso").xmat[[0, 3]]
        assert (heading - 0.5) * 2 * np.pi == pytest.approx(np.arctan2(y, x))
