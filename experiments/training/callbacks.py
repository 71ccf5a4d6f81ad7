"""Hooks into the training loop, and the built-in callbacks that log and save."""

import csv
import io
import math
import time
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.training.env_state import get_env_state
from experiments.training.run_directory import TENSORBOARD_SUFFIX, get_snapshot_path
from learning.checkpoint import Checkpoint
from learning.files import open_atomic
from learning.state import add_prefix

if TYPE_CHECKING:
    from experiments.training.trainer import Trainer

MIN_CHECKPOINT_INTERVAL_SECONDS = 5.0
MAX_CHECKPOINT_TIME_FRACTION = 0.02


class Callback:
    """Override any of these methods. Set `trainer.stop_requested` to end training early."""

    def on_training_start(self, trainer: Trainer) -> None:
        """Called at the start of `Trainer.run`."""

    def on_step(self, trainer: Trainer, reward: float, info: Mapping[str, Any]) -> None:
        """Called after the agent has learned from a step."""

    def on_episode_end(self, trainer: Trainer, episode_return: float) -> None:
        """Called when an episode terminates or is truncated."""

    def on_row(self, trainer: Trainer, row: Mapping[str, float]) -> None:
        """Called every 1,000 decisions, with the new row of metrics."""

    def on_training_end(self, trainer: Trainer) -> None:
        """Called when `Trainer.run` returns, but not when it raises."""


class CsvLogger(Callback):
    """Keep a CSV file equal to the trainer's metrics."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._header: list[str] = []

    def on_training_start(self, trainer: Trainer) -> None:
        self.write_all_rows(trainer)

    def on_row(self, trainer: Trainer, row: Mapping[str, float]) -> None:
        if list(row) != self._header:
            self.write_all_rows(trainer)
            return
        with self.path.open("a", newline="") as file:
            file.write(_format_row(row.values()))

    def write_all_rows(self, trainer: Trainer) -> None:
        """Replace the file, which may be ahead of a checkpoint or lack a new column."""
        self._header, text = list(trainer.log.columns), io.StringIO()
        csv.writer(text, lineterminator="\n").writerow(self._header)
        text.writelines(map(_format_row, zip(*trainer.log.columns.values(), strict=True)))
        with open_atomic(self.path) as file:
            file.write(text.getvalue().encode())


class CheckpointSaver(Callback):
    """Call `save` every few seconds, less often if it is slow, and at the end."""

    def __init__(self, save: Callable[[], None]) -> None:
        self._save = save
        self._next_save_time = time.monotonic() + MIN_CHECKPOINT_INTERVAL_SECONDS

    def on_row(self, trainer: Trainer, row: Mapping[str, float]) -> None:
        if (start := time.monotonic()) >= self._next_save_time:
            self._save()
            interval = (time.monotonic() - start) / MAX_CHECKPOINT_TIME_FRACTION
            self._next_save_time = start + max(interval, MIN_CHECKPOINT_INTERVAL_SECONDS)

    def on_training_end(self, trainer: Trainer) -> None:
        self._save()


class SnapshotSaver(Callback):
    """Save the agent in a run directory every `interval` decisions."""

    def __init__(self, directory: Path, interval: int) -> None:
        self.directory, self.interval = directory, interval

    def on_row(self, trainer: Trainer, row: Mapping[str, float]) -> None:
        if trainer.agent.decisions % self.interval == 0:
            checkpoint = Checkpoint.from_agent(trainer.agent)
            checkpoint.arrays.update(add_prefix("trainer", get_env_state(trainer.env)))
            path = get_snapshot_path(self.directory, trainer.agent.decisions)
            path.parent.mkdir(exist_ok=True)
            checkpoint.write(path)


class TensorBoardLogger(Callback):
    """Write each metric as a TensorBoard scalar, against decisions."""

    def __init__(self, directory: Path) -> None:
        self.require_installed()
        self.directory = directory

    @staticmethod
    def require_installed() -> None:
        """Raise ModuleNotFoundError with the install command if tensorboardX is missing."""
        if find_spec("tensorboardX") is None:
            raise ModuleNotFoundError(
                'TensorBoard logs need an extra: pip install ".[tensorboard]"'
            )

    def on_training_start(self, trainer: Trainer) -> None:
        from tensorboardX import SummaryWriter

        # purge_step hides events that a killed process logged after its last checkpoint.
        self._writer = SummaryWriter(
            str(self.directory),
            purge_step=trainer.agent.decisions + 1,
            filename_suffix=f".{time.time_ns()}{TENSORBOARD_SUFFIX}",
        )

    def on_row(self, trainer: Trainer, row: Mapping[str, float]) -> None:
        for name, value in row.items():
            if name != "decisions" and not math.isnan(value):
                self._writer.add_scalar(name.replace(".", "/", 1), value, trainer.agent.decisions)
        self._writer.flush()

    def on_training_end(self, trainer: Trainer) -> None:
        self._writer.close()


def _format_row(values: Iterable[float]) -> str:
    return ",".join("" if math.isnan(value) else f"{value:.10g}" for value in values) + "\n"
