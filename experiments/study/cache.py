"""Cache keys: a stored run is reused only while its arguments, files and code are unchanged."""

import functools
import hashlib
import inspect
import json
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from crawler.robot.loading import pack_robot
from experiments.study.definition import Dependencies, Result, Trial
from experiments.study.jobs import Job, hash_file
from experiments.training.plugins import get_user_source_files
from experiments.training.run_directory import CHECKPOINT_FILE

KEY_LENGTH = 20


class JobFactory:
    """Create jobs with their cache keys. Create it after users' modules have been imported.

    Args:
        read_result: Returns the stored result for a key, or None.
    """

    def __init__(self, read_result: Callable[[str], Result | None]) -> None:
        self._read_result = read_result
        self._hash_file = functools.cache(hash_file)
        self._hash_dependencies = functools.cache(hash_dependencies)
        self._pack_robot = functools.cache(_pack_robot)
        # The script that starts a study counts only if a trial uses one of its functions.
        script = Path(getattr(sys.modules["__main__"], "__file__", None) or "").resolve()
        self._user_code = sorted(hash_file(p) for p in get_user_source_files() if p != script)

    def create_job(self, trial: Trial, seed: int) -> Job:
        """Return the job that runs `trial` with `seed`."""
        arguments, robot = dict(trial.arguments), None
        if path := arguments.get("model"):
            robot, arguments["model"] = self._pack_robot(Path(path))
        if path := arguments.get("init_from"):
            arguments["init_from"] = self._hash_file(Path(path) / CHECKPOINT_FILE)
        code = [self._hash_dependencies(trial.dependencies), self._user_code]
        content = [code, trial.function, arguments, seed]
        key = _hash_texts([json.dumps(content, sort_keys=True, default=self._describe_value)])
        # Only a run shows which modules it imports on demand. If one has changed since the
        # stored run, derive another key, so that earlier reports keep their data.
        while stored := self._read_result(key):
            sources = stored.get("sources", {})
            current = {name: self._hash_file(Path(name)) for name in sources}
            if current == sources:
                break
            key = _hash_texts([key, *current.values()])
        return Job(trial, seed, robot, key)

    def _describe_value(self, value: Any) -> Any:
        """Return a JSON value that identifies a function, a path or a NumPy value."""
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, Path):
            return [str(value), self._hash_file(value)]
        if hasattr(value, "tolist"):
            return value.tolist()
        if not inspect.isfunction(value):
            raise ValueError(
                f"A trial's arguments, and the variables that its functions capture, must be JSON "
                f"values or functions, but got {value!r}."
            )
        code = value.__code__
        # A function typed into a notebook has no file.
        source = self._hash_file(Path(code.co_filename)) or inspect.getsource(value)
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        captured = [item for item in captured if item is not value]
        position = code.co_firstlineno, list(code.co_positions())[-1]
        return [source, code.co_qualname, position, captured, value.__defaults__]


def list_source_files(dependencies: Dependencies) -> list[Path]:
    """Return the files that the patterns of `dependencies` match."""
    paths = []
    for source in dependencies.sources:
        package, pattern = source.split("/", 1)
        if not (matches := sorted(Path(str(resources.files(package))).glob(pattern))):
            raise ValueError(f"The dependency {source!r} matches no file.")
        paths += matches
    return paths


def hash_dependencies(dependencies: Dependencies) -> str:
    """Return a digest of the source files and library versions that a trial depends on."""
    versions = [
        next((package.version for package in metadata.distributions(name=name)), "")
        for name in dependencies.libraries
    ]
    return _hash_texts([*versions, *map(hash_file, list_source_files(dependencies))])


def _pack_robot(path: Path) -> tuple[bytes, str]:
    """Return a robot with its assets as an archive, and a digest of the content."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        archive_path = Path(temporary_directory) / "robot.mjz"
        pack_robot(path, archive_path)
        with zipfile.ZipFile(archive_path) as archive:
            # The archive's own bytes include its creation time.
            checksums = sorted(f"{item.CRC} {item.file_size}" for item in archive.infolist())
        return archive_path.read_bytes(), _hash_texts(checksums)


def _hash_texts(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:KEY_LENGTH]
