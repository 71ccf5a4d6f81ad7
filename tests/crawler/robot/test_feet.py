import mujoco
import numpy as np
import pytest

from crawler.errors import ModelError
from crawler.robot.feet import compute_gait_phases

FEET = ["left0", "right0", "left1", "right1"]


def test_feet_are_found_without_touch_sensors(create_robot_xml, derive):
    model, robot = derive(create_robot_xml())
    assert [[model.geom(geom).name for geom in leg.geoms] for leg in robot.legs] == [
        [name] for name in FEET
    ]
    assert [leg.actuators.tolist() for leg in robot.legs] == np.arange(12).reshape(4, 3).tolist()
    np.testing.assert_allclose(robot.legs[0].offset, [0, 0, -0.2], atol=1e-9)


@pytest.mark.parametrize("tip", ["0.1 0 0.3", "-0.1 0 0", "0.05 0 -0.25"])
def test_arm_or_tail_is_not_a_leg(create_robot_xml, derive, tip):
    limb = f"""<body><joint name="limb" axis="0 1 0" range="-1 1"/>
        <geom type="capsule" size="0.01" fromto="0 0 0 {tip}"/></body>"""
    xml = create_robot_xml(trunk=limb).replace("</actuator>", '<motor joint="limb"/></actuator>')
    _, robot = derive(xml)
    assert [leg.name for leg in robot.legs] == FEET
    assert robot.symmetry.joint_permutation[-1] == 12


def test_feet_that_collide_only_through_pairs_are_found(create_robot_xml, derive):
    pairs = "".join(f'<pair geom1="floor" geom2="{name}"/>' for name in FEET)
    xml = (
        create_robot_xml()
        .replace('<geom conaffinity="0"/>', '<geom conaffinity="0" contype="0"/>')
        .replace("<worldbody>", '<worldbody><geom name="floor" type="plane" size="0 0 1"/>')
        .replace("<actuator>", f"<contact>{pairs}</contact><actuator>")
    )
    _, robot = derive(xml)
    assert [leg.name for leg in robot.legs] == FEET
    assert not robot.stance_problems


def test_feet_can_be_named_by_geom_or_body(create_robot_xml, derive):
    _, robot = derive(create_robot_xml(), feet=["right1", "left1_shank", "right0", "left0"])
    assert [leg.name for leg in robot.legs] == FEET[::-1]
    with pytest.raises(ModelError, match=r"'toe' is not.*left0"):
        derive(create_robot_xml(), feet=["toe"])
    with pytest.raises(ModelError, match="share a leg"):
        derive(create_robot_xml(), feet=["left0", "left0_shank"])


def test_foot_jacobians_match_finite_differences(create_robot_xml, derive):
    model, robot = derive(create_robot_xml())
    data = mujoco.MjData(model)

    def get_feet(positions):
        data.qpos[7:] = positions
        mujoco.mj_kinematics(model, data)
        return np.array([data.geom(name).xpos for name in FEET]) - data.qpos[:3]

    pose = robot.default_joint_position
    differences = [get_feet(pose + step) - get_feet(pose - step) for step in 1e-6 * np.eye(12)]
    np.testing.assert_allclose(robot.foot_jacobians, np.stack(differences, -1) / 2e-6, atol=1e-7)
    np.testing.assert_allclose(robot.foot_positions, get_feet(pose), atol=1e-12)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(1, [0, 0.5]), (2, [0, 0.5, 0.5, 0]), (3, [0, 0.5, 0.5, 0, 0, 0.5])],
)
def test_gait_is_a_trot_or_a_tripod_in_any_foot_order(rows, expected):
    rng = np.random.default_rng(0)
    feet = np.array([[-row, side, 0.0] for row in range(rows) for side in (1, -1)])
    for _ in range(10):
        order = rng.permutation(len(feet))
        phases = compute_gait_phases(feet[order] + rng.normal(0, 0.02, feet.shape))
        if rows == 1:  # either foot may come first around the circle
            assert sorted(phases) == expected
        else:
            np.testing.assert_array_equal(phases, np.array(expected)[order])


def test_odd_number_of_feet_step_in_turn():
    angles = np.arange(5) * 2 * np.pi / 5 + 0.1
    phases = compute_gait_phases(np.column_stack([np.cos(angles), np.sin(angles), angles * 0]))
    np.testing.assert_allclose(sorted(phases), np.arange(5) / 5)
