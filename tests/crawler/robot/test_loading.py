import shutil

import mujoco
import numpy as np
import pytest

from crawler import ModelError, World, WorldSettings, model_path
from crawler.robot.loading import pack_robot

FLOOR = '<geom name="floor" type="plane" size="0 0 1"/>'
TRUNK = '<body name="trunk" pos="0 0 0.11">'
HOME = np.full(8, 0.5)
FOOT_SENSOR = '<sensor><touch site="foot0" cutoff="0.1"/></sensor></mujoco>'


def test_scene_opens_in_plain_mujoco():
    model = mujoco.MjModel.from_xml_path(str(model_path("scene.xml")))
    assert (model.nu, model.nsensor, model.key("home").id) == (8, 4, 0)


def test_hexapod_stands(hold_action):
    world = World(WorldSettings(model=str(model_path("hexapod.xml")), forward="+y", task="guided"))
    assert hold_action(world, np.full(12, 0.5), 2.0).observation[12:].tolist() == [1] * 6
    assert world.data.sensordata.sum() == pytest.approx(world.weight, rel=0.01)


@pytest.mark.parametrize("task", ["guided", "free"])
def test_bare_robot_gets_a_scene_and_faces_forward(load_quadruped, hold_action, task):
    trunk = '<body name="trunk" pos="1 2 0.5" euler="0 0 90">'
    world = load_quadruped((FLOOR, ""), (TRUNK, trunk), task=task, forward="+y")
    world.is_evaluating = True
    world.reset(np.random.default_rng(0))
    assert (world.model.nlight, world.model.camera(0).name, world.foot_count) == (1, "follow", 0)
    assert not world.model.dof_damping[:-8].any() and not world.model.jnt_limited[:-8].any()
    assert hold_action(world, HOME, 1.0).observation[:8] == pytest.approx(HOME, abs=0.02)
    assert world.data.body("trunk").xpos == pytest.approx([1, 2, 0.5], abs=0.01)
    assert world.data.body("trunk").xmat[0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("task", ["guided", "free"])
@pytest.mark.parametrize(
    "frames",
    [
        '<frame scale="2"><frame>',
        '<frame scale="2" scaling="geometry"><frame massscale="3">',
        '<frame scale="3" pos="1 2 0" euler="0 0 30"><frame scale="0.5" xyaxes="0 1 0 -1 0 0">',
    ],
)
def test_frames_scale_the_robot_as_in_plain_mujoco(load_quadruped, task, frames):
    end = ("</worldbody>", "</frame></frame></worldbody>")
    world = load_quadruped((TRUNK, frames + TRUNK), end, task=task)
    world.is_evaluating = True
    world.reset(np.random.default_rng(0))
    model = mujoco.MjModel.from_xml_path(world.settings.model)
    for name in ("body_mass", "body_inertia", "geom_size", "actuator_gainprm"):
        np.testing.assert_allclose(getattr(world.model, name), getattr(model, name), atol=1e-12)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    assert world.data.xpos[1] == pytest.approx(data.xpos[1])
    assert world.data.xmat[1] == pytest.approx(data.xmat[1])
    np.testing.assert_allclose(world.model.dof_damping[-8:], model.dof_damping[-8:])


def test_keyframe_activations_and_mocap_poses_are_kept(load_quadruped):
    key = f"""<keyframe><key name="other"/><key name="home" act="{"0.2 -0.4 " * 4}"
        qpos="0 0 0.11 1 0 0 0 {"0.2 -0.4 " * 4}" mpos="3 2 1" mquat="0 1 0 0"/></keyframe>"""
    world = load_quadruped(
        ('kp="9"', 'kp="9" timeconst="0.1"'),
        (FLOOR, FLOOR + '<body mocap="true"><geom type="sphere"/></body>'),
        ("</mujoco>", key + "</mujoco>"),
    )
    assert world.data.act == pytest.approx([0.2, -0.4] * 4)
    assert [*world.data.mocap_pos[0], *world.data.mocap_quat[0]] == [3, 2, 1, 0, 1, 0, 0]


@pytest.mark.parametrize("attributes", ['timeconst="0.2"', 'delay="0.1" nsample="25"'])
def test_filter_and_delay_start_at_the_home_pose(load_quadruped, hold_action, attributes):
    key = f'<keyframe><key qpos="0 0 0.11 1 0 0 0 {"0.3 -0.6 " * 4}"/></keyframe></mujoco>'
    world = load_quadruped(('kp="9"', f'kp="9" {attributes}'), ("</mujoco>", key))
    start = world.reset(np.random.default_rng(0))
    assert hold_action(world, start, 0.08).observation == pytest.approx(start, abs=0.03)


@pytest.mark.parametrize(
    "attributes",
    [
        'gainprm="9" biasprm="2 -9 0"',
        'gainprm="3" biasprm="0 -9 0"',
        'gainprm="2" biasprm="0 -2 0" gear="-2"',
    ],
)
def test_joints_reach_their_targets_despite_bias_gain_and_gear(load_quadruped, attributes):
    world = load_quadruped(
        ("<position", "<general"),
        ('kp="9" inheritrange="1"', f'biastype="affine" {attributes}'),
        ("<option", '<option gravity="0 0 0"'),
    )
    transition = world.step(np.full(8, 0.7))
    assert transition.event == "settled"
    assert transition.observation == pytest.approx(np.full(8, 0.7), abs=0.02)


def test_touch_threshold_stays_below_the_sensor_cutoff(load_quadruped, hold_action):
    world = load_quadruped(("</mujoco>", FOOT_SENSOR))
    assert hold_action(world, HOME, 0.5).observation[8] == 1
    with pytest.raises(ModelError, match=r"cutoff=0\.1"):
        load_quadruped(("</mujoco>", FOOT_SENSOR), touch_on=0.2)


@pytest.mark.parametrize("size", ['memory="8K"', 'njmax="4" nconmax="1"'])
def test_small_arena_is_enlarged(load_quadruped, hold_action, size):
    world = load_quadruped(("<default>", f"<size {size}/><default>"))
    hold_action(world, HOME, 0.5)
    assert world.data.ncon == 4


def test_byte_order_mark_and_crlf_give_the_same_robot(load_quadruped):
    saved = load_quadruped(("<mujoco>", "\ufeff<mujoco>"), ("\n", "\r\n"))
    np.testing.assert_equal(tuple(saved.step(HOME)), tuple(load_quadruped().step(HOME)))


@pytest.mark.parametrize("scene_name", ["scene.xml", "SCENE.XML", "scene.mjcf"])
def test_archive_contains_includes_and_meshes(load_quadruped, tmp_path, scene_name):
    source = tmp_path / "元 files"
    (source / "meshes").mkdir(parents=True)
    mesh = "v 0 0 0\nv .04 0 0\nv 0 .04 0\nv 0 0 .04\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    (source / "meshes" / "part.obj").write_text(mesh)
    assets = '<compiler meshdir="meshes"/><asset><mesh file="part.obj"/></asset><default>'
    load_quadruped()
    text = (tmp_path / "quadruped.xml").read_text().replace("<default>", assets)
    text = text.replace("<freejoint/>", '<freejoint/><geom type="mesh" mesh="part"/>')
    (source / "robot.xml").write_text(text)
    (source / scene_name).write_text('<mujoco><include file="robot.xml"/></mujoco>')
    original = World(WorldSettings(model=str(source / scene_name), task="guided"))
    pack_robot(source / scene_name, tmp_path / "robot.mjz")
    shutil.rmtree(source)
    packed = World(WorldSettings(model=str(tmp_path / "robot.mjz"), task="guided"))
    assert packed.model.nmesh == 1
    assert packed.step(HOME).observation == pytest.approx(original.step(HOME).observation)


def test_attached_robot_keeps_its_own_angle_unit(load_quadruped, tmp_path):
    load_quadruped(
        (TRUNK, '<frame euler="0 0 40">' + TRUNK), ("</worldbody>", "</frame></worldbody>")
    )
    (tmp_path / "scene.xml").write_text("""<mujoco><compiler angle="radian"/>
        <option timestep="0.004" integrator="implicitfast"/>
        <asset><model name="robot" file="quadruped.xml"/></asset>
        <worldbody><attach model="robot" prefix="a/"/></worldbody></mujoco>""")
    world = World(WorldSettings(model=str(tmp_path / "scene.xml"), task="guided"))
    assert world.data.body("a/trunk").xmat[0] == pytest.approx(np.cos(np.radians(40)))
