"""Read a URDF file as a floating-base robot with one torque motor on each joint."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from crawler.errors import ModelError
from crawler.robot.actuators import GRAVITY
from crawler.robot.feet import estimate_leg_length, find_legs

MESH_SUFFIXES = (".stl", ".obj", ".STL", ".OBJ")
ACTUATED_TYPES = ("revolute", "continuous", "prismatic")
VISUAL_GROUP, COLLISION_GROUP = 2, 3
# URDF has no rotor inertia. This fraction of mass x leg length² is typical of geared legs.
ARMATURE = 0.007
# CAD exporters write 0 or a huge number for an unknown limit. Efforts are in units of weight x
# leg length (weight, on a prismatic joint); velocities in rad/s or m/s.
DEFAULT_EFFORT, MAX_EFFORT, MAX_VELOCITY = 0.75, 30.0, 500.0


def read_urdf(path: Path) -> mujoco.MjSpec:
    """Convert a URDF file to a self-contained spec, whose meshes are in its `assets`."""
    try:
        robot = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise ModelError(f"Cannot parse {path}: {error}.") from None
    _remove_world_link(robot)
    assets = _load_meshes(robot, path)
    for link in robot.findall("link"):
        for index, collision in enumerate(link.findall("collision")):
            # Fixed links are merged into their parents, so only their geoms can keep the name.
            collision.set("name", link.get("name", "") + (f"_collision{index}" if index else ""))
        for visual in link.findall("visual"):
            visual.attrib.pop("name", None)
    extension = _get_or_add_child(robot, "mujoco")
    _get_or_add_child(extension, "option").attrib.setdefault("integrator", "implicitfast")
    compiler = _get_or_add_child(extension, "compiler")
    defaults = {"balanceinertia": "true", "boundmass": "1e-6", "boundinertia": "1e-10"}
    compiler.attrib = defaults | compiler.attrib
    compiler.attrib |= {"meshdir": "", "discardvisual": "false", "fusestatic": "false"}

    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"), assets=assets)
    spec.assets = assets
    base = spec.worldbody.first_body()
    if not base.joints:
        base.add_freejoint()
    for geom in spec.geoms:
        if not geom.contype:
            geom.group = VISUAL_GROUP
            continue
        # The convex hulls of neighboring links overlap, so links collide only with the scene.
        geom.conaffinity = 0
        if any(not other.contype for other in geom.parent.geoms):
            geom.group = COLLISION_GROUP
    _add_motors(spec, robot)
    return spec


def _get_or_add_child(parent: Element, tag: str) -> Element:
    child = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if child is None else child


def _remove_world_link(robot: Element) -> None:
    """Remove a root link that stands for the world, with the joint that holds the robot to it."""
    joints = robot.findall("joint")
    children = {child.get("link") for child in robot.findall("joint/child")}
    for link in robot.findall("link"):
        name = link.get("name")
        held = [joint for joint in joints if _get_or_add_child(joint, "parent").get("link") == name]
        if name in children or len(held) != 1:
            continue
        joint_type = held[0].get("type")
        if joint_type in ("floating", "planar") or (name == "world" and joint_type == "fixed"):
            # An empty base link keeps the joint's origin, which may turn the robot upright.
            held[0].set("type", "fixed")
            link.clear()
            link.set("name", f"{name}_base")
            _get_or_add_child(held[0], "parent").set("link", f"{name}_base")


def _load_meshes(robot: Element, path: Path) -> dict[str, bytes]:
    """Point each mesh at an entry of the result, and drop visuals that MuJoCo cannot read."""
    compiler = robot.find("mujoco/compiler")
    mesh_directory = "" if compiler is None else compiler.get("meshdir", "")
    names: dict[Path, str] = {}
    for link in robot.findall("link"):
        for element in [*link.findall("visual"), *link.findall("collision")]:
            mesh = element.find("geometry/mesh")
            if mesh is None:
                continue
            filename = mesh.get("filename", "")
            file = _find_mesh(filename, path.absolute().parent, mesh_directory)
            if file is not None:
                names.setdefault(file, f"{file.stem}_{len(names)}{file.suffix.lower()}")
                mesh.set("filename", names[file])
            elif element.tag == "visual":
                link.remove(element)
            else:
                raise ModelError(
                    f"Found no STL or OBJ file for the collision mesh {filename!r} of link "
                    f"{link.get('name')!r} in {path}. Keep the URDF inside its package or set "
                    "ROS_PACKAGE_PATH, and convert meshes of other formats to STL."
                )
    return {name: file.read_bytes() for file, name in names.items()}


def _find_mesh(filename: str, directory: Path, mesh_directory: str) -> Path | None:
    """Return the mesh file, or a file of the same stem in a format that MuJoCo reads."""
    for candidate in _iterate_mesh_paths(filename, directory, mesh_directory):
        for suffix in sorted(MESH_SUFFIXES, key=lambda suffix: suffix != candidate.suffix):
            if candidate.name and candidate.with_suffix(suffix).is_file():
                return candidate.with_suffix(suffix).resolve()
    return None


def _iterate_mesh_paths(filename: str, directory: Path, mesh_directory: str) -> Iterator[Path]:
    scheme, _, location = filename.replace("\\", "/").rpartition("://")
    relative = Path(unquote(location))
    ancestors = [directory, *directory.parents]
    if scheme in ("package", "model"):
        roots = filter(None, os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep))
        yield from (root / relative for root in [*ancestors, *map(Path, roots)])
        # The package's directory may have been renamed.
        yield from (root.joinpath(*relative.parts[1:]) for root in ancestors[:3])
    else:
        yield from (root / relative for root in (directory / mesh_directory, *ancestors[:2]))
    yield directory / mesh_directory / relative.name


def _add_motors(spec: mujoco.MjSpec, robot: Element) -> None:
    """Add a motor for each joint, within the joint's effort and velocity limits."""
    elements = []
    by_name = {element.get("name"): element for element in robot.findall("joint")}
    for joint in spec.joints:
        name, element = joint.name, by_name.get(joint.name)
        if element is None or element.get("type") not in ACTUATED_TYPES:
            continue
        joint.actfrclimited, joint.actfrcrange = mujoco.mjtLimited.mjLIMITED_FALSE, (0, 0)
        if element.get("type") == "continuous":
            joint.limited = mujoco.mjtLimited.mjLIMITED_FALSE
        mimic = element.find("mimic")
        if mimic is None:
            spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            elements.append(element)
        elif not any(equality.name1 == name for equality in spec.equalities):
            equality = spec.add_equality(
                type=mujoco.mjtEq.mjEQ_JOINT, name1=name, name2=mimic.get("joint")
            )
            equality.data[:2] = float(mimic.get("offset", 0)), float(mimic.get("multiplier", 1))
    if not elements:
        raise ModelError("The URDF has no revolute, continuous or prismatic joint to actuate.")
    spec.compile()
    spec.fuse_static()
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mass, length = model.body_mass.sum(), estimate_leg_length(data, find_legs(data))
    for element, actuator in zip(elements, spec.actuators, strict=True):
        joint, limit = spec.joint(actuator.target), _get_or_add_child(element, "limit")
        lever_arm = 1.0 if element.get("type") == "prismatic" else length
        effort, velocity = (abs(float(limit.get(key, 0))) for key in ("effort", "velocity"))
        if not 0 < effort < MAX_EFFORT * mass * GRAVITY * lever_arm:
            effort = DEFAULT_EFFORT * mass * GRAVITY * lever_arm
        if 0 < velocity < MAX_VELOCITY:
            # As in a DC motor, the net torque falls to zero at the velocity limit.
            joint.damping[0] = max(joint.damping[0], effort / velocity)
        joint.armature = ARMATURE * mass * lever_arm**2
        actuator.forcerange = np.array([-effort, effort])
