import numpy as np
import pytest

from crawler import ModelError

FLOOR = '<geom name="floor" type="plane" size="0 0 1"/>'
BOX_FLOOR = '<geom name="floor" type="box" size="2 2 0.002" pos="0 0 -0.002"/>'
TRUNK_POSITION = 'pos="0 0 0.11"'
HOME = np.full(8, 0.5)
STANDING_HEIGHT = 0.11
PAIRS = "".join(f'<pair geom1="floor" geom2="shin{i}" friction="0.3 0.3"/>' for i in range(4))
HEIGHT_FIELD = '<hfield name="h" nrow="2" ncol="2" size="1 1 0.1 0.2" elevation="0 0 0 0"/>'
SUPPORTS = {
    "plane": [],
    "small plane": [('size="0 0 1"', 'size="0.01 0.01 1" pos="5 0 0"')],
    "thin box": [(FLOOR, BOX_FLOOR)],
    "mocap box": [(FLOOR, f'<body mocap="true">{BOX_FLOOR}</body>')],
    "height field": [
        (FLOOR, '<geom name="floor" type="hfield" hfield="h"/>'),
        ("<default>", f"<asset>{HEIGHT_FIELD}</asset><default>"),
    ],
    "pairs": [
        ('size="0.01"/></default>', 'size="0.01" contype="0" conaffinity="0"/></default>'),
        ("</mujoco>", f"<contact>{PAIRS}</contact></mujoco>"),
    ],
}


def assert_starts_at_rest(world, hold_action):
    assert world.data.body("trunk").xpos[2] == pytest.approx(STANDING_HEIGHT, abs=1e-3)
    for _ in range(10):
        hold_action(world, HOME, 0.04)
        assert world.data.body("trunk").xpos[2] == pytest.approx(STANDING_HEIGHT, abs=3e-3)


@pytest.mark.parametrize("height", [0.0, 0.11, 0.9])
@pytest.mark.parametrize("support", SUPPORTS)
def test_robot_rests_on_the_files_own_ground(load_quadruped, hold_action, support, height):
    world = load_quadruped(*SUPPORTS[support], (TRUNK_POSITION, f'pos="0 0 {height}"'))
    assert world.model.ngeom == 10
    assert_starts_at_rest(world, hold_action)


@pytest.mark.parametrize(
    "scene",
    [
        "",
        '<geom type="box" size="0.1 0.1 0.1" pos="2 0 0.1"/>',
        '<geom type="sphere" size="0.01" pos="0 0 0.01"/>',
        '<geom type="plane" size="0 0 1" contype="0" conaffinity="0"/>',
        '<geom type="plane" size="0 0 1" contype="2" conaffinity="2"/>',
        '<geom type="plane" size="0 0 1" pos="3 0 0" zaxis="-1 0 0"/>',
        '<body pos="1 0 0.1"><freejoint/><geom type="sphere" size="0.05"/></body>',
    ],
)
def test_floor_is_added_if_nothing_supports_the_robot(load_quadruped, hold_action, scene):
    assert_starts_at_rest(load_quadruped((FLOOR, scene)), hold_action)


def test_added_floor_changes_no_contact_parameter(load_quadruped, hold_action):
    attributes = 'friction="0.2 0.001" condim="4" solref="0.03 0.9" priority="-2"'
    world = load_quadruped((FLOOR, ""), ('type="capsule"', f'type="capsule" {attributes}'))
    hold_action(world, HOME, 0.2)
    contact = world.data.contact[0]
    assert [*contact.friction[1:3], contact.dim, *contact.solref] == [0.2, 0.001, 4, 0.03, 0.9]


def test_leaving_a_finite_floor_terminates(load_quadruped, hold_action):
    world = load_quadruped((FLOOR, BOX_FLOOR))
    assert not hold_action(world, HOME, 0.5).terminated
    world.data.joint("guide_x").qpos = 3
    assert hold_action(world, HOME, 0.5).terminated


def test_start_inside_an_obstacle_is_rejected(load_quadruped):
    wall = '<geom name="wall" type="box" size="0.02 1 0.3" pos="0.13 0 0.3"/>'
    with pytest.raises(ModelError, match="overlaps geom 'wall', by 10 mm"):
        load_quadruped((FLOOR, FLOOR + wall))
