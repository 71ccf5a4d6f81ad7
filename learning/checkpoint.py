"""The checkpoint file: arrays and a JSON header in one `.npz`, with no pickle."""

import json
import zipfile
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from learning.agents.base import Agent
from learning.factory import build_agent, get_profile
from learning.files import open_atomic
from learning.migrations import migrate_arrays, migrate_settings
from learning.settings import resolve_settings
from learning.state import State, add_prefix, get_matching_array, strip_prefix

FORMAT_VERSION = 2
RECORDED_PACKAGES = ("gibbs-crawler", "mujoco", "numpy", "numba")
READ_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, TypeError, ValueError, MemoryError),
)
# Settings that change the meaning of learned arrays, even where the shapes still match.
STRUCTURAL_SETTINGS = ("value", "levels", "observation_levels", "recurrent", "sees_last_action")
SIZE_SETTINGS = (
    "state_tiles",
    "action_tiles",
    "value_tiles",
    "coupled_tiles",
    "hidden_units",
    "hidden_layers",
    "advantage_degree",
)


class Checkpoint(NamedTuple):
    """The contents of a checkpoint file."""

    header: dict[str, Any]
    arrays: State

    @classmethod
    def from_agent(cls, agent: Agent) -> Checkpoint:
        """Collect an agent's settings and state. The arrays are not copied."""
        header = {
            "versions": {package: version(package) for package in RECORDED_PACKAGES},
            "settings": agent.settings.to_dict(),
            "action_levels": agent.action_decoder.levels.tolist(),
        }
        return cls(header, add_prefix("agent", agent.get_state()))

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        """Read a file, and migrate the agent's settings and arrays to the current format.

        `header["format_version"]` is the version of the file.

        Raises:
            ValueError: The file is damaged, or has a newer format.
        """
        with path.open("rb") as file:
            try:
                with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                    format_version = int(archive["format_version"])
                    if format_version <= FORMAT_VERSION:
                        return cls._from_arrays(dict(archive), format_version)
            except READ_ERRORS as error:
                raise ValueError(f"{path} is damaged, or is not a checkpoint: {error}") from None
        raise ValueError(
            f"{path} has format version {format_version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade gibbs-crawler"
        )

    @classmethod
    def _from_arrays(cls, arrays: State, format_version: int) -> Checkpoint:
        header = dict(json.loads(arrays.pop("header").tobytes()))
        header["format_version"] = format_version
        del arrays["format_version"]
        header["settings"] = dict(header["settings"])
        if format_version == 1:
            header["settings"] = migrate_settings(header["settings"], defaults_only=False)
            arrays = migrate_arrays(arrays, header["settings"])
        return cls(header, arrays)

    def write(self, path: Path) -> None:
        """Atomically replace the file at `path`."""
        header = {key: value for key, value in self.header.items() if key != "format_version"}
        encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
        arrays: dict[str, Any] = {**self.arrays, "format_version": FORMAT_VERSION}
        with open_atomic(path) as file:
            np.savez(file, allow_pickle=False, header=encoded, **arrays)

    def create_agent(self, env: gymnasium.Env) -> Agent:
        """Restore the agent, for an environment with the spaces that it was trained on."""
        agent = build_agent(resolve_settings(self.header["settings"], get_profile(env)), env)
        agent.set_state(strip_prefix("agent", self.arrays))
        if differences := _compare_spaces(agent, self):
            raise ValueError(f"The stored agent does not fit: {'; '.join(differences)}.")
        return agent


def save_agent(agent: Agent, path: Path | str, overwrite: bool = False) -> None:
    """Store an agent's complete state, from which it can act or continue to learn."""
    path = Path(path)
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists: choose another name, or pass overwrite=True")
    Checkpoint.from_agent(agent).write(path)


def load_agent(path: Path | str, env: gymnasium.Env) -> Agent:
    """Read a file written by `save_agent`, or a run's `checkpoint.npz`."""
    return Checkpoint.read(Path(path)).create_agent(env)


def initialize_agent(agent: Agent, checkpoint: Checkpoint) -> None:
    """Copy what a stored agent learned into a new one.

    The new agent keeps its own hyperparameters, random state, counters and empty replay buffer.
    The temperature controller's estimates are copied if both agents use the same controller.

    Raises:
        ValueError: The agents differ in structure. The message lists the differences.
    """
    stored, state = strip_prefix("agent", checkpoint.arrays), agent.get_state()
    keys = agent.get_learned_keys()
    if _compare_settings(agent, checkpoint, ("temperature", "reliability_recurrent")):
        keys = [key for key in keys if not key.startswith("thermostat.")]
    differences = _compare_spaces(agent, checkpoint)
    differences += _compare_settings(agent, checkpoint, STRUCTURAL_SETTINGS)
    if not keys or any(key not in stored or stored[key].shape != state[key].shape for key in keys):
        differences += _compare_settings(agent, checkpoint, ("agent", *SIZE_SETTINGS))
    if differences:
        raise ValueError(f"Cannot initialize from the stored agent: {'; '.join(differences)}.")
    agent.set_state(state | {key: get_matching_array(stored, key, state[key]) for key in keys})


def _compare_settings(agent: Agent, checkpoint: Checkpoint, names: tuple[str, ...]) -> list[str]:
    stored, current = checkpoint.header["settings"], agent.settings.to_dict()
    return [
        f"it has {name} = {stored[name]}, and this run has {current[name]}"
        for name in names
        if name in stored and name in current and stored[name] != current[name]
    ]


def _compare_spaces(agent: Agent, checkpoint: Checkpoint) -> list[str]:
    arrays = strip_prefix("agent", checkpoint.arrays)
    levels = agent.action_decoder.levels.tolist()
    sizes = {
        "observations": (
            len(arrays["observations.entries"]),
            len(agent.observation_encoder.levels),
        ),
        "actions": (len(arrays["action"]), len(levels)),
    }
    differences = [
        f"its {name} have {stored} entries, and this environment's have {current}"
        for name, (stored, current) in sizes.items()
        if stored != current
    ]
    stored_levels = checkpoint.header.get("action_levels", levels)
    if len(stored_levels) == len(levels) and stored_levels != levels:
        differences.append(f"its actions have {stored_levels} levels, and these have {levels}")
    return differences
