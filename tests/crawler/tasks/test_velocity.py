import copy

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import crawler
from crawler import Rollout
from crawler.tasks.velocity import VelocityConfig

ALL_TERMS = [*VelocityConfig().observe, "touch"]


def draw_actions(world, count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, world.joint_count))


def get_targets(world):
    indices = world.indices
    return (world.data.ctrl * indices.control_gain + indices.control_offset) / indices.gear


@pytest.mark.filterwarnings("ignore:.*Box observation space")
def test_registered_environment_passes_gymnasium_checks():
    env = gymnasium.make("crawler:CrawlerVelocity-v0", robot="hexapod", randomize=True).unwrapped
    assert env.metadata["defaults_profile"] == "velocity"
    assert env.observation_space.shape == (50,)
    check_env(env, skip_render_check=True)


def test_observation_matches_mujoco_in_the_first_half_cycle(create_world):
    world = create_world(task="velocity", robot="hexapod", action_smoothing=0.25)
    task, model, data = world.task, world.model, world.data
    task.set_command([0.1, -0.05, 0.2])
    world.reset(np.random.default_rng(0))
    first, second = draw_actions(world, 2)
    world.step(first)
    observation = world.step(second).observation
    mujoco.mj_forward(model, data)
    base, velocity = world.indices.base, np.empty(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, base, velocity, 1)
    default, angle = task.morphology.default_joint_position, 4 * np.pi / task.gait.cycle_steps
    last_action = 0.75 * second + 0.25 * 0.75 * first
    expected = {
        "joint_position": data.qpos[world.indices.qpos_address] - default,
        "joint_velocity": data.qvel[world.indices.dof_address],
        "angular_velocity": velocity[:3],
        "linear_velocity": velocity[3:],
        "projected_gravity": -data.xmat[base, 6:],
        "command": [0.1, -0.05, 0.2],
        "last_action": last_action,
        "clock": [np.sin(angle), np.cos(angle)],
    }
    for name, entries in task.layout.slices.items():
        np.testing.assert_allclose(observation[entries], expected[name], atol=1e-9, err_msg=name)
    targets = default + task.gait.action_scale * last_action + task.gait.lift_offsets[1]
    np.testing.assert_allclose(get_targets(world), targets.clip(*task.morphology.joint_ranges.T))


@pytest.mark.parametrize("robot", ["crawler", "hexapod"])
def test_second_half_cycle_is_the_mirror_image_of_the_first(create_world, robot):
    """The same actions from a symmetric state must give the same observations and rewards."""
    results = []
    for is_mirrored in (False, True):
        world = create_world(task="velocity", robot=robot, observe=ALL_TERMS)
        task, sign = world.task, -1 if is_mirrored else 1
        task.set_command([0.1, sign * 0.05, sign * 0.2])
        world.reset(np.random.default_rng(0))
        mujoco.mj_resetDataKeyframe(world.model, world.data, 0)
        task.state["counters"]["clock_step"] = is_mirrored * task.gait.cycle_steps // 2
        steps = [world.step(action) for action in draw_actions(world, 8)]
        results.append(([[*step.observation, step.reward] for step in steps], task.velocity))
    np.testing.assert_allclose(results[0][0], results[1][0], atol=1e-3)
    np.testing.assert_allclose(results[0][1], results[1][1] * [1, -1, -1], atol=1e-4)
    assert abs(results[0][1][2]) > 1e-2


@pytest.mark.parametrize(
    "settings",
    [
        {"symmetry": False},
        {"gait_phases": [0, 0, 0.5, 0.5]},
        {"observe": ["joint_position", "clock", "heading"]},
        {"observe": ["joint_position", "command"]},
    ],
)
def test_nothing_is_mirrored_without_a_symmetric_problem(create_world, settings):
    world = create_world(task="velocity", action_smoothing=0, **settings)
    assert world.task.mirror_matrix is None
    for action in draw_actions(world, 10):
        world.step(action)
        np.testing.assert_array_equal(world.task.state["last_action"], action)


