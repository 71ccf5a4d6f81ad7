"""Read settings from TOML files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from experiments.training.migrations import migrate_run_settings
from experiments.training.plugins import require_imported_module
from experiments.training.run_directory import CONFIG_FILE, find_run_header

PATH_SETTINGS = ("model", "init_from")


def read_toml(path: Path) -> dict[str, Any]:
    """Return the content of a TOML file, or raise a ValueError that locates the syntax error."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8.") from None


def normalize_settings(table: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Accept keys spelled like flags, and resolve paths against the file's `directory`."""
    settings = {key.replace("-", "_"): value for key, value in table.items()}
    if len(settings) < len(table):
        raise ValueError("A setting is given twice, once with - and once with _.")
    for name in PATH_SETTINGS:
        if isinstance(settings.get(name), str) and settings[name]:
            settings[name] = str(directory / Path(settings[name]).expanduser())
    if isinstance(settings.get("env"), str):
        require_imported_module(settings["env"])
    return settings


def read_settings(path: Path, **overrides: Any) -> dict[str, Any]:
    """Return the flat settings in a config file of any release, with `overrides` applied.

    A default in the file that an override makes irrelevant is dropped, not refused.
    """
    header = find_run_header(path.parent) if path.name == CONFIG_FILE else None
    settings = migrate_run_settings(normalize_settings(read_toml(path), path.parent), header)
    if {"robot", "model"} & overrides.keys():
        settings = {key: value for key, value in settings.items() if key not in ("robot", "model")}
    return migrate_run_settings(settings | overrides, None) | overrides
