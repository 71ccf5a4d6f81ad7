"""Find robots by name: the built-in ones, and those of MuJoCo Menagerie."""

import difflib
from importlib import resources
from pathlib import Path

from crawler.errors import ModelError

BUILT_IN_ROBOTS = {"crawler": "scene.xml", "hexapod": "hexapod.xml"}
BUILT_IN_FORWARD = {"hexapod": "+y"}


def model_path(name: str) -> Path:
    """Return the path of a shipped MJCF file: `scene.xml`, `crawler.xml` or `hexapod.xml`."""
    return Path(str(resources.files("crawler_models") / name))


def validate_robot_name(name: str) -> None:
    """Raise ModelError, with a suggestion, unless `name` is a known robot. Downloads nothing."""
    if name in BUILT_IN_ROBOTS:
        return
    import mujoco_menagerie  # slow to import, and the built-in robots do not need it

    names = [*BUILT_IN_ROBOTS, *mujoco_menagerie.names()]
    if name in names:
        return
    normalized = name.lower().replace("-", "_").replace(" ", "_")
    matches = [known for known in names if normalized and normalized in known]
    matches = matches or difflib.get_close_matches(normalized, names)
    if Path(name).suffix:
        hint = "To load a file, use --model."
    elif matches:
        hint = f"Did you mean {' or '.join(map(repr, matches[:3]))}?"
    else:
        quadrupeds = [robot.name for robot in mujoco_menagerie.robots("quadruped")]
        hint = f"Legged robots include {', '.join([*BUILT_IN_ROBOTS, *quadrupeds])}."
    raise ModelError(f"Unknown robot {name!r}. {hint}")


def find_robot_file(name: str) -> Path:
    """Return the scene file of a named robot. A Menagerie robot is downloaded on first use."""
    validate_robot_name(name)
    if name in BUILT_IN_ROBOTS:
        return model_path(BUILT_IN_ROBOTS[name])
    import mujoco_menagerie

    try:
        return mujoco_menagerie.get(name).xml()
    except (mujoco_menagerie.MenagerieError, OSError) as error:
        raise ModelError(
            f"Cannot get robot {name!r} from MuJoCo Menagerie: {error}. To work offline, set "
            "MENAGERIE_ROOT to a checkout of mujoco_menagerie that contains it."
        ) from None
