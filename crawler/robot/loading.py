"""Load a robot file as the model of a task."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from crawler.config import MORPHOLOGY_SETTINGS, WorldConfig
from crawler.errors import ModelError
from crawler.robot import scene, validation
from crawler.robot.actuators import configure_servos
from crawler.robot.feet import get_colliding_geoms, get_lowest_height
from crawler.robot.geometry import compute_geom_reaches, rotate_yaw
from crawler.robot.ground import detect_collisions, place_on_ground
from crawler.robot.indices import Robot, RobotIndices
from crawler.robot.menagerie import find_robot_file
from crawler.robot.menagerie import model_path as model_path
from crawler.robot.urdf import read_urdf

if TYPE_CHECKING:
    from crawler.robot.morphology import Morphology

FORWARD_DEGREES = {"+x": 0.0, "+y": 90.0, "-x": 180.0, "-y": -90.0}
MIN_ARENA_BYTES = 16 * 2**20
XML_COMMENT = re.compile(rb"<!--.*?-->", re.DOTALL)
URDF_ROOT = re.compile(rb"[^<]*(<[?!][^>]*>[^<]*)*<robot[\s>]")
XACRO_SYNTAX = re.compile(rb"<xacro:|xmlns:xacro.*\$[{(]", re.DOTALL)


def get_robot_path(config: WorldConfig) -> Path:
    """Return the file of the robot that `config` selects."""
    return Path(config.model) if config.model else find_robot_file(config.robot or "crawler")


def read_robot(path: Path) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    """Parse and compile an MJCF or URDF file, or an archive from `pack_robot`."""
    if not path.is_file():
        raise ModelError(f"There is no model file at {path}.")
    content = b"" if path.suffix == ".mjz" else path.read_bytes()
    markup = XML_COMMENT.sub(b"", content)
    if XACRO_SYNTAX.search(markup):
        raise ModelError(
            f"{path} contains xacro macros. Expand the xacro first: xacro {path.name} -o robot.urdf"
        )
    with _convert_mujoco_errors(path):
        if URDF_ROOT.match(markup):
            spec = read_urdf(path)
        elif path.suffix in (".xml", ".mjz"):
            spec = mujoco.MjSpec.from_file(str(path))
        else:  # MuJoCo selects its parser by the suffix, and knows neither .XML nor .mjcf
            name = f"{path}.xml"
            spec = mujoco.MjSpec.from_file(name, {name: content})
        # These limits change no result until they overflow, so a small one is raised.
        spec.nconmax = spec.njmax = spec.nstack = -1
        if 0 <= spec.memory < MIN_ARENA_BYTES:
            spec.memory = MIN_ARENA_BYTES
        return spec, spec.compile()


def pack_robot(path: Path, archive: Path) -> None:
    """Copy a robot with its includes and assets into one `.mjz` archive."""
    spec, model = read_robot(path)
    spec.encode(str(archive), model)


def load_robot(config: WorldConfig, constrains_yaw: bool, starts_standing: bool = False) -> Robot:
    """Load and validate a robot, and place it on the ground facing world +x.

    Args:
        config: Selects the robot, and overrides what is derived from it.
        constrains_yaw: Replace the base's free joint by five joints that allow no yaw.
        starts_standing: Derive the morphology, and start in its standing pose.
    """
    path = get_robot_path(config)
    spec, file_model = read_robot(path)
    with _convert_mujoco_errors(path):
        # Derived gains are stable at the file's timestep too, where an exported policy runs.
        file_model.opt.timestep = max(file_model.opt.timestep, config.timestep or 0)
        if configure_servos(spec, _create_home_data(file_model), config.kp, config.kd):
            file_model = spec.compile()
        if config.timestep is not None:
            spec.option.timestep = config.timestep
        indices = RobotIndices(file_model)
        validation.validate_structure(file_model, indices)
        home = _create_home_data(file_model)
        pose_slice = slice(indices.base_qpos, indices.base_qpos + 7)
        heading = FORWARD_DEGREES[config.forward or "+x"]
        if starts_standing and config.forward is None:
            heading = _get_heading_degrees(home.qpos[pose_slice])
        rotate_yaw(home.qpos[pose_slice], -heading)
        mujoco.mj_kinematics(file_model, home)
        reach = validation.validate_units(home, indices)
        # A joint from an attached file has that file's angle unit.
        uses_degrees = spec.joints[indices.joints[0]].compiler.degree
        validation.validate_ranges(home, indices, reach, uses_degrees)
        joint_positions = home.qpos[indices.qpos_address].clip(*indices.joint_ranges.T)
        home.qpos[indices.qpos_address] = joint_positions
        morphology, sink_depth = None, 0.0
        if starts_standing:
            morphology, sink_depth = _set_standing_pose(home, spec, indices, config)
            joint_positions = morphology.default_joint_position
        detect_collisions(home)
        validation.validate_overlaps(home, indices, reach)
        ground = place_on_ground(home, indices, reach)
        home.qpos[indices.base_qpos + 2] -= sink_depth

        base, rotation = spec.bodies[indices.base], home.xmat[indices.base].reshape(3, 3).copy()
        scale = scene.set_base_pose(spec, base, home.qpos[pose_slice], file_model.qpos0[pose_slice])
        for key in list(spec.keys):
            spec.delete(key)
        spec.add_key(name="home")
        if constrains_yaw:
            scene.add_yaw_constraint(spec, base, rotation)
        if ground.floor_height is not None:
            scene.add_floor(spec, ground.floor_height, reach)
        scene.add_light_and_camera(spec, base, rotation, reach / scale.max())
        model = spec.compile()
        _store_home_keyframe(model, home, indices, joint_positions)
        robot = _create_robot(model, ground.max_drop)
    if morphology is None:
        return robot
    # An added floor precedes the robot's geoms.
    shift = robot.indices.geoms[0] - indices.geoms[0]
    legs = tuple(replace(leg, geoms=leg.geoms + shift) for leg in morphology.legs)
    return robot._replace(morphology=replace(morphology, legs=legs))


def _get_heading_degrees(pose: np.ndarray) -> float:
    """Return the yaw of a free body's own x axis, or 0 if that axis is nearly vertical."""
    axis = np.empty(3)
    mujoco.mju_rotVecQuat(axis, np.array([1.0, 0, 0]), pose[3:] / np.linalg.norm(pose[3:]))
    return float(np.degrees(np.arctan2(axis[1], axis[0]))) if abs(axis[2]) < 0.9 else 0.0


