import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

from crawler import CrawlerEnv, Hold, OpenLoopGait, Rollout, World, WorldSettings, measure_speed
from crawler.evaluation import evaluate_robot, measure_outcome

STAND = np.tile([0.5, 0.7], 4)
POSES = np.random.default_rng(0).random((4, 8))


def create_random_policy(seed):
    rng = np.random.default_rng(seed)
    return lambda _: rng.random(8)


def create_open_loop_policy(seed):
    return OpenLoopGait(POSES, 0.4)


@pytest.mark.parametrize("create_policy", [create_random_policy, create_open_loop_policy])
def test_evaluation_ignores_time_limits_and_start_heading(create_policy):
    expected = measure_speed(World(WorldSettings(task="free")), create_policy, 1.01)
    env = gymnasium.make("CrawlerFree-v0", 3, episode_seconds=0.1, start_heading_degrees=180)
    assert measure_speed(env, create_policy, 1.01) == expected
    assert evaluate_robot(env, create_policy, 1.01)["speed"] == expected
    env.reset(seed=0)
    assert any(env.unwrapped.step(STAND)[3] for _ in range(20))


def test_evaluation_applies_action_wrappers():
    env = wrappers.TransformAction(CrawlerEnv(), lambda action: STAND, None)
    expected = evaluate_robot(World(), lambda seed: lambda _: STAND, 0.5)
    assert evaluate_robot(env, create_random_policy, 0.5) == expected


def test_policy_receives_wrapped_observations():
    shapes = set()

    def policy(observation):
        shapes.add(observation.shape)
        return STAND

    Rollout(wrappers.FrameStackObservation(CrawlerEnv(), 3), policy).run_until(0.5)
    assert shapes == {(3, 12)}


def test_fall_is_counted_and_the_clock_continues():
    world = World(WorldSettings(fall_degrees=0.01))
    outcome = measure_outcome(world, create_open_loop_policy, 10)
    assert world.data.time < 1 and abs(outcome["speed"]) < 0.01 and outcome["falls"] == 5
    assert evaluate_robot(world, create_open_loop_policy, 10)["falls"] == 5


def test_rollout_stops_and_continues_inside_a_step():
    rollout, reference = (Rollout(World(), lambda _: Hold(STAND, 1.0)) for _ in range(2))
    rollout.run_until(1.25)
    assert (rollout.world.data.time, rollout.decisions) == (pytest.approx(1.25), 2)
    rollout.run_until(2.5)
    reference.run_until(2.5)
    assert rollout.decisions == 3
    np.testing.assert_array_equal(rollout.world.data.qpos, reference.world.data.qpos)
