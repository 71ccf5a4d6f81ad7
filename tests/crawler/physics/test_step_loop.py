import copy
from collections import Counter

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

STAND = np.tile([0.5, 0.7], 4)
LIE = np.tile([0.5, 0.0], 4)


@pytest.mark.parametrize("task", ["guided", "free"])
def test_standing_feet_carry_the_weight_and_no_bit_flips(create_world, hold_action, task):
    world = create_world(task=task)
    hold_action(world, STAND, 2)
    while world.data.time < 12:
        transition = world.step(STAND)
        assert transition.event == "settled" and transition.observation[8:12].all()
    assert world.data.sensordata.sum() == pytest.approx(1.2 * 9.81, rel=0.01)


def test_one_touchdown_is_one_event(create_world, hold_action):
    world = create_world()
    hold_action(world, LIE, 1)
    action = LIE.copy()
    action[1] = 0.4
    assert [world.step(action).event for _ in range(50)].count("touch") == 1
    assert world.touch_bits.tolist() == [True, False, False, False]


def test_blocked_joint_settles_by_stalling(create_world, hold_action):
    world = create_world()
    hold_action(world, LIE, 1)
    world.model.joint("front_left_swing").range[1] = 0.1
    action = LIE.copy()
    action[0] = 1
    transition = world.step(action)
    assert transition.event == "settled" and transition.observation[0] < 0.7


def test_step_times_out(create_world):
    transition = create_world(max_decision_seconds=0.02).step(np.tile([1.0, 0.0], 4))
    assert (transition.event, transition.duration) == ("timeout", pytest.approx(0.02))


def test_control_period_fixes_step_and_episode_length(create_world):
    world = create_world(control_period=0.025, episode_seconds=5)
    transitions = [world.step(action) for action in np.random.default_rng(0).random((200, 8))]
    assert {(item.event, item.duration) for item in transitions} == {("period", 0.025)}
    assert [item.truncated for item in transitions] == [False] * 199 + [True]


@pytest.mark.parametrize("task", ["guided", "free"])
def test_invariants_under_random_actions(create_world, task):
    world, rng = create_world(task=task), np.random.default_rng(1)
    events = Counter()
    for _ in range(4000):
        distance, time, bits = world.distance, world.data.time, world.touch_bits
        transition = world.step(rng.random(8))
        assert transition.reward == pytest.approx(world.distance - distance, abs=1e-12)
        assert transition.duration == pytest.approx(world.data.time - time)
        assert (transition.event == "touch") == (bits != world.touch_bits).any()
        events[transition.event] += 1
        if transition.terminated or transition.truncated:
            world.reset(rng)
    assert events["timeout"] < 0.01 * events.total()


@given(seed=st.integers(0, 1000), interval=st.integers(1, 9))
def test_observer_does_not_change_transitions(create_world, seed, interval):
    settings = {"reward_terms": {"forward": 1, "slip": -1, "action_change": -1}}
    world, observed_world = create_world(**settings), create_world(**settings)
    with observed_world.attach_observer(lambda: interval):
        for action in np.random.default_rng(seed).random((8, 8)):
            np.testing.assert_equal(tuple(observed_world.step(action)), tuple(world.step(action)))


def measure_contacts(model, data):
    """Return the load on the base, and the legs' load times slip speed, from Jacobians."""
    force, jacobian = np.empty(6), np.empty((3, model.nv))
    base_load = slip = 0.0
    for index, contact in enumerate(data.contact):
        body = model.geom_bodyid[contact.geom].max()
        mujoco.mj_contactForce(model, data, index, force)
        if body == model.body("torso").id:
            base_load += force[0]
        else:
            mujoco.mj_jac(model, data, jacobian, None, contact.pos, body)
            tangents = contact.frame.reshape(3, 3)[1:]
            slip += force[0] * np.linalg.norm(tangents @ jacobian @ data.qvel)
    return base_load, slip


def test_loop_and_accumulators_match_plain_mujoco(create_world):
    names = ["work", "squared_torque", "base_contact", "slip", "action_change", "alive"]
    world = create_world(reward_terms=dict.fromkeys(names, 2.0))
    model, indices = world.model, world.indices
    model.jnt_actfrclimited[5:], model.jnt_actfrcrange[5:] = True, (-0.8, 0.8)
    for action in np.random.default_rng(2).random((30, 8)):
        data = copy.copy(world.data)
        action_change = ((action - (data.ctrl - indices.low) / indices.span) ** 2).sum()
        transition = world.step(action)
        data.ctrl, integrals = world.data.ctrl, np.zeros(4)
        for _ in range(round(transition.duration / 0.005)):
            mujoco.mj_forward(model, data)
            torques = data.actuator_force.clip(-0.8, 0.8)
            power = np.maximum(torques * data.qvel[5:], 0).sum()
            loads = np.divide(measure_contacts(model, data), 1.2 * 9.81)
            integrals += 0.005 * np.array([power, (torques**2).sum(), *loads])
            mujoco.mj_step(model, data)
        np.testing.assert_allclose(data.qpos, world.data.qpos, atol=1e-7)
        expected = 2 * np.array([*integrals, action_change, transition.duration])
        assert list(transition.reward_terms.values()) == pytest.approx(expected, 1e-4, 1e-9)
        assert transition.reward == pytest.approx(expected.sum(), rel=1e-4)
        assert (transition.work, transition.squared_torque) == pytest.approx(integrals[:2], 1e-4)


@pytest.mark.parametrize(
    "replacements",
    [
        [('range="-40 40"', 'range="-180 180"'), ('kp="9"', 'kp="9" forcerange="-0.2 0.2"')],
        [('kp="9"', 'kp="9" forcerange="-0.02 0.02"')],
        [('armature="0.004"', 'armature="2"'), ('kp="9"', 'kp="9" forcerange="-2 2"')],
        [('kp="9"', 'kp="9" delay="0.1" nsample="25"')],
        [('kp="9"', 'kp="9" timeconst="1"')],
    ],
    ids=["wide range", "slow", "heavy", "delay", "filter"],
)
def test_moving_or_delayed_joint_has_not_settled(load_quadruped, replacements):
    world = load_quadruped(*replacements, ("<option", '<option gravity="0 0 0"'))
    action = np.full(8, 0.7)
    for _ in range(100):
        if (transition := world.step(action)).event == "settled":
            break
    assert transition.observation == pytest.approx(action, abs=0.03)
