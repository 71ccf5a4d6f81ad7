import mujoco
import numpy as np
import pytest

from crawler.errors import ModelError

FLOOR = '<worldbody><geom type="plane" size="0 0 1" conaffinity="1"/>'


@pytest.mark.parametrize(
    ("actuator", "expected"),
    [
        ('<motor joint="{joint}" gear="-20" ctrlrange="-1 2"/>', [-40, 20]),
        ('<motor joint="{joint}" gear="10" ctrlrange="-5 5" forcerange="-2 3"/>', [-20, 30]),
        ('<general joint="{joint}" gainprm="5" gear="2" ctrlrange="-3 3"/>', [-30, 30]),
        ('<motor joint="{joint}"/>', [-np.inf, np.inf]),
    ],
)
def test_motor_becomes_a_pd_servo_within_its_limits(create_robot_xml, derive, actuator, expected):
    model, robot = derive(create_robot_xml(actuator=actuator))
    np.testing.assert_allclose(robot.torque_ranges, [expected] * 12)
    rng = np.random.default_rng(0)
    data = mujoco.MjData(model)
    for _ in range(10):
        data.qpos[7:], data.qvel[6:] = rng.uniform(-0.6, 0.6, (2, 12))
        data.ctrl = rng.uniform(-0.6, 0.6, 12)
        mujoco.mj_forward(model, data)
        torque = robot.kp * (data.ctrl - data.qpos[7:]) - robot.kd * data.qvel[6:]
        np.testing.assert_allclose(data.qfrc_actuator[6:], torque.clip(*expected), atol=1e-9)


@pytest.mark.parametrize("integrator", ["Euler", "implicitfast", "RK4"])
@pytest.mark.parametrize(("scale", "timestep"), [(1, 0.002), (1, 0.005), (0.3, 0.002), (2, 0.005)])
def test_servos_track_like_pd_control_on_the_original_file(
    create_robot_xml, derive, integrator, scale, timestep
):
    option = f'timestep="{timestep}" integrator="{integrator}"'
    xml = create_robot_xml(scale=scale, option=option).replace("<worldbody>", FLOOR)
    model, robot = derive(xml)
    assert not robot.stance_problems
    original = mujoco.MjModel.from_xml_string(xml)
    servo_data, motor_data = mujoco.MjData(model), mujoco.MjData(original)
    servo_data.qpos = motor_data.qpos = robot.standing_qpos
    rng = np.random.default_rng(0)
    for amplitude in [0.1] * 10 + [0] * 40:
        targets = robot.default_joint_position + amplitude * rng.uniform(-1, 1, 12)
        servo_data.ctrl = targets
        for _ in range(round(0.04 * scale**0.5 / timestep)):
            error = targets - motor_data.qpos[7:]
            motor_data.ctrl = robot.kp * error - robot.kd * motor_data.qvel[6:]
            mujoco.mj_step(original, motor_data)
            mujoco.mj_step(model, servo_data)
        tolerance = 0.02 if integrator == "RK4" else 1e-9
        np.testing.assert_allclose(motor_data.qpos[7:], servo_data.qpos[7:], atol=tolerance)
    assert np.abs(motor_data.qvel[6:]).max() < 0.1


def test_derived_gains_follow_dynamic_similarity(create_robot_xml, derive):
    _, small = derive(create_robot_xml(option='timestep="0.001"'))
    _, large = derive(create_robot_xml(option='timestep="0.001"', scale=2))
    np.testing.assert_allclose(large.kp / small.kp, 2**4, rtol=0.02)
    np.testing.assert_allclose(large.kd / small.kd, 2**4.5, rtol=0.02)


def test_position_servos_keep_their_gains_unless_set(create_robot_xml, derive):
    xml = create_robot_xml(actuator='<position joint="{joint}" gear="2" kp="20" kv="0.25"/>')
    for settings, expected in [({}, (80, 1)), ({"kp": 60}, (60, 1)), ({"kd": [0] * 12}, (80, 0))]:
        model, robot = derive(xml, **settings)
        np.testing.assert_allclose(np.column_stack([robot.kp, robot.kd]), [expected] * 12)
        data = mujoco.MjData(model)
        data.ctrl[0], data.qvel[6] = 2 * 0.1, 1.0
        mujoco.mj_forward(model, data)
        assert data.qfrc_actuator[6] == pytest.approx(0.1 * expected[0] - expected[1])
    with pytest.raises(ModelError, match="Expected 1 or 12 values for kp"):
        derive(xml, kp=[1, 2])
