"""Edit a robot's spec: its base pose and joints, and the floor, light and camera that it lacks."""

import mujoco
import numpy as np

ALL_CONTACT_BITS = 0x7FFFFFFF
# Every degree of freedom but yaw, along world axes.
YAW_CONSTRAINT_JOINTS = (
    ("guide_x", mujoco.mjtJoint.mjJNT_SLIDE, 0),
    ("guide_y", mujoco.mjtJoint.mjJNT_SLIDE, 1),
    ("guide_z", mujoco.mjtJoint.mjJNT_SLIDE, 2),
    ("guide_pitch", mujoco.mjtJoint.mjJNT_HINGE, 1),
    ("guide_roll", mujoco.mjtJoint.mjJNT_HINGE, 0),
)


def set_base_pose(
    spec: mujoco.MjSpec, base: mujoco.MjsBody, pose: np.ndarray, file_pose: np.ndarray
) -> np.ndarray:
    """Move the base from `file_pose` to `pose`, both world poses of shape (7,).

    The base's frames can scale it and can hold other bodies, so it moves to copies of them.

    Returns:
        The scale of those frames, shape (3,).
    """
    frames: list[mujoco.MjsFrame] = []
    frame, scale = base.frame, np.ones(3)
    while frame is not None:
        frames.insert(0, frame)
        frame = frame.frame
    position, quaternion = np.empty(3), np.empty(4)
    mujoco.mju_negPose(position, quaternion, file_pose[:3], file_pose[3:])
    mujoco.mju_mulPose(position, quaternion, pose[:3], pose[3:], position.copy(), quaternion.copy())
    parent = spec.worldbody.add_frame(pos=position, quat=quaternion)
    for frame in frames:
        child = spec.worldbody.add_frame()
        child.set_frame(parent)
        for name in ("pos", "quat", "scale", "scaling", "massscale"):
            setattr(child, name, getattr(frame, name))
        if frame.alt.type != mujoco.mjtOrientation.mjORIENTATION_QUAT:
            # A frame from an attached file has that file's angle unit.
            compiler = frame.compiler
            child.quat = spec.resolve_orientation(compiler.degree, compiler.eulerseq, frame.alt)
        parent, scale = child, scale * frame.scale
    base.set_frame(parent)
    return scale


def add_yaw_constraint(spec: mujoco.MjSpec, base: mujoco.MjsBody, rotation: np.ndarray) -> None:
    """Replace the free joint of `base`, whose rotation matrix is `rotation`, by five joints."""
    spec.delete(base.joints[0])
    # The file's default classes would give these joints damping, springs and limits.
    blank = mujoco.MjSpec()
    for name, joint_type, axis in YAW_CONSTRAINT_JOINTS:
        base.add_joint(blank.default, name=name, type=joint_type, axis=rotation[axis])


def add_floor(spec: mujoco.MjSpec, height: float, reach: float) -> None:
    """Add a plane whose contacts take all their parameters from the other geom."""
    name, blank = "added_floor", mujoco.MjSpec()
    spec.add_texture(
        name=name,
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=[0.33, 0.42, 0.52],
        rgb2=[0.41, 0.5, 0.6],
        width=128,
        height=128,
    )
    material = spec.add_material(
        blank.default, name=name, texuniform=True, texrepeat=[1 / reach] * 2, specular=0
    )
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    spec.worldbody.add_geom(
        blank.default,
        name=name,
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=[0, 0, reach],
        pos=[0, 0, height],
        contype=ALL_CONTACT_BITS,
        conaffinity=ALL_CONTACT_BITS,
        priority=min(geom.priority for geom in spec.geoms) - 1,
        material=name,
    )


def add_light_and_camera(
    spec: mujoco.MjSpec, base: mujoco.MjsBody, rotation: np.ndarray, reach: float
) -> None:
    """Add a light and the camera `follow` if the file lacks them. `reach` is before scaling."""
    blank, world_to_base = mujoco.MjSpec(), rotation.T
    if not spec.lights:
        spec.visual.headlight.ambient = [0.35, 0.35, 0.35]
        base.add_light(
            blank.default,
            name="added_light",
            type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
            mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM,
            pos=world_to_base @ np.array([2, -3, 10]) * reach,
            dir=world_to_base @ [-0.2, 0.3, -1],
            diffuse=[0.5, 0.5, 0.5],
        )
    if "follow" not in [camera.name for camera in spec.cameras]:
        base.add_camera(
            blank.default,
            name="follow",
            mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM,
            pos=world_to_base @ np.array([1.9, -2.5, 1.4]) * reach,
            xyaxes=np.concatenate([world_to_base @ [4, 3, 0], world_to_base @ [-0.24, 0.32, 0.9]]),
        )
