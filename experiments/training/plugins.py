"""Import users' code. It runs only when the user names it, never because a stored file does."""

import hashlib
import importlib
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

PACKAGE_DIRECTORIES = tuple(
    Path(str(resources.files(name))).resolve()
    for name in ("crawler", "crawler_models", "learning", "experiments")
)
LIBRARY_PREFIXES = tuple(
    path + os.sep
    for root in (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    for path in (root, os.path.realpath(root))
)

_plugin_files: set[Path] = set()


def load_plugins(names: Iterable[str]) -> None:
    """Import `.py` files and modules that register environments, agents, tasks or studies.

    A module may lie in the working directory, and a file can import its siblings.
    """
    for name in names:
        if name.endswith(".py"):
            _import_file(Path(name).resolve(strict=True))
        else:
            _import_module(name)


def require_imported_module(env_id: str) -> None:
    """Refuse a `module:Env-v0` that comes from a file, unless the module is already imported."""
    module, colon, _ = env_id.rpartition(":")
    if colon and module not in sys.modules:
        raise ValueError(
            f"The environment {env_id!r} would import the module {module!r}. If you trust it, "
            "name it with --plugin, or import it first in Python."
        )


def get_user_source_files() -> list[Path]:
    """Return the plugins, and every imported module that is neither installed nor ours."""
    modules = list(sys.modules.values())
    names = {getattr(module, "__dict__", {}).get("__file__") or "" for module in modules}
    paths = {Path(name).resolve() for name in names if not name.startswith(LIBRARY_PREFIXES)}
    return sorted(_plugin_files | {path for path in paths if is_user_file(path)})


def is_package_file(path: Path) -> bool:
    """Return whether a resolved path is source code of this project's packages."""
    return any(map(path.is_relative_to, PACKAGE_DIRECTORIES))


def is_user_file(path: Path) -> bool:
    """Return whether a resolved path is a plugin, or Python code neither installed nor ours."""
    if path in _plugin_files:
        return True
    is_installed = str(path).startswith(LIBRARY_PREFIXES)
    return path.suffix == ".py" and not (is_installed or is_package_file(path)) and path.is_file()


def _add_import_directory(directory: Path) -> None:
    # Last, so that a stray file in the directory cannot shadow a library.
    if str(directory) not in sys.path:
        sys.path.append(str(directory))
    importlib.invalidate_caches()


def _import_module(name: str) -> None:
    if not all(name.split(".")):
        raise ValueError(f"A plugin is a module name or a .py file, but got {name!r}.")
    _add_import_directory(Path.cwd())
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # the plugin exists, and one of its own imports failed
        raise ValueError(
            f"Module {name!r} is neither installed nor in the working directory."
        ) from None
    if (file := vars(module).get("__file__")) and not is_package_file(Path(file).resolve()):
        _plugin_files.add(Path(file).resolve())


def _import_file(path: Path) -> None:
    """Import a file under its stem, so that an entry point "stem:Class" finds the same module."""
    _add_import_directory(path.parent)
    _plugin_files.add(path)
    name = path.stem.replace(".", "_")
    existing = importlib.util.find_spec(name) if name else None
    if existing and Path(existing.origin or "").resolve() != path:
        name += "_" + hashlib.sha256(bytes(path)).hexdigest()[:8]
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise
