"""A training run that is stored in a directory: create, resume and open."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w

from crawler import RewardFunction
from crawler.robot.loading import pack_robot
from experiments.training import run_directory
from experiments.training.callbacks import Callback, CheckpointSaver, CsvLogger, SnapshotSaver
from experiments.training.config import Config, make_config
from experiments.training.config_files import normalize_settings, read_toml
from experiments.training.env_state import set_env_state, set_normalization_state
from experiments.training.migrations import migrate_run_settings, migrate_trainer_state
from experiments.training.run_directory import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    METRICS_FILE,
    ROBOT_FILE,
)
from experiments.training.trainer import Trainer
from learning.checkpoint import Checkpoint
from learning.files import open_atomic, remove_temporary_files
from learning.state import add_prefix, strip_prefix


class Run:
    """A run directory, with the config, agent and environment that it stores.

    Use `create` or `resume` in a `with` block to train, and `open` to evaluate.
    """

    def __init__(self, directory: Path, config: Config, trainer: Trainer) -> None:
        self.directory, self.config, self.trainer = directory, config, trainer
        self.agent, self.env = trainer.agent, trainer.env
        self._is_writable = False

    @classmethod
    @contextmanager
    def create(
        cls,
        config: Config,
        directory: Path | str | None = None,
        overwrite: bool = False,
        reward: RewardFunction | None = None,
    ) -> Iterator[Run]:
        """Start a run. Invalid settings raise before any file is written.

        Args:
            config: From `make_config`.
            directory: None creates a new one under `runs/`.
            overwrite: Replace the run that is in `directory`.
            reward: A function of the world and the transition that replaces a robot's reward.
        """
        if reward is not None:
            name = getattr(reward, "__qualname__", type(reward).__qualname__)
            config = config.replace_run_settings(custom_reward=name)
        if config.init_from:
            config = config.replace_run_settings(init_from=str(Path(config.init_from).resolve()))
        env = config.make_env(reward)
        agent = config.make_agent(env)
        robot_archive = _read_robot_archive(config)
        directory = Path(directory or run_directory.create_run_directory(config.agent))
        directory.mkdir(parents=True, exist_ok=True)
        with run_directory.lock_directory(directory):
            settings = config.to_dict()
            if robot_archive:
                settings |= {"robot": None, "model": directory / ROBOT_FILE}
            run_directory.clear_run_directory(directory, settings, config.is_robot, overwrite)
            if robot_archive:
                # Train on the stored copy, so that a resumed run has exactly the same robot.
                with open_atomic(directory / ROBOT_FILE) as file:
                    file.write(robot_archive)
                config = make_config(**settings)
                env = config.make_env(reward)
            with cls(directory, config, Trainer(agent, env))._open_for_writing() as run:
                yield run

    @classmethod
    @contextmanager
    def resume(
        cls, directory: Path | str, total: int | None = None, reward: RewardFunction | None = None
    ) -> Iterator[Run]:
        """Continue a run, to its own total of decisions or to a new `total`."""
        directory = Path(directory)
        run_directory.require_run_directory(directory)
        with run_directory.lock_directory(directory):
            checkpoint = run_directory.read_run_checkpoint(directory)
            config = _read_unedited_config(directory, checkpoint)
            if total is not None:
                config = config.replace_run_settings(decisions=total)
            if reward is not None and not config.custom_reward:
                raise ValueError("This run has the default reward, which resuming cannot change.")
            env = config.make_env(reward)
            run = cls(directory, config, Trainer(checkpoint.create_agent(env), env))
            run._restore_trainer(checkpoint)
            if config.decisions < run.agent.decisions:
                raise ValueError(
                    f"--decisions is the total, and this run has made {run.agent.decisions:,}."
                )
            with run._open_for_writing():
                yield run

    @classmethod
    def open(cls, directory: Path | str, snapshot: int | None = None, **changes: Any) -> Run:
        """Read a run, also while it trains. Its `env` has the task's own reward.

        Args:
            directory: The run directory.
            snapshot: Load the agent that was saved after this many decisions.
            changes: World settings that override the stored ones, such as `timestep`.
        """
        directory = Path(directory)
        checkpoint = run_directory.read_run_checkpoint(directory)
        settings = _migrate_settings(read_toml(directory / CONFIG_FILE), directory, checkpoint)
        if changes and "env" in settings:
            changes = {"env_kwargs": settings.get("env_kwargs", {}) | changes}
        config = make_config(**settings | changes)
        env = config.replace_run_settings(custom_reward=None).make_env()
        source = checkpoint
        if snapshot is not None:
            source = Checkpoint.read(run_directory.get_snapshot_path(directory, snapshot))
        run = cls(directory, config, Trainer(source.create_agent(env), env))
        # The stored physics state need not fit a changed world.
        restore_env = set_normalization_state if changes else set_env_state
        if not changes:
            run._restore_trainer(checkpoint)
        if changes or snapshot is not None:
            restore_env(env, strip_prefix("trainer", source.arrays))
        return run

    def train(self, callbacks: Iterable[Callback] = ()) -> None:
        """Train to `config.decisions`. After an error, the last checkpoint remains."""
        if not self._is_writable:
            raise ValueError("To train a run, use it in a `with Run.resume(directory)` block.")
        if self.agent.decisions < self.config.decisions:
            for path in run_directory.get_derived_paths(self.directory, self.config.is_robot):
                path.unlink(missing_ok=True)
        self.trainer.callbacks = [CsvLogger(self.directory / METRICS_FILE)]
        if self.config.snapshot_every:
            self.trainer.callbacks.append(SnapshotSaver(self.directory, self.config.snapshot_every))
        self.trainer.callbacks += [CheckpointSaver(self._save_checkpoint), *callbacks]
        self.trainer.run(self.config.decisions)

    def _restore_trainer(self, checkpoint: Checkpoint) -> None:
        state = strip_prefix("trainer", checkpoint.arrays)
        try:
            if checkpoint.header["format_version"] == 1:
                state = migrate_trainer_state(state, self.agent.decisions)
            self.trainer.set_state(state)
        except KeyError as error:
            path = self.directory / CHECKPOINT_FILE
            raise ValueError(f"{path} is damaged: it lacks the trainer's {error}.") from None

    @contextmanager
    def _open_for_writing(self) -> Iterator[Run]:
        """Make the directory agree with the trainer. The caller holds the lock."""
        for name in (CHECKPOINT_FILE, CONFIG_FILE, METRICS_FILE):
            remove_temporary_files(self.directory / name)
        with open_atomic(self.directory / CONFIG_FILE) as file:
            file.write(tomli_w.dumps(self._get_stored_settings()).encode())
            self._save_checkpoint()  # if this fails, the earlier config remains too
        CsvLogger(self.directory / METRICS_FILE).write_all_rows(self.trainer)
        self._is_writable = True
        try:
            yield self
        finally:
            self._is_writable = False

    def _get_stored_settings(self) -> dict[str, Any]:
        return self.config.to_dict() | ({"model": ROBOT_FILE} if self.config.model else {})

    def _save_checkpoint(self) -> None:
        checkpoint = Checkpoint.from_agent(self.agent)
        checkpoint.header.update(config=self._get_stored_settings(), is_robot=self.config.is_robot)
        checkpoint.arrays.update(add_prefix("trainer", self.trainer.get_state()))
        checkpoint.write(self.directory / CHECKPOINT_FILE)


def _read_robot_archive(config: Config) -> bytes | None:
    if not (path := config.world_settings and config.world_settings.robot_path):
        return None
    with tempfile.TemporaryDirectory() as temporary_directory:
        archive = Path(temporary_directory) / ROBOT_FILE
        pack_robot(path, archive)
        return archive.read_bytes()


def _migrate_settings(
    table: dict[str, Any], directory: Path, checkpoint: Checkpoint
) -> dict[str, Any]:
    return migrate_run_settings(normalize_settings(table, directory), checkpoint.header)


def _read_unedited_config(directory: Path, checkpoint: Checkpoint) -> Config:
    """Return the config in the file, if it differs from the checkpoint's only in `decisions`."""
    config, original = (
        make_config(**_migrate_settings(table, directory, checkpoint))
        for table in (read_toml(directory / CONFIG_FILE), checkpoint.header["config"])
    )
    actual, expected = config.to_dict(), original.to_dict()
    edited = [k for k in actual | expected if actual.get(k) != expected.get(k) and k != "decisions"]
    if edited:
        raise ValueError(
            f"{', '.join(edited)} in {directory / CONFIG_FILE} differs from the checkpoint: "
            "undo the edit, or start a new run with --config."
        )
    return config