def _set_standing_pose(
    home: mujoco.MjData, spec: mujoco.MjSpec, indices: RobotIndices, config: WorldConfig
) -> tuple[Morphology, float]:
    """Put `home` in the standing pose. Also return how far the feet sink into the floor, in m."""
    # SciPy's optimizers take long to import, and most tasks need none.
    from crawler.robot.morphology import derive_morphology

    overrides = {name: getattr(config, name) for name in MORPHOLOGY_SETTINGS}
    morphology = derive_morphology(spec, home.qpos, **overrides)
    position = slice(indices.base_qpos, indices.base_qpos + 3)
    x, y, z = home.qpos[position]
    home.qpos, home.act = morphology.standing_qpos, 0
    mujoco.mj_kinematics(home.model, home)
    sink_depth = max(0.0, -get_lowest_height(home, get_colliding_geoms(home.model)))
    home.qpos[position] = x, y, max(z, morphology.standing_height + sink_depth)
    return morphology, sink_depth


@contextmanager
def _convert_mujoco_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        message = " ".join(str(error).split())
        hint = ' Raise <size memory="..."/>.' if "memory" in message else ""
        raise ModelError(f"Cannot load {path}: {message}{hint}") from None


def _create_home_data(model: mujoco.MjModel) -> mujoco.MjData:
    """Return the keyframe named `home`, else the first keyframe, else the pose in the file."""
    data = mujoco.MjData(model)
    if model.nkey:
        key = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home")
        mujoco.mj_resetDataKeyframe(model, data, max(key, 0))
    return data


def _store_home_keyframe(
    model: mujoco.MjModel, home: mujoco.MjData, indices: RobotIndices, targets: np.ndarray
) -> None:
    """Write `home`, a state of the file's model, and joint `targets` to keyframe 0 of `model`."""
    start, end = indices.base_qpos, indices.base_qpos + 7
    base_qpos = home.qpos[start:end]
    if model.nq != len(home.qpos):
        base_qpos = np.zeros(len(scene.YAW_CONSTRAINT_JOINTS))
    model.key_qpos[0] = np.concatenate([home.qpos[:start], base_qpos, home.qpos[end:]])
    controls = indices.get_controls(targets * indices.gear)
    model.key_ctrl[0] = controls
    # Where the file gives no activations, the filters start at their steady state.
    model.key_act[0] = home.act if home.act.any() else controls[indices.activation_address >= 0]
    model.key_mpos[0], model.key_mquat[0] = home.mocap_pos.ravel(), home.mocap_quat.ravel()


def _create_robot(model: mujoco.MjModel, max_drop: float) -> Robot:
    indices, data = RobotIndices(model), _create_home_data(model)
    mujoco.mj_forward(model, data)
    warnings = data.warning.number
    if (
        warnings[mujoco.mjtWarning.mjWARN_CONTACTFULL]
        or warnings[mujoco.mjtWarning.mjWARN_CNSTRFULL]
    ):
        raise ModelError(
            f"MuJoCo's arena of {data.narena:,} bytes cannot hold the contacts of the start pose. "
            'Raise <size memory="..."/>, or use fewer collision geoms.'
        )
    reach = float(compute_geom_reaches(data, indices.base, indices.geoms).max())
    return Robot(model, indices, reach, data.xmat[indices.base].reshape(3, 3).copy(), max_drop)
