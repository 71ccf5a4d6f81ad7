import copy
import pickle

import numpy as np
import pytest

from crawler import UnstablePhysicsError, World, WorldSettings, model_path

STAND = np.tile([0.5, 0.7], 4)
LIE = np.tile([0.5, 0.0], 4)


def test_crawler_matches_its_specification(create_world, hold_action):
    world = create_world()
    assert (world.joint_count, world.foot_count, world.observation_size) == (8, 4, 12)
    assert world.weight == pytest.approx(1.2 * 9.81)
    assert np.abs(world.model.actuator_forcerange).max() == 1.5
    assert 1.5 / world.model.dof_damping[world.indices.dof_address].min() == 6
    assert not hold_action(world, LIE, 1).observation[8:].any()  # it rests on its belly


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
def test_copy_is_independent_and_keeps_model_edits(create_world, clone):
    world, actions = create_world(task="free"), np.random.default_rng(3).random((60, 8))
    world.model.geom_friction[:, 0] = 0.1
    world.model.dof_damping[6:] *= 8
    world.model.opt.timestep = 0.004
    for action in actions[:30]:
        world.step(action)
    world_copy = clone(world)
    for action in actions[30:]:
        np.testing.assert_equal(tuple(world_copy.step(action)), tuple(world.step(action)))
    world_copy.model.geom_friction[:, 0] = 0.7
    assert (world.model.geom_friction[:, 0] == 0.1).all()


def test_copy_does_not_read_the_robot_file(load_quadruped, tmp_path):
    world = load_quadruped()
    (tmp_path / "quadruped.xml").unlink()
    assert copy.deepcopy(world).step(STAND).reward == world.step(STAND).reward


def test_state_of_another_task_is_rejected(create_world):
    with pytest.raises(ValueError, match="another robot or task"):
        create_world().set_state(create_world(task="free").get_state())


def test_unstable_physics_raises_and_writes_no_log(create_world, tmp_path):
    world = create_world()
    world.data.qvel[:] = 1e12
    with pytest.raises(UnstablePhysicsError, match="BADQVEL"):
        world.step(STAND)
    assert not list(tmp_path.iterdir())
    world.reset(np.random.default_rng(0))
    assert world.step(STAND).duration > 0


def test_fatal_mujoco_error_raises_and_reset_recovers(create_world):
    world = create_world()
    integrator, world.model.opt.integrator = world.model.opt.integrator, 99
    with pytest.raises(UnstablePhysicsError, match=r"fatal error.*integrator"):
        world.step(STAND)
    world.model.opt.integrator = integrator
    world.reset(np.random.default_rng(0))
    np.testing.assert_equal(tuple(world.step(STAND)), tuple(create_world().step(STAND)))


def test_stack_overflow_names_the_memory_setting(create_world):
    world = create_world()
    world.data.pstack = world.data.narena - 64
    with pytest.raises(UnstablePhysicsError, match="<size memory"):
        world.step(STAND)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (np.full(8, np.nan), "finite"),
        ([np.inf] * 8, "finite"),
        (np.zeros(7), r"shape \(8,\) but got \(7,\)"),
        (np.zeros((1, 8)), r"shape \(8,\) but got \(1, 8\)"),
        (None, "no step is in progress"),
    ],
)
def test_invalid_action_is_rejected_before_physics_runs(create_world, action, message):
    world = create_world()
    with pytest.raises(ValueError, match=message):
        world.step(action)
    assert world.data.time == 0


def test_reward_function_replaces_the_reward():
    transition = World(reward=lambda world, step: -step.work).step(STAND)
    assert transition.reward == -transition.work < 0
    assert transition.reward_terms == {"custom": transition.reward}
    with pytest.raises(ValueError, match="returned nan"):
        World(reward=lambda world, step: np.nan).step(STAND)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start_heading_degrees": 30}, "no effect on task 'guided'"),
        ({"control_period": 0.02, "settle_seconds": 0.1}, "no effect with a control_period"),
        ({"control_period": 0.012}, "not a multiple"),
        ({"model": ""}, "model"),
        ({"task": "fre"}, "Did you mean 'free'"),
        ({"time_step": 0.01}, "Did you mean 'timestep'"),
        ({"episode_seconds": True}, "expected a number"),
        ({"fall_degrees": np.nan}, "fall_degrees"),
        ({"observe": ["touch", "touch"]}, "distinct"),
        ({"observe": ["angle"]}, "Unknown observation term"),
        ({"reward_terms": {"energy": -1}}, "Unknown reward term"),
        ({"touch_on": 1, "touch_off": 2}, "exceeds"),
    ],
)
def test_invalid_settings_name_the_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        World(WorldSettings(**settings))


def test_settings_round_trip():
    settings = WorldSettings(task="free", control_period=0.02, model=model_path("scene.xml"))
    assert (settings.episode_seconds, settings.defaults_profile) == (5, "fixed-period")
    assert WorldSettings(**settings.to_dict()) == pickle.loads(pickle.dumps(settings)) == settings