def test_zero_command_stops_any_policy_and_another_command_restarts_it(create_world):
    world = create_world(task="velocity")
    for command, is_moving in [([0.2, 0, 0], True), ([0, 0, 0], False), ([0, 0, 0.1], True)]:
        world.task.set_command(command)
        for action in draw_actions(world, 60):
            world.step(action)
        assert (np.abs(world.data.qvel[world.indices.dof_address]).max() > 0.1) == is_moving


def test_random_commands_cover_the_range_and_are_never_zero(create_world):
    world = create_world(task="velocity", command_seconds=0.01, command_range=[0.4, 0.2, 0.6])
    entries = world.task.layout.slices["command"]
    commands = []
    for _ in range(400):
        observation = world.step(np.zeros(8)).observation
        commands.append(world.task.command)
        np.testing.assert_array_equal(np.abs(observation[entries]), np.abs(commands[-1]))
    for extreme in (np.max(commands, axis=0), -np.min(commands, axis=0)):
        assert (extreme <= [0.4, 0.2, 0.6]).all() and (extreme > [0.38, 0.19, 0.57]).all()
    assert np.any(commands, axis=1).all() and not np.all(commands, axis=0).any()


@pytest.mark.parametrize("command", [[9, 0, 0], [0, 0], [np.nan, 0, 0]])
def test_invalid_command_is_refused(create_world, command):
    with pytest.raises(ValueError, match=r"Expected a command \(vx, vy, yaw rate\) within"):
        create_world(task="velocity").task.set_command(command)


def test_reward_terms_match_their_definitions(create_world):
    names = ["linear_error", "yaw_error", "tilt", "power", "action_rate"]
    world = create_world(
        task="velocity", reward_terms=dict.fromkeys(names, -2.0), penalty_ramp_steps=3
    )
    task, period = world.task, world.control_period
    forward_range, _, yaw_range = task.gait.command_range
    error, smoothing = np.zeros(3), np.exp(-period / (0.2 * task.gait.period))
    for index, action in enumerate(draw_actions(world, 6)):
        previous = task.state["last_action"].copy()
        transition = world.step(action)
        mujoco.mj_kinematics(world.model, world.data)
        error = smoothing * error + (1 - smoothing) * (task.velocity - task.command)
        ramp = min((index + 1) / 4, 1)
        expected = [
            np.abs(error[:2]).sum() / forward_range,
            abs(error[2]) / yaw_range,
            np.arccos(world.data.xmat[world.indices.base, 8]),
            ramp * np.log1p(transition.work / period / world.weight / forward_range),
            ramp * np.mean((task.state["last_action"] - previous) ** 2),
        ]
        actual = [transition.reward_terms[name] for name in names]
        np.testing.assert_allclose(actual, -2 * period * np.array(expected), atol=1e-6)
        assert transition.reward == pytest.approx(sum(actual))


def test_touch_and_loads_need_no_sensor(load_quadruped):
    world = load_quadruped(task="velocity", observe=["touch", "clock"])
    world.task.set_command([0, 0, 0])
    for _ in range(30):
        observation = world.step(np.zeros(8)).observation
    assert world.model.nsensor == 0 and observation[:4].tolist() == [1, 1, 1, 1]
    measurement = world.task.buffers.measurement[0]
    assert measurement["foot_load"] == pytest.approx(world.weight, rel=0.02)
    assert measurement["non_foot_load"] == 0
    world.data.qpos[2] += 1
    for _ in range(3):
        observation = world.step(np.zeros(8)).observation
    assert not observation[:4].any()


def test_evaluation_runs_the_physics_of_the_file(load_quadruped):
    world = load_quadruped(('"implicitfast"', '"Euler"'), task="velocity", randomize=True)
    reference = load_quadruped(('"implicitfast"', '"Euler"'), task="velocity", fast_physics=False)
    assert world.model.opt.timestep > reference.model.opt.timestep == 0.004
    assert (world.model.body_mass != reference.model.body_mass).any()
    action = draw_actions(world, 1)[0]
    for trained in (world, copy.deepcopy(world)):
        for candidate in (trained, reference):
            Rollout(candidate, lambda observation: action).run_until(0.5)
        np.testing.assert_array_equal(trained.data.qpos, reference.data.qpos)
        np.testing.assert_array_equal(trained.model.geom_contype, reference.model.geom_contype)
        assert trained.task.state["counters"]["training_steps"] == 0


