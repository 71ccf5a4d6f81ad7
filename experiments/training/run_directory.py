"""The files of a run directory: their names, their lock, and which of them a run wrote."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock

from learning.checkpoint import Checkpoint

CHECKPOINT_FILE = "checkpoint.npz"
CONFIG_FILE = "config.toml"
METRICS_FILE = "metrics.csv"
ROBOT_FILE = "robot.mjz"
CURVE_FILE = "curve.png"
VIDEO_FILE = "gait.mp4"
LOCK_FILE = ".gibbs-crawler.lock"
SNAPSHOT_DIRECTORY = "snapshots"
TENSORBOARD_DIRECTORY = "tensorboard"
TENSORBOARD_SUFFIX = ".gibbs-crawler"


def create_run_directory(name: str, root: Path = Path("runs")) -> Path:
    """Create the first of ROOT/NAME-1, ROOT/NAME-2, ... that does not exist."""
    root.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        directory = root / f"{name}-{number}"
        try:
            directory.mkdir()
        except FileExistsError:
            continue
        break
    return directory


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Be the only writer of `directory`. The system frees the lock however the process ends."""
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(directory / LOCK_FILE, timeout=0))
        except filelock.Timeout:
            raise ValueError(
                f"Cannot lock {directory}: another process is writing to it."
            ) from None
        yield


def require_run_directory(directory: Path) -> None:
    """Raise FileNotFoundError unless `directory` has a run's checkpoint and config."""
    for name in (CHECKPOINT_FILE, CONFIG_FILE):
        if not (directory / name).is_file():
            raise FileNotFoundError(f"{directory} is not a run directory: it has no {name}.")


def read_run_checkpoint(directory: Path) -> Checkpoint:
    """Read the checkpoint of a run, as opposed to a file from `save_agent`."""
    require_run_directory(directory)
    checkpoint = Checkpoint.read(directory / CHECKPOINT_FILE)
    if not isinstance(checkpoint.header.get("config"), dict):
        raise ValueError(f"{directory / CHECKPOINT_FILE} holds an agent, but no run.")
    return checkpoint


def find_run_header(directory: Path) -> dict[str, Any] | None:
    """Return the checkpoint header of the run in `directory`, or None if no run is readable."""
    try:
        return read_run_checkpoint(directory).header
    except FileNotFoundError, ValueError:
        return None


def get_snapshot_path(directory: Path, decisions: int) -> Path:
    """Return the path of the snapshot after `decisions` decisions."""
    return directory / SNAPSHOT_DIRECTORY / f"{decisions}.npz"


def get_derived_paths(directory: Path, is_robot: bool) -> list[Path]:
    """Return the paths of the files that show a finished run, which further training outdates."""
    return [directory / CURVE_FILE, *[directory / VIDEO_FILE] * is_robot]


def list_run_files(directory: Path, settings: Mapping[str, Any], is_robot: bool) -> list[Path]:
    """List the existing files whose names a run with these settings writes, checkpoint last."""
    paths = get_derived_paths(directory, is_robot)
    paths += (directory / TENSORBOARD_DIRECTORY).glob(f"events.*{TENSORBOARD_SUFFIX}")
    if interval := settings.get("snapshot_every"):
        paths += [
            path
            for path in (directory / SNAPSHOT_DIRECTORY).glob("*.npz")
            if path.stem.isdecimal() and int(path.stem) % interval == 0
        ]
    if settings.get("model"):
        paths.append(directory / ROBOT_FILE)
    paths += [directory / name for name in (METRICS_FILE, CONFIG_FILE, CHECKPOINT_FILE)]
    return [path for path in paths if path.exists(follow_symlinks=False)]


def clear_run_directory(
    directory: Path, settings: Mapping[str, Any], is_robot: bool, overwrite: bool
) -> None:
    """Make room for a new run with `settings`, deleting only files that an earlier run wrote."""
    header = find_run_header(directory)
    if header and not overwrite:
        raise FileExistsError(
            f"{directory} already holds a run: continue it with --resume, "
            "choose another --out, or replace it with --overwrite."
        )
    old_files = []
    if header:
        was_robot = header.get("is_robot", "env" not in header["config"])
        old_files = list_run_files(directory, header["config"], was_robot)
    for path in list_run_files(directory, settings, is_robot):
        if path not in old_files:
            raise FileExistsError(
                f"The run would replace {path}, which belongs to no readable run, so even "
                "--overwrite keeps it. Move the file, or choose another --out."
            )
    for path in old_files:
        path.unlink()
