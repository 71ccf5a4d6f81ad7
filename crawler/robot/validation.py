"""Detect the usual mistakes of hand-written and CAD-exported robot files."""

import math

import mujoco
import numpy as np

from crawler.errors import ModelError
from crawler.robot.geometry import compute_bounding_box, compute_geom_reaches
from crawler.robot.indices import RobotIndices, describe_actuator, describe_element

MIN_REACH, MAX_REACH = 0.005, 5.0  # m
MAX_DENSITY = 20_000.0  # kg/m³ over the robot's bounding box: that of solid tungsten
MAX_GRAVITY = 100.0  # m/s²
MIN_TRAVEL_DEGREES = 2.0
MAX_MISREAD_DEGREES = 6.3  # a full turn in radians, read as degrees
MAX_TRAVEL_RADIANS = 19.0  # three turns, which real robots use as a placeholder
# The following lengths are multiples of the robot's reach.
MIN_SLIDE_TRAVEL, MAX_SLIDE_TRAVEL = 0.002, 5.0
MAX_GYRATION_RADIUS = 5.0
MAX_OVERLAP = 0.01


def validate_structure(model: mujoco.MjModel, indices: RobotIndices) -> None:
    """Raise ModelError unless the robot has a floating base that can collide and be actuated."""
    base = describe_element(model, "body", indices.base)
    if not indices.has_free_joint:
        raise ModelError(f"The {base} is not a floating base. Make <freejoint/> its only joint.")
    is_paired = np.isin(indices.geoms, [model.pair_geom1, model.pair_geom2])
    if not (is_paired.any() or (model.geom_contype | model.geom_conaffinity)[indices.geoms].any()):
        raise ModelError(f"No geom of {base} can collide. Give its feet a contype.")
    required_flags = ["constraint", "contact", "actuation"] + ["sensor"] * bool(indices.touch_names)
    for flag in required_flags:
        if model.opt.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")):
            raise ModelError(f'The file sets <flag {flag}="disable"/>. Remove that attribute.')
    for servo, group in enumerate(model.actuator_group.tolist()):
        if group >= 0 and model.opt.disableactuator >> group & 1:
            raise ModelError(
                f"The {describe_actuator(model, servo)} is in group {group}, which "
                "<option actuatorgroupdisable> disables. Enable the group, or remove the actuator."
            )


def validate_units(data: mujoco.MjData, indices: RobotIndices) -> float:
    """Raise ModelError if a length, mass, inertia or gravity is implausible. Return the reach."""
    model = data.model
    reaches = compute_geom_reaches(data, indices.base, indices.geoms)
    reach = float(reaches.max())
    if not MIN_REACH <= reach <= MAX_REACH:
        geom = describe_element(model, "geom", indices.geoms[reaches.argmax()])
        fix = (
            "If the file is in millimeters, multiply lengths by 0.001; on a <mesh>, use "
            'scale="0.001 0.001 0.001".'
            if reach > MAX_REACH
            else "Check whether a scale of 0.001 was applied to lengths that were in meters."
        )
        raise ModelError(
            f"The {geom} extends {reach:.3g} m from the base; expected {MIN_REACH:g} to "
            f"{MAX_REACH:g} m. MuJoCo's lengths are in meters. {fix}"
        )
    bodies = np.flatnonzero(model.body_rootid == indices.base)
    masses = model.body_mass[bodies]
    density = indices.mass / compute_bounding_box(data, indices.geoms).prod()
    if density > MAX_DENSITY:
        raise ModelError(
            f"The robot has a mass of {indices.mass:.4g} kg, or {density:,.0f} kg/m³ over its "
            f"bounding box; {describe_element(model, 'body', bodies[masses.argmax()])} has "
            f"{masses.max():.4g} kg. If masses are in grams, multiply them by 0.001."
        )
    # Near-massless helper bodies often have a placeholder inertia, which is harmless if small.
    radii = np.sqrt(model.body_inertia[bodies].max(axis=1) / np.maximum(masses, indices.mass / 100))
    if radii.max() > MAX_GYRATION_RADIUS * reach:
        body = bodies[radii.argmax()]
        raise ModelError(
            f"The {describe_element(model, 'body', body)} has an inertia of "
            f"{model.body_inertia[body].max():.3g} kg·m², which is impossible for "
            f"{model.body_mass[body]:.3g} kg within {reach:.3g} m. Convert its <inertial> to "
            "kg·m²: multiply kg·mm² by 1e-6, and g·mm² by 1e-9."
        )
    gravity = model.opt.gravity
    if not np.hypot(*gravity[:2]) <= -gravity[2] <= MAX_GRAVITY:
        raise ModelError(
            f"<option gravity> is {gravity.tolist()}. Expected m/s² with +z up, such as 0 0 -9.81."
        )
    return reach


