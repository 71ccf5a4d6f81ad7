import mujoco
import pytest

from crawler.robot.actuators import configure_servos
from crawler.robot.morphology import derive_morphology

MAMMAL_LEG = """
<body name="{name}_hip" pos="{x} {y} 0">
  <joint name="{name}_roll" axis="1 0 0" range="-0.7 0.7"/>
  <geom size="{radius}" mass="{mass}" contype="0"/>
  <body name="{name}_thigh" pos="0 {y} 0">
    <joint name="{name}_pitch" axis="0 {sign} 0" range="-3 3"/>
    <geom type="capsule" size="{radius}" fromto="0 0 0 0 0 -{link}" mass="{mass}"/>
    <body name="{name}_shank" pos="0 0 -{link}">
      <joint name="{name}_knee" axis="0 1 0" range="{knee_range}"/>
      <geom type="capsule" size="{radius}" fromto="0 0 0 0 0 -{link}" mass="{light_mass}"/>
      <geom name="{name}" size="{foot_radius}" pos="0 0 -{link}" mass="0"/>
    </body>
  </body>
</body>"""
INSECT_LEG = """
<body name="{name}_hip" pos="{x} {y} 0">
  <joint name="{name}_roll" axis="0 0 1" range="-0.7 0.7"/>
  <geom size="{radius}" mass="{mass}" contype="0"/>
  <body name="{name}_thigh" pos="0 {y} 0">
    <joint name="{name}_pitch" axis="{sign} 0 0" range="-1.6 1.6"/>
    <geom type="capsule" size="{radius}" fromto="0 0 0 0 {lateral} 0" mass="{mass}"/>
    <body name="{name}_shank" pos="0 {lateral} 0">
      <joint name="{name}_knee" axis="1 0 0" range="{knee_range}"/>
      <geom type="capsule" size="{radius}" fromto="0 0 0 0 {lateral} 0" mass="{light_mass}"/>
      <geom name="{name}" size="{foot_radius}" pos="0 {lateral} 0" mass="0"/>
    </body>
  </body>
</body>"""


@pytest.fixture(scope="session")
def create_robot_xml():
    """Return MJCF for a robot with straight legs, torque motors and no keyframe or floor.

    Feet are named left0, right0, left1, ... from the front. The pitch axes of the two sides are
    opposite, so the joints' mirror signs differ from joint to joint.
    """

    def create(
        rows=2,
        scale=1.0,
        is_insect=False,
        knee_range="-2.6 2.6",
        option='timestep="0.002"',
        actuator='<motor joint="{joint}" ctrlrange="-{torque} {torque}"/>',
        trunk="",
    ):
        names, legs = [], []
        for row in range(rows):
            for side, sign in (("left", 1), ("right", -1)):
                names.append(f"{side}{row}")
                legs.append(
                    (INSECT_LEG if is_insect else MAMMAL_LEG).format(
                        name=names[-1],
                        sign=sign,
                        x=scale * (0.2 - 0.4 * row / (rows - 1)),
                        y=scale * 0.06 * sign,
                        link=scale * 0.2,
                        lateral=scale * 0.2 * sign,
                        radius=scale * 0.012,
                        foot_radius=scale * 0.025,
                        mass=0.6 * scale**3,
                        light_mass=0.2 * scale**3,
                        knee_range=knee_range,
                    )
                )
        actuators = [
            actuator.format(joint=f"{name}_{joint}", torque=30 * scale**4)
            for name in names
            for joint in ("roll", "pitch", "knee")
        ]
        return f"""<mujoco><compiler angle="radian"/><option {option}/>
        <default><joint armature="{0.01 * scale**5}"/><geom conaffinity="0"/></default>
        <worldbody><body name="trunk" pos="0 0 {0.5 * scale}"><freejoint/>
          <geom name="trunk" type="box" size="{0.2 * scale} {0.05 * scale} {0.04 * scale}"
                mass="{6 * scale**3}"/>
          {"".join(legs)}{trunk}
        </body></worldbody>
        <actuator>{"".join(actuators)}</actuator></mujoco>"""

    return create


@pytest.fixture(scope="session")
def derive():
    """Return the model with servos, and the morphology, of MJCF text or a spec."""

    def derive_from(source, kp=None, kd=None, **overrides):
        spec = mujoco.MjSpec.from_string(source) if isinstance(source, str) else source
        data = mujoco.MjData(spec.compile())
        if data.model.nkey:
            mujoco.mj_resetDataKeyframe(data.model, data, 0)
        mujoco.mj_forward(data.model, data)
        configure_servos(spec, data, kp, kd)
        return spec.compile(), derive_morphology(spec, data.qpos, **overrides)

    return derive_from
