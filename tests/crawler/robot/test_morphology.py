import copy

import mujoco
import numpy as np
import pytest

from crawler import World, WorldSettings
from crawler.config import WorldConfig
from crawler.robot.diagnostics import find_warnings
from crawler.robot.loading import load_robot, pack_robot

TRUNK = '<body name="trunk" pos="0 0 0.5">'
PLATFORM = '<worldbody><geom type="box" size="2 2 0.5" pos="0 0 0.5" conaffinity="1"/>'
BALL = '<body pos="3 0 0.1"><freejoint/><geom size="0.1" conaffinity="1"/></body></worldbody>'


@pytest.fixture
def write_robot(create_robot_xml, tmp_path):
    def write(*replacements, **parameters):
        text = create_robot_xml(**parameters)
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "robot.xml").write_text(text)
        return str(tmp_path / "robot.xml")

    return write


def load_standing(path, **settings):
    return load_robot(WorldConfig(model=path, **settings), False, starts_standing=True)


@pytest.mark.parametrize(
    "replacements",
    [
        [],
        [("<worldbody>", PLATFORM), ('pos="0 0 0.5"><freejoint', 'pos="0 0 2"><freejoint')],
        [("</worldbody>", BALL)],
        [(TRUNK, TRUNK.replace(">", ' euler="0 0 2">'))],
        [('angle="radian"', 'angle="radian" discardvisual="true" fusestatic="true"')],
    ],
    ids=["no floor", "platform", "loose object", "yawed base", "compiler options"],
)
def test_robot_starts_at_rest_in_the_same_pose_in_any_scene(write_robot, replacements):
    expected = load_standing(write_robot()).morphology
    robot = load_standing(write_robot(*replacements))
    model, morphology = robot.model, robot.morphology
    np.testing.assert_allclose(
        morphology.default_joint_position, expected.default_joint_position, atol=2e-3
    )
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, 300)
    np.testing.assert_allclose(data.qpos[:19], model.key_qpos[0, :19], atol=0.01)
    assert data.body("trunk").xmat[0] == pytest.approx(1, abs=1e-3)
    touching = set(data.contact.geom.flat) & set(robot.indices.geoms)
    assert touching == {leg.geoms[0] for leg in morphology.legs}
    assert not find_warnings(model, morphology)


def test_forward_setting_is_a_world_axis_of_the_file(write_robot):
    morphology = load_standing(write_robot(), forward="-x").morphology
    np.testing.assert_allclose(morphology.heading_rotation[0], [-1, 0, 0], atol=1e-9)
    assert morphology.foot_positions[0, 0] < 0


def test_packed_robot_has_the_same_morphology(write_robot, tmp_path):
    pack_robot(tmp_path / write_robot(), tmp_path / "robot.mjz")
    original, packed = (load_standing(str(tmp_path / f"robot.{name}")) for name in ("xml", "mjz"))
    for name in ("default_joint_position", "kp", "kd", "torque_ranges"):
        np.testing.assert_allclose(
            getattr(packed.morphology, name), getattr(original.morphology, name), atol=2e-3
        )


def test_finer_timestep_keeps_the_derived_gains(write_robot):
    path = write_robot(option='timestep="0.01"')
    coarse, fine = (load_standing(path, timestep=value).morphology for value in (None, 0.001))
    np.testing.assert_array_equal([fine.kp, fine.kd], [coarse.kp, coarse.kd])


@pytest.mark.parametrize(
    ("parameters", "settings", "message"),
    [
        ({"actuator": '<motor joint="{joint}"/>'}, {}, "no torque limit"),
        ({"actuator": '<motor joint="{joint}" ctrlrange="-5 5"/>'}, {}, "too little to walk"),
        ({}, {"feet": ("left0", "right0")}, "Found 2 feet"),
        ({}, {"standing_pose": (0.0,) * 12}, "hardly move vertically"),
        ({}, {"kp": (1.0,)}, "sags"),
        ({}, {"standing_pose": (0, 1.5, 0, 0, -1.5, 0) * 2}, "does not stand"),
    ],
)
def test_warning_names_the_problem(write_robot, parameters, settings, message):
    robot = load_standing(write_robot(**parameters), **settings)
    warnings = " ".join(find_warnings(robot.model, robot.morphology))
    assert message in warnings


def test_motors_follow_targets_on_the_guided_task(write_robot, hold_action):
    world = World(WorldSettings(model=write_robot(), task="guided", kp=80))
    world.reset(np.random.default_rng(0))
    for candidate in (world, copy.deepcopy(world)):
        assert candidate.model.actuator_gainprm[0, 0] == 80
        observation = hold_action(candidate, np.full(12, 0.5), 0.5).observation
        assert observation == pytest.approx([0.5] * 12, abs=0.03)


def test_velocity_is_the_default_task_except_on_the_crawler():
    choices = [{}, {"robot": "crawler"}, {"robot": "unitree_go1"}, {"model": "robot.urdf"}]
    tasks = [WorldSettings(**choice).task for choice in choices]
    assert tasks == ["guided", "guided", "velocity", "velocity"]


def test_feet_without_sensors_are_observed_as_touch(write_robot):
    world = World(WorldSettings(model=write_robot(), observe=("touch",)))
    world.is_evaluating = True  # training episodes start with a random velocity
    world.task.set_command([0, 0, 0])
    world.reset(np.random.default_rng(0))
    for _ in range(5):
        observation = world.step(np.zeros(12)).observation
    assert observation.tolist() == [1] * 4
    world.data.qpos[2] += 10
    for _ in range(5):
        observation = world.step(np.zeros(12)).observation
    assert observation.tolist() == [0] * 4


def test_hexapod_by_name_faces_forward():
    settings = WorldSettings(robot="hexapod", task="guided")
    assert (settings.forward, settings.robot_path.name) == ("+y", "hexapod.xml")
    assert WorldSettings(robot="crawler").robot_path is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"robot": "hexapod", "model": "robot.xml"}, "not both"),
        ({"robot": "hexpod"}, "Did you mean 'hexapod'"),
        ({"symmetry": False}, "symmetry has no effect on task 'guided'"),
        ({"kp": -1}, "kp"),
        ({"kp": True}, "kp"),
    ],
)
def test_invalid_robot_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        WorldSettings(**settings)
