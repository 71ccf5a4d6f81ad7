import pytest

from crawler import ModelError, World, WorldSettings

RANGE = ' range="-40 40"'
INHERIT = 'inheritrange="1"'
KEY_IN_DEGREES = f'<keyframe><key qpos="0 0 0.11 1 0 0 0 {"20 -30 " * 4}"/></keyframe>'
INERTIAL = '<inertial pos="0 0 0" mass="0.6" diaginertia="600 2900 3400"/>'


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        ([("<freejoint/>", "")], "'trunk' is not a floating base"),
        ([(RANGE, ""), (INHERIT, "")], "joint 'hip0' has no range"),
        ([(INHERIT, 'ctrlrange="10 40"')], "'hip0' lies outside"),
        ([("<actuator>", "<!--"), ("</actuator>", "-->")], "no actuator"),
        ([("</mujoco>", "")], "Cannot load"),
        ([("<default>", '<include file="missing.xml"/><default>')], "missing.xml"),
        ([('type="capsule"', 'type="capsule" contype="0" conaffinity="0"')], "can collide"),
        ([("<default>", '<option><flag contact="disable"/></option><default>')], "flag contact"),
        ([(RANGE, ' range="-3.14 3.14"')], r'6\.3°.*<compiler angle="radian"/>'),
        ([(INHERIT, 'ctrlrange="-0.01 0.01"')], r"'hip0' can move only 1\.1°"),
        ([(RANGE, ""), (INHERIT, 'ctrlrange="-30 30"')], "-30 to 30 rad, which looks like degrees"),
        ([('angle="degree"', 'angle="radian"')], "looks like degrees"),
        ([("</mujoco>", KEY_IN_DEGREES + "</mujoco>")], "keyframe sets joint 'hip0' to 20 rad"),
        ([('name="knee0"', 'name="knee0" type="slide"')], "'knee0' travels 80 m"),
        ([('size="0.12 0.05 0.02"', 'size="120 50 20"')], r"geom 'trunk' extends 132 m.*0\.001"),
        ([('mass="0.6"', 'mass="600"')], "'trunk' has 600 kg.*grams"),
        ([("<freejoint/>", "<freejoint/>" + INERTIAL)], "'trunk' has an inertia of 3.4e"),
        ([("<option", '<option gravity="0 -9.81 0"')], r"\+z up"),
        ([("<option", '<option gravity="0 0 -9810"')], "m/s²"),
        ([('pos="0.1 -0.07 0"', 'pos="0.1 0.06 0"')], "overlap by 10 mm.*<exclude"),
    ],
)
def test_invalid_model_names_the_cause(load_quadruped, replacements, message):
    with pytest.raises(ModelError, match=message):
        load_quadruped(*replacements)


@pytest.mark.parametrize(
    "replacements",
    [
        [(RANGE, ' range="-540 540"')],
        [(RANGE, ' range="-5 5"')],
        [(INHERIT, 'ctrlrange="-40 40"')],
        [('mass="0.6"', 'mass="15"')],
        [("<default>", "<!-- expanded from <xacro:include/> --><default>")],
    ],
)
def test_unusual_but_valid_model_loads(load_quadruped, replacements):
    assert load_quadruped(*replacements).step([0.5] * 8).duration > 0


@pytest.mark.parametrize("name", ["robot.urdf.xacro", "robot.urdf", "robot.xml"])
@pytest.mark.parametrize("body", ['<xacro:leg side="left"/>', '<link name="${prefix}base"/>'])
def test_unexpanded_xacro_is_rejected(tmp_path, name, body):
    (tmp_path / name).write_text(f'<robot name="a" xmlns:xacro="xacro">{body}</robot>')
    with pytest.raises(ModelError, match="Expand the xacro"):
        World(WorldSettings(model=str(tmp_path / name)))
