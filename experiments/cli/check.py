"""`crawler check`."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import tyro
from PIL import Image

from crawler import WorldSettings
from crawler.config import Forward
from crawler.errors import NoGraphicsError
from crawler.robot.diagnostics import find_warnings
from crawler.robot.loading import get_robot_path, load_robot
from crawler.robot.morphology import Morphology
from crawler.robot.picture import render_standing_pose
from crawler.tasks import VelocityConfig
from crawler.tasks.velocity.gait import Gait, derive_gait
from experiments.cli.arguments import Switch, refuse_existing
from learning.files import open_atomic


def run_command(
    file: Annotated[str, tyro.conf.arg(metavar="FILE")],
    /,
    out: Path | None = None,
    overwrite: Switch = False,
    forward: Forward | None = None,
    kp: tuple[float, ...] | None = None,
    kd: tuple[float, ...] | None = None,
    feet: tuple[str, ...] | None = None,
    standing_pose: tuple[float, ...] | None = None,
    symmetry: bool | None = None,
    gait_phases: tuple[float, ...] | None = None,
) -> None:
    """Show what is derived from a robot file and what looks wrong, and save its standing pose.

    Args:
        file: An MJCF or URDF file, or a name that `train --robot` takes.
        out: The PNG file to write. None: NAME-standing.png, numbered if that exists.
        overwrite: Replace the picture if it exists.
        forward: The world axis along which the robot faces in its file. None: the base's x axis.
        kp: Servo stiffness in N m/rad: one value, or one for each actuator.
        kd: Servo damping in N m s/rad, given like kp.
        feet: The names of the feet's geoms or bodies.
        standing_pose: A position in rad or m for each actuator's joint.
        symmetry: Whether the robot is left-right symmetric.
        gait_phases: Each foot's offset in the gait cycle, from 0 to 1.
    """
    if out is None:
        out = _choose_picture_path(Path(file).stem, overwrite)
    elif out.suffix.lower() != ".png":
        raise ValueError(f"Expected --out to end in .png but got {out}.")
    refuse_existing(out, overwrite)
    is_name = not (Path(file).is_file() or Path(file).suffix or Path(file).parent != Path())
    settings = WorldSettings(
        **{"robot" if is_name else "model": file},
        task="velocity",
        forward=forward,
        kp=kp,
        kd=kd,
        feet=feet,
        standing_pose=standing_pose,
        symmetry=symmetry,
        gait_phases=gait_phases,
    )
    config = settings.world_config
    robot = load_robot(config, constrains_yaw=False, starts_standing=True)
    morphology = robot.morphology
    assert morphology is not None
    assert isinstance(settings.task_config, VelocityConfig)
    gait = derive_gait(robot, settings.task_config)
    # Row 0 is the forward direction in the base's frame.
    axis = ", ".join(f"{value:g}" for value in morphology.heading_rotation[0].round(2) + 0.0)
    summary = [
        ["File", str(get_robot_path(config))],
        ["Mass", f"{morphology.mass:.3g} kg"],
        ["Timestep", f"{robot.model.opt.timestep:g} s"],
        ["Forward", f"({axis}) in the base's frame"],
        ["Leg length", f"{morphology.leg_length:.3f} m"],
        ["Standing height", f"{morphology.standing_height:.3f} m"],
        ["Standing pose", f"from {morphology.pose_source}"],
        ["Symmetry", "left-right" if morphology.symmetry else "none"],
        ["Control period", f"{gait.control_period:g} s"],
        ["Gait", f"period {gait.period:g} s, foot lift {gait.foot_lift:.3f} m"],
        [
            "Commands",
            "up to {:.2f} m/s, {:.2f} m/s sideways, {:.2f} rad/s".format(*gait.command_range),
        ],
    ]
    tables = summary, _create_joint_rows(morphology, gait), _create_foot_rows(morphology)
    print(*map(_format_table, tables), sep="\n\n", end="\n\n")
    warnings = [f"Warning: {warning}" for warning in find_warnings(robot.model, morphology)]
    print(*warnings or ["No problems found."], sep="\n")
    try:
        picture = Image.fromarray(render_standing_pose(robot))
    except NoGraphicsError as error:
        print(f"No picture was saved. {error}")
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    with open_atomic(out) as picture_file:
        picture.save(picture_file, "PNG")
    print(f"Wrote {out}")


def _choose_picture_path(name: str, overwrite: bool) -> Path:
    suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (Path(f"{name}-standing{suffix}.png") for suffix in suffixes)
    return next(path for path in paths if overwrite or not path.exists())


def _create_joint_rows(morphology: Morphology, gait: Gait) -> list[list[str]]:
    names, symmetry = morphology.joint_names, morphology.symmetry
    rows = [["Joint", "Standing", "Range", "Action", "kp", "kd", "Torque limit", "Mirror"]]
    for index, name in enumerate(names):
        mirror = "none"
        if symmetry is not None:
            sign = "+" if symmetry.joint_signs[index] > 0 else "-"
            mirror = sign + names[symmetry.joint_permutation[index]]
        rows.append(
            [
                name,
                f"{morphology.default_joint_position[index]: .3f}",
                "{:.3g} to {:.3g}".format(*morphology.joint_ranges[index]),
                f"±{gait.action_scale[index]:.3f}",
                f"{morphology.kp[index]:.4g}",
                f"{morphology.kd[index]:.4g}",
                f"{np.abs(morphology.torque_ranges[index]).max():.4g}",
                mirror,
            ]
        )
    return rows


def _create_foot_rows(morphology: Morphology) -> list[list[str]]:
    rows = [["Foot", "Position (forward, left, up)", "Gait phase", "Joints"]]
    for index, leg in enumerate(morphology.legs):
        rows.append(
            [
                f"{index + 1} {leg.name}",
                " ".join(f"{value: z.3f}" for value in morphology.foot_positions[index]),
                f"{morphology.gait_phases[index]:.3g}",
                ", ".join(morphology.joint_names[actuator] for actuator in leg.actuators),
            ]
        )
    return rows


def _format_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
