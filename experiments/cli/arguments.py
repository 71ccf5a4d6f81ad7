"""Argument types and checks that several commands share."""

import ast
import os
import shlex
import subprocess
from pathlib import Path
from typing import Annotated, Any

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec

from crawler import World, get_world
from experiments.training.run import Run

Switch = Annotated[bool, tyro.conf.FlagCreatePairsOff]
Plugins = Annotated[
    tyro.conf.UseAppendAction[tuple[str, ...]],
    tyro.conf.arg(
        help="A module or .py file that registers environments, agents, tasks or studies."
    ),
]
Snapshot = Annotated[
    int | None, tyro.conf.arg(help="Use the agent that was saved after this many decisions.")
]
KeyValuePairs = Annotated[
    dict[str, str],  # the values may be of any type, but tyro would read Any as a nested struct
    PrimitiveConstructorSpec(
        nargs="*",
        metavar="KEY=VALUE [KEY=VALUE ...]",
        instance_from_str=lambda words: dict(map(_parse_pair, words)),
        is_instance=lambda value: isinstance(value, dict),
        str_from_instance=lambda value: [f"{key}={item!r}" for key, item in value.items()],
    ),
]


def create_constructor_registry() -> ConstructorRegistry:
    """Let an integer be typed as 1e5."""
    integer = PrimitiveConstructorSpec(
        nargs=1,
        metavar="INT",
        instance_from_str=lambda words: _parse_integer(words[0]),
        is_instance=lambda value: isinstance(value, int),
        str_from_instance=lambda value: [str(value)],
    )
    registry = ConstructorRegistry()
    registry.primitive_rule(lambda info: integer if info.type is int else None)
    return registry


def require_world(run: Run) -> World:
    """Return the world of a run, for a command that works only on robots."""
    if (world := get_world(run.env)) is None:
        raise ValueError(
            f"This needs a run on a robot, and {run.directory} is on {run.config.env}."
        )
    return world


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Raise FileExistsError before a file is replaced without --overwrite."""
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists: choose another name, or add --overwrite.")


def quote_argument(argument: str) -> str:
    """Return a path or a module name in a form that can be pasted into a shell."""
    text = f".{os.sep}{argument}" if argument.startswith("-") else argument
    return subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)


def _parse_integer(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if not float(text).is_integer():
        raise ValueError(f"{text} is not a whole number")
    return int(float(text))


def _parse_pair(pair: str) -> tuple[str, Any]:
    """Read the value as a Python literal or TOML boolean, and else as a string."""
    key, equals, text = pair.partition("=")
    if not (key and equals):
        raise ValueError(f"expected KEY=VALUE but got {pair!r}")
    try:
        return key, ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except ValueError, SyntaxError:
        return key, text
