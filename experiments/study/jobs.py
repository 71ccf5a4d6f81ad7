"""One run of one trial, as a worker executes it."""

import functools
import hashlib
import json
import math
import sys
import tempfile
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from threadpoolctl import threadpool_limits

from experiments.study.definition import Result, Trial
from experiments.training.plugins import get_user_source_files, load_plugins
from learning import DivergedError

_imported_digests: dict[Path, str] = {}


class Job(NamedTuple):
    """A trial and a seed. It carries a user's robot as an archive: workers may share no disk."""

    trial: Trial
    seed: int
    robot: bytes | None
    key: str


def submit_job(executor: Executor, job: Job, plugins: tuple[str, ...]) -> Future[Result]:
    """Start a job. Its future holds the result as it is stored."""
    # A trial may refer to a plugin, which a worker must import before it unpickles the trial.
    return executor.submit(_run_job, cloudpickle.dumps(job.trial), job.seed, job.robot, plugins)


def _run_job(
    pickled_trial: bytes, seed: int, robot: bytes | None, plugins: tuple[str, ...]
) -> Result:
    load_plugins(plugins)
    trial = cloudpickle.loads(pickled_trial)
    _get_source_digests()
    with threadpool_limits(1), tempfile.TemporaryDirectory() as temporary_directory:
        arguments = dict(trial.arguments)
        if robot:
            robot_path = Path(temporary_directory) / "robot.mjz"
            robot_path.write_bytes(robot)
            arguments["model"] = str(robot_path)
        try:
            result = trial.function(seed, **arguments)
        except DivergedError:
            result = {"diverged": 1}
    if not isinstance(result, dict):
        raise TypeError(f"Expected the trial to return a dict but got {type(result).__name__}.")
    if math.isnan(result.get("score", 0)):
        result = {"diverged": 1}
    arguments = {name: value for name, value in trial.arguments.items() if not callable(value)}
    provenance = {"seed": seed, "arguments": arguments, "sources": _get_source_digests()}
    record = {"diverged": 0, "timings": {}, **result, **provenance}
    return json.loads(json.dumps(record, default=convert_to_json))


def convert_to_json(value: Any) -> Any:
    """Convert a path or a NumPy value, as the `default` of `json.dumps`."""
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"Expected a JSON value but got {value!r}.")


def hash_file(path: Path) -> str:
    """Return a digest of a file's content, or "" if there is no such file."""
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def _get_source_digests() -> dict[str, str]:
    """Return a digest of each user's module that this worker has imported, by path."""
    digests = {}
    for path in _list_user_files(tuple(map(id, list(sys.modules.values())))):
        digest = hash_file(path)
        if _imported_digests.setdefault(path, digest) != digest and digest:
            raise RuntimeError(
                f"{path} changed after this worker imported it. Restart the workers."
            )
        name = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        digests[str(name)] = digest
    return digests


@functools.lru_cache(1)
def _list_user_files(module_ids: tuple[int, ...]) -> list[Path]:
    """Scan the imported modules only when they change, since it takes longer than a short run."""
    return get_user_source_files()
