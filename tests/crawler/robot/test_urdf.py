import mujoco
import numpy as np
import pytest

from crawler.errors import ModelError
from crawler.robot.urdf import read_urdf

TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
INERTIAL = """<inertial><origin xyz="0 0 {z}"/><mass value="{mass}"/>
    <inertia ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"/></inertial>"""
LIMIT = '<limit lower="-2" upper="2" effort="12" velocity="20"/>'
LEG = """
<link name="{name}_thigh">{inertial}</link>
<link name="{name}_shank">{inertial}</link>
<link name="{name}_foot"><collision><geometry><sphere radius="0.02"/></geometry></collision></link>
<joint name="{name}_hip" type="revolute"><parent link="trunk"/><child link="{name}_thigh"/>
  <origin xyz="{x} {y} 0"/><axis xyz="0 1 0"/>{limit}</joint>
<joint name="{name}_knee" type="revolute"><parent link="{name}_thigh"/><child link="{name}_shank"/>
  <origin xyz="0 0 -0.15"/><axis xyz="0 1 0"/>{limit}</joint>
<joint name="{name}_ankle" type="fixed"><parent link="{name}_shank"/><child link="{name}_foot"/>
  <origin xyz="0 0 -0.15"/></joint>
<transmission name="{name}"><joint name="{name}_hip"/></transmission>
<gazebo reference="{name}_foot"><mu1>0.6</mu1></gazebo>"""
HIPS = {"fl": (0.15, 0.1), "fr": (0.15, -0.1), "hl": (-0.15, 0.1), "hr": (-0.15, -0.1)}


def create_urdf(trunk="", extra="", limit=LIMIT):
    inertial = INERTIAL.format(z=-0.07, mass=0.2, inertia=5e-4)
    legs = [
        LEG.format(name=name, x=x, y=y, inertial=inertial, limit=limit)
        for name, (x, y) in HIPS.items()
    ]
    return f"""<?xml version="1.0"?><robot name="dog">{extra}
    <link name="trunk">{INERTIAL.format(z=0, mass=4, inertia=0.03)}{trunk}
      <collision><geometry><box size="0.3 0.1 0.06"/></geometry></collision></link>
    {"".join(legs)}</robot>"""


def create_mesh_element(tag, filename):
    mesh = f'<mesh filename="{filename}" scale="0.05 0.05 0.05"/>'
    return f"<{tag}><geometry>{mesh}</geometry></{tag}>"


@pytest.fixture
def read_text(tmp_path):
    """Read URDF text from the package workspace/dog, which has meshes/part.obj."""
    package = tmp_path / "workspace" / "dog"
    for name in ("urdf", "meshes"):
        (package / name).mkdir(parents=True)
    (package / "meshes" / "part.obj").write_text(TETRAHEDRON)

    def read(text):
        (package / "urdf" / "dog.urdf").write_text(text)
        return read_urdf(package / "urdf" / "dog.urdf")

    return read


@pytest.mark.parametrize(
    ("root", "joint_type"),
    [(None, None), ("world", "fixed"), ("world", "floating"), ("base_link", "fixed")],
)
def test_urdf_stands_on_a_floating_base(read_text, derive, root, joint_type):
    extra = f"""<link name="{root}"/><joint name="root" type="{joint_type}">
        <parent link="{root}"/><child link="trunk"/></joint>"""
    model, robot = derive(read_text(create_urdf(extra=extra if root else "")))
    assert model.nq == 7 + 8
    assert model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE
    assert [leg.name for leg in robot.legs] == [f"{name}_foot" for name in HIPS]
    # The feet have no inertial element, so they have the density of water.
    assert robot.mass == pytest.approx(5.6 + 4 * 1000 * 4 / 3 * np.pi * 0.02**3, abs=1e-4)
    assert not robot.stance_problems
    assert robot.symmetry is not None


def test_joint_is_limited_to_its_effort_and_velocity(read_text, derive):
    spec = read_text(create_urdf().replace("revolute", "continuous"))
    _, robot = derive(spec)
    np.testing.assert_array_equal(robot.torque_ranges, [[-12, 12]] * 8)
    model = spec.compile()
    assert not model.jnt_limited.any()
    model.opt.gravity = 0
    model.body_inertia[1] = model.body_mass[1] = 1e6
    data = mujoco.MjData(model)
    data.qfrc_applied[7] = 12
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
    velocities = []
    for _ in range(200):
        mujoco.mj_step(model, data)
        velocities.append(data.qvel[7])
    assert np.mean(velocities[100:]) == pytest.approx(20, rel=0.05)


@pytest.mark.parametrize("value", ["0", "1e+9"])
def test_placeholder_limits_are_replaced(read_text, derive, value):
    limit = f'<limit lower="-2" upper="2" effort="{value}" velocity="{value}"/>'
    model, robot = derive(read_text(create_urdf(limit=limit)))
    assert (robot.torque_ranges[:, 1] > 5).all() and (robot.torque_ranges[:, 1] < 20).all()
    assert not model.dof_damping.any()
    assert not robot.stance_problems


@pytest.mark.parametrize(
    "filename",
    [
        "package://dog/meshes/part.obj",
        "package://dog_description/meshes/part.obj",
        "package://dog/meshes/part.dae",
        "../meshes/part.obj",
        "meshes\\part.obj",
        "file://{root}/workspace/dog/meshes/part.obj",
    ],
)
def test_mesh_resolves_and_survives_packing(read_text, tmp_path, filename):
    filename = filename.format(root=tmp_path)
    trunk = create_mesh_element("visual", filename) + create_mesh_element("collision", filename)
    spec = read_text(create_urdf(trunk))
    model = spec.compile()
    spec.encode(str(tmp_path / "dog.mjz"), model)
    (tmp_path / "workspace/dog/meshes/part.obj").unlink()
    packed = mujoco.MjSpec.from_file(str(tmp_path / "dog.mjz")).compile()
    assert packed.mesh_vertnum.tolist() == [4]
    for name in ("body_mass", "body_inertia", "dof_damping", "dof_armature", "actuator_forcerange"):
        np.testing.assert_allclose(getattr(packed, name), getattr(model, name), rtol=1e-5)


def test_mesh_is_found_on_ros_package_path(read_text, tmp_path, monkeypatch):
    (tmp_path / "share/parts").mkdir(parents=True)
    (tmp_path / "share/parts/shell.obj").write_text(TETRAHEDRON)
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "share"))
    trunk = create_mesh_element("collision", "package://parts/shell.obj")
    assert read_text(create_urdf(trunk)).compile().nmesh == 1


def test_unreadable_mesh_is_dropped_only_if_visual(read_text):
    visual = create_mesh_element("visual", "package://dog/meshes/shell.dae")
    assert read_text(create_urdf(visual)).compile().nmesh == 0
    with pytest.raises(ModelError, match=r"shell\.dae' of link 'trunk'"):
        read_text(create_urdf(visual.replace("visual", "collision")))


def test_mimic_joint_follows_and_has_no_motor(read_text):
    child = '<child link="fl_shank"/>'
    text = create_urdf().replace(child, child + '<mimic joint="fl_hip" multiplier="-2"/>')
    model = read_text(text).compile()
    assert (model.nu, model.neq) == (7, 1)
    assert model.eq_data[0, :2].tolist() == [0, -2]
