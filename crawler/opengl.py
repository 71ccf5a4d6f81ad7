"""Create MuJoCo's renderer, also on a Linux machine with no display."""

import importlib
import os
import sys
import warnings
from ctypes.util import find_library

import mujoco

from crawler.errors import NoGraphicsError

HEADLESS_LIBRARIES = {"egl": "EGL", "osmesa": "OSMesa"}


def get_headless_backend() -> str | None:
    """Return the installed back end that needs no display, or None to keep MuJoCo's choice."""
    if sys.platform != "linux" or os.environ.get("MUJOCO_GL"):
        return None
    if (platform := os.environ.get("PYOPENGL_PLATFORM")) in HEADLESS_LIBRARIES:
        return platform
    return next((name for name, file in HEADLESS_LIBRARIES.items() if find_library(file)), None)


def create_renderer(model: mujoco.MjModel, width: int, height: int) -> mujoco.Renderer:
    """Create an offscreen renderer, or raise NoGraphicsError."""
    from mujoco.rendering.classic import gl_context

    selected = os.environ.get("MUJOCO_GL", "")
    if selected.strip().lower() in ("disable", "disabled", "off", "false", "0"):
        raise NoGraphicsError(f"Cannot render because MUJOCO_GL={selected}. Unset it.")
    model.vis.global_.offwidth, model.vis.global_.offheight = width, height
    default_context = getattr(gl_context, "GLContext", None)
    try:
        # MuJoCo reads MUJOCO_GL on import. Setting it that early would load OpenGL for training.
        if backend := get_headless_backend():
            gl_context.GLContext = importlib.import_module(f"mujoco.{backend}").GLContext
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="glfw")
            return mujoco.Renderer(model, height, width, model.ngeom + model.nsite + 1000)
    except Exception as error:  # each back end fails with its own exception types
        cause = " ".join(str(error).split())[:200]
        fix = f"Unset MUJOCO_GL (now {selected}), or install" if selected else "Install"
        raise NoGraphicsError(
            f"Cannot render because no OpenGL back end works ({cause}). {fix} one, on Debian or "
            "Ubuntu with `apt install libegl1 libgl1-mesa-dri`."
        ) from None
    finally:
        gl_context.GLContext = default_context
