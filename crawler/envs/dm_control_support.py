"""Import dm_control, or explain why it is missing."""

import os
import sys
import warnings
from unittest import mock

from crawler.opengl import get_headless_backend
from crawler.rendering import is_rendering_available


def require_dm_control(for_rendering: bool = False) -> None:
    """Import dm_control, or raise a ModuleNotFoundError that says how to install it.

    Args:
        for_rendering: dm_control selects its OpenGL back end on import, and selects GLFW even
            with no display. If true, it gets the back end that this package renders with.
    """
    variables = {}
    if for_rendering and "dm_control.mujoco" not in sys.modules:
        backend = get_headless_backend()
        if backend and is_rendering_available():
            variables["MUJOCO_GL"] = backend
    try:
        with mock.patch.dict(os.environ, variables), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="glfw")
            import dm_control.mujoco  # noqa: F401
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs dm-control ({error}). Its dependency labmaze has no wheel, so a plain "
            "`pip install dm-control` fails. Use `uv run` in a clone, or see docs/installation.md.",
            name=error.name,
        ) from None