def validate_ranges(
    data: mujoco.MjData, indices: RobotIndices, reach: float, uses_degrees: bool
) -> None:
    """Raise ModelError if a servo's travel or start position suggests a wrong unit."""
    model = data.model
    for servo, joint in enumerate(indices.joints):
        name, actuator = describe_element(model, "joint", joint), describe_actuator(model, servo)
        low, high = np.sort((indices.low[servo] + [0, indices.span[servo]]) / indices.gear[servo])
        travel = high - low
        if not indices.is_hinge[servo]:
            if not MIN_SLIDE_TRAVEL <= travel / reach <= MAX_SLIDE_TRAVEL:
                raise ModelError(
                    f"The slide {name} travels {travel:.3g} m on a robot with a reach of "
                    f"{reach:.3g} m. Give its range and ctrlrange in meters."
                )
            continue
        joint_degrees = np.degrees(model.jnt_range[joint])
        if (
            uses_degrees
            and model.jnt_limited[joint]
            and np.ptp(joint_degrees) < MAX_MISREAD_DEGREES
        ):
            raise ModelError(
                f"The {name} can move only {np.ptp(joint_degrees):.2g}°, because its range "
                f"{joint_degrees[0]:.3g} to {joint_degrees[1]:.3g} is read as degrees. "
                'If it is in radians, add <compiler angle="radian"/>.'
            )
        if math.degrees(travel) < MIN_TRAVEL_DEGREES:
            raise ModelError(
                f"The {name} can move only {math.degrees(travel):.2g}°. Widen its range, or the "
                f"ctrlrange of the {actuator}, which is in radians times the gear "
                f"({indices.gear[servo]:g})."
            )
        if travel > MAX_TRAVEL_RADIANS:
            raise ModelError(
                f"The {actuator} has targets from {low:.4g} to {high:.4g} rad, which looks like "
                "degrees. A ctrlrange is always in radians, and so is a joint's range under "
                f'<compiler angle="radian"/>: use {math.radians(low):.3g} {math.radians(high):.3g}.'
            )
        position = data.qpos[indices.qpos_address[servo]]
        if abs(position) > 2 * math.pi and not low <= position <= high:
            raise ModelError(
                f"The keyframe sets {name} to {position:.4g} rad, which looks like degrees. "
                f"A keyframe's qpos is always in radians: use {math.radians(position):.3g}."
            )


def validate_overlaps(data: mujoco.MjData, indices: RobotIndices, reach: float) -> None:
    """Raise ModelError if colliding parts of the robot overlap in the pose of `data`."""
    model, contacts = data.model, data.contact
    depths = np.where(np.isin(contacts.geom, indices.geoms).all(axis=1), -contacts.dist, 0.0)
    if depths.max(initial=0.0) > MAX_OVERLAP * reach:
        geoms = contacts.geom[depths.argmax()]
        first, second = (describe_element(model, "geom", geom) for geom in geoms)
        body1, body2 = (model.body(body).name or "..." for body in model.geom_bodyid[geoms])
        raise ModelError(
            f"The {first} and the {second} overlap by {1000 * depths.max():.3g} mm in the start "
            "pose, so their contact would jam the joints. Shrink them, change the keyframe, or add "
            f'<contact><exclude body1="{body1}" body2="{body2}"/></contact>.'
        )
