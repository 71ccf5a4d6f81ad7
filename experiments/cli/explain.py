"""`crawler explain`."""

from pathlib import Path
from typing import Annotated

import tyro

from experiments.analysis.decision_trace import record_decisions
from experiments.analysis.explanation import PICTURE_WRITERS, Explanation, NotApplicableError
from experiments.cli.arguments import Plugins, Snapshot, Switch, refuse_existing
from experiments.training.run import Run


def run_command(
    directory: Path,
    /,
    out: Path,
    joints: Annotated[tuple[str, str] | None, tyro.conf.arg(metavar="JOINT JOINT")] = None,
    overwrite: Switch = False,
    snapshot: Snapshot = None,
    plugin: Plugins = (),
) -> None:
    """Draw a run's tiles, Boltzmann distribution, Gibbs chain and temperature.

    Args:
        directory: The run directory.
        out: The directory for the pictures.
        joints: The two action dimensions to show, by name or by index from 0. None: the two that
            tiles couple most.
        overwrite: Replace pictures that exist.
    """
    if out.exists() and not out.is_dir():
        raise ValueError(f"Expected --out to be a directory, but {out} is a file.")
    for name in PICTURE_WRITERS:
        refuse_existing(out / name, overwrite)
    run = Run.open(directory, snapshot)
    trace = record_decisions(run.agent, run.env)
    dimensions = _parse_dimensions(joints, trace.dimension_names) if joints else None
    explanation = Explanation(trace, dimensions)
    for name, write_picture in PICTURE_WRITERS.items():
        path = out / name
        try:
            write_picture(explanation, path)
            print(f"Wrote {path}")
        except NotApplicableError as reason:
            note = f" The existing {path} is not of this run." if path.exists() else ""
            print(f"Skipped {name}: {reason}.{note}")


def _parse_dimensions(joints: tuple[str, str], names: list[str]) -> list[int]:
    indices = {key: index for index, name in enumerate(names) for key in (str(index), name)}
    dimensions = [indices[joint] for joint in joints if joint in indices]
    if len(set(dimensions)) != 2:
        raise ValueError(
            f"Expected --joints to be two different indices below {len(names)}, or two of "
            f"{', '.join(names)}, but got {' and '.join(joints)}."
        )
    return dimensions
