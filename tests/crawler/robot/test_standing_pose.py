from importlib import resources

import mujoco
import numpy as np
import pytest

from crawler.errors import ModelError
from crawler.robot.menagerie import find_robot_file


def assert_stands(spec, robot):
    """Hold the pose for 3 s on a new floor, and check the contacts and the joints."""
    if not any(geom.type == mujoco.mjtGeom.mjGEOM_PLANE for geom in spec.geoms):
        floor = spec.worldbody.add_body()
        floor.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], conaffinity=1)
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos, data.ctrl = robot.standing_qpos, robot.default_joint_position
    mujoco.mj_step(model, data, round(3 / model.opt.timestep))
    touching = {geom for geom in data.contact.geom.flat if model.geom_type[geom]}
    assert touching == {leg.geoms[0] for leg in robot.legs}
    assert data.qpos[2] == pytest.approx(robot.standing_height, rel=0.05)
    assert np.abs(data.qvel).max() < 0.05
    low, high = robot.joint_ranges.T
    margin = np.minimum(robot.default_joint_position - low, high - robot.default_joint_position)
    assert (margin > 0.15 * np.minimum(high - low, 2)).all()
    assert robot.symmetry is not None


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scale": 0.3},
        {"scale": 2.0, "knee_range": "-2.7 -0.9"},
        {"knee_range": "0 2.4"},
        {"rows": 3},
        {"is_insect": True},
        {"is_insect": True, "rows": 3, "scale": 0.4},
    ],
)
def test_search_bends_straight_legs_into_a_stance(create_robot_xml, derive, settings):
    spec = mujoco.MjSpec.from_string(create_robot_xml(**settings))
    _, robot = derive(spec)
    assert_stands(spec, robot)
    assert (np.abs(robot.default_joint_position[2::3]) > 0.7).all()


def test_soft_servos_get_straighter_legs(create_robot_xml, derive):
    stiff, soft = (derive(create_robot_xml(), kp=kp)[1] for kp in (100, 15))
    assert not soft.stance_problems
    assert soft.leg_length > 1.05 * stiff.leg_length


@pytest.mark.parametrize(
    "path",
    [find_robot_file("crawler"), resources.files("gymnasium") / "envs/mujoco/assets/ant.xml"],
    ids=["crawler", "ant"],
)
def test_robot_whose_own_pose_does_not_stand(derive, path):
    spec = mujoco.MjSpec.from_file(str(path))
    _, robot = derive(spec)
    assert robot.pose_source.startswith("a search")
    assert_stands(spec, robot)


def test_keyframe_that_stands_is_kept(create_robot_xml, derive):
    pose = [0, 0.6, -1.2, 0, -0.6, -1.2] * 2
    key = f'<keyframe><key qpos="0 0 1 1 0 0 0 {" ".join(map(str, pose))}"/></keyframe>'
    _, robot = derive(create_robot_xml().replace("</mujoco>", key + "</mujoco>"))
    assert robot.default_joint_position.tolist() == pose
    assert robot.standing_height == pytest.approx(0.4 * np.cos(0.6) + 0.025, abs=0.02)


def test_standing_pose_setting_is_used_and_checked(create_robot_xml, derive):
    _, robot = derive(create_robot_xml(), standing_pose=[0, 1.5, 0, 0, -1.5, 0] * 2)
    assert robot.default_joint_position[1] == 1.5
    assert "the floor touches" in robot.stance_problems[0]
    with pytest.raises(ModelError, match="Expected 12 values for standing_pose"):
        derive(create_robot_xml(), standing_pose=[0, 1])
    with pytest.raises(ModelError, match=r"'left0_pitch'.*got 45"):
        derive(create_robot_xml(), standing_pose=[0, 45, -90] * 4)