@pytest.mark.parametrize("randomize", [False, True])
def test_restored_and_copied_worlds_continue_bit_for_bit(create_world, randomize):
    world, restored = (create_world(task="velocity", randomize=randomize) for _ in range(2))
    world.reset(np.random.default_rng(5))
    for action in draw_actions(world, 33):
        world.step(action)
    restored.set_state(world.get_state())
    worlds = [world, restored, copy.deepcopy(world)]
    for action in draw_actions(world, 60, seed=1):
        first, *others = (candidate.step(action) for candidate in worlds)
        for other in others:
            np.testing.assert_equal(tuple(other), tuple(first))


def test_pausing_a_randomized_step_changes_nothing(create_world):
    world, paused = (create_world(task="velocity", randomize=True) for _ in range(2))
    for candidate in (world, paused):
        candidate.task.state["counters"]["delay_steps"] = 2
    with paused.attach_observer(lambda: 1):
        for action in draw_actions(world, 80):
            np.testing.assert_equal(tuple(paused.step(action)), tuple(world.step(action)))


def test_randomized_evaluation_has_the_documented_ranges(create_world):
    world = create_world(task="velocity", command_range=[1, 0.375, 1])
    world.task.randomizes_evaluation = True
    frictions, masses = [], []
    for seed in range(60):
        rollout = Rollout(world, lambda observation: np.ones(8), seed)
        frictions.append(world.model.geom_friction[0, 0])
        masses.append(world.model.body_mass.sum() / 1.2)
    assert 0.5 <= min(frictions) < 0.55 and 1.2 < max(frictions) <= 1.25
    assert 0.8 <= min(masses) < 0.83 and 1.17 < max(masses) <= 1.2
    start_controls = world.data.ctrl.copy()
    rollout.run_until(0.015)
    np.testing.assert_array_equal(world.data.ctrl, start_controls)
    rollout.run_until(0.02)
    assert (world.data.ctrl != start_controls).all()

    world.task.set_command([0, 0, 0])
    rollout, speeds = Rollout(world, lambda observation: np.zeros(8)), []
    with world.attach_observer(lambda: speeds.append(np.hypot(*world.data.qvel[:2])) or 1):
        rollout.run_until(2.1)
    assert max(speeds) == pytest.approx(0.5, abs=0.01)


def test_derived_scales_follow_the_robot_and_yield_to_settings(create_world):
    hexapod = create_world(task="velocity", robot="hexapod").task
    assert hexapod.gait.cycle_steps % 2 == 0
    assert 0.8 * hexapod.gait.command_range[0] > 0.53 / 2  # half of its speed on `guided`
    assert hexapod.gait.foot_lift < 0.025  # the travel of its slide joints
    settings = {"control_period": 0.02, "gait_period": 0.5, "foot_lift": 0.01}
    gait = create_world(task="velocity", action_scale=[0.1], **settings).task.gait
    assert (gait.control_period, gait.cycle_steps, gait.foot_lift) == (0.02, 24, 0.01)
    assert gait.action_scale.tolist() == [0.1] * 8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": "guided", "observe": ["clock"]}, "Unknown observation term 'clock'"),
        ({"task": "guided", "randomize": True}, "randomize has no effect"),
        ({"task": "velocity", "settle_seconds": 0.1}, "settle_seconds has no effect"),
        ({"task": "velocity", "action_scale": [0.1, 0.2]}, "Expected 1 or 8 values"),
        ({"task": "velocity", "command_range": [0, 0, 0]}, "positive entry in command_range"),
        ({"task": "velocity", "control_period": 0.033}, "not a multiple"),
    ],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        crawler.World(crawler.WorldSettings(**settings))
