import mujoco
import numpy as np
import pytest


@pytest.mark.parametrize("settings", [{}, {"rows": 3, "is_insect": True}])
def test_mirrored_targets_give_a_mirrored_trajectory(create_robot_xml, derive, settings):
    floor = '<worldbody><geom type="plane" size="0 0 1" conaffinity="1"/>'
    model, robot = derive(create_robot_xml(**settings).replace("<worldbody>", floor))
    offsets = np.random.default_rng(0).uniform(-0.2, 0.2, model.nu)
    feet = []
    for targets in (offsets, robot.symmetry.mirror_joints(offsets)):
        data = mujoco.MjData(model)
        data.qpos, data.ctrl = robot.standing_qpos, robot.default_joint_position + targets
        mujoco.mj_step(model, data, 100)
        feet.append(np.array([data.geom(leg.name).xpos for leg in robot.legs]))
    mirrored = feet[0][robot.symmetry.foot_permutation] * [1, -1, 1]
    np.testing.assert_allclose(feet[1], mirrored, atol=1e-3)


@pytest.mark.parametrize(
    ("original", "replacement", "cause"),
    [
        ('name="left0_hip" pos="0.2', 'name="left0_hip" pos="0.26', "mirror image"),
        ('"left0_knee" ctrlrange="-30.0 30.0', '"left0_knee" ctrlrange="-15 15', "torque limit"),
        ('left0_roll" axis="1 0 0" range="-0.7', 'left0_roll" axis="1 0 0" range="-0.3', "range"),
        ('name="trunk" type', 'name="trunk" pos="0 0.05 0" type', "center of mass"),
    ],
)
def test_asymmetric_robot_has_no_symmetry(create_robot_xml, derive, original, replacement, cause):
    xml = create_robot_xml().replace(original, replacement)
    _, robot = derive(xml)
    assert robot.symmetry is None
    assert cause in " ".join(robot.asymmetries)
    assert not robot.stance_problems
    assert derive(xml, symmetry=True)[1].symmetry.foot_permutation.tolist() == [1, 0, 3, 2]


def test_symmetry_can_be_turned_off(create_robot_xml, derive):
    assert derive(create_robot_xml(), symmetry=False)[1].symmetry is None
