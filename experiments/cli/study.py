"""`crawler study`."""

import sys
from pathlib import Path

from experiments.cli.arguments import Plugins, Switch
from experiments.study.directory import REPORT_FILE
from experiments.study.registry import load_studies
from experiments.study.runner import run_studies
from experiments.study.sweep import read_sweep
from learning.config import validate_choice


def run_command(
    name: str | None = None,
    /,
    quick: Switch = False,
    seeds: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: Path | None = None,
    redraw: Switch = False,
    plugin: Plugins = (),
) -> int:
    """Run a study and write its report. A rerun skips the runs that are finished.

    Args:
        name: A study, `all`, or a .toml file with a sweep. Without it, the studies are listed.
        quick: Tiny runs, which show that the code works and give no verdict.
        seeds: Seeds per condition. By default as many as each claim needs, or 2 with --quick.
        jobs: Worker processes. By default one per core.
        scheduler: The address of a Dask scheduler, to use instead of local workers.
        out: The output directory. By default studies/NAME, or studies/NAME-quick.
        redraw: Train nothing, and write the report again from the stored runs.
    """
    if name is None:
        print("\n".join(f"{study.name:12} {study.question}" for study in load_studies().values()))
        return 0
    if name.lower().endswith(".toml"):
        studies = [read_sweep(Path(name))]
    else:
        registered = load_studies()
        validate_choice("study", name, (*registered, "all"))
        studies = [study for study in registered.values() if name in (study.name, "all")]
    out = out or Path("studies") / (Path(name).stem + "-quick" * quick)
    try:
        failures = run_studies(studies, out, seeds, quick, jobs, scheduler, redraw, plugin)
    except KeyboardInterrupt as error:
        error.add_note("Finished runs are kept, and the same command continues from them.")
        raise
    return print_outcome(out, failures)


def print_outcome(directory: Path, failures: list[str]) -> int:
    """Print where the report is, and return the exit status."""
    if failures:
        print(f"crawler: {len(failures)} failures; the report lists them.", file=sys.stderr)
    print(f"Open {directory / REPORT_FILE}")
    return 1 if failures else 0
