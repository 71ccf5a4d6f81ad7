import numpy as np
import pytest

import crawler

LEG = """<body name="thigh{0}" pos="{1} {2} 0">
  <joint name="hip{0}" range="-40 40"/><geom name="thigh{0}" fromto="0 0 0 0 0 -0.05"/>
  <body name="shin{0}" pos="0 0 -0.05">
    <joint name="knee{0}" range="-40 40"/><geom name="shin{0}" fromto="0 0 0 0 0 -0.05"/>
    <site name="foot{0}" pos="0 0 -0.05" size="0.02"/>
  </body></body>"""
HIP_POSITIONS = [(0.1, 0.07), (0.1, -0.07), (-0.1, 0.07), (-0.1, -0.07)]
SERVO = '<position joint="{}" kp="9" inheritrange="1"/>'
QUADRUPED = f"""<mujoco>
  <compiler angle="degree"/><option timestep="0.004" integrator="implicitfast"/>
  <default><joint axis="0 1 0" damping="0.2" armature="0.004"/>
    <geom type="capsule" size="0.01"/></default>
  <worldbody><geom name="floor" type="plane" size="0 0 1"/>
    <body name="trunk" pos="0 0 0.11"><freejoint/>
      <geom name="trunk" type="box" size="0.12 0.05 0.02" mass="0.6"/>
      {"".join(LEG.format(index, *position) for index, position in enumerate(HIP_POSITIONS))}
    </body></worldbody>
  <actuator>{"".join(SERVO.format(f"{n}{i}") for i in range(4) for n in ("hip", "knee"))}</actuator>
</mujoco>"""


@pytest.fixture
def load_quadruped(tmp_path):
    """Return a reset world of a valid quadruped, after (old, new) replacements in its XML."""

    def load(*replacements, task="guided", **settings):
        text = QUADRUPED
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / "quadruped.xml"
        path.write_text(text)
        world = crawler.World(crawler.WorldSettings(model=str(path), task=task, **settings))
        world.reset(np.random.default_rng(0))
        return world

    return load


@pytest.fixture(scope="session")
def create_world():
    """Return a reset world of the crawler."""

    def create(**settings):
        world = crawler.World(crawler.WorldSettings(**settings))
        world.reset(np.random.default_rng(0))
        return world

    return create


@pytest.fixture(scope="session")
def hold_action():
    """Run one step that lasts `seconds`."""

    def hold(world, action, seconds):
        world.hold_seconds = seconds
        transition = world.step(action)
        world.hold_seconds = 0.0
        return transition

    return hold
