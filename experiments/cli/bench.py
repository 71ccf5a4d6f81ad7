"""`crawler bench`."""

import importlib
from pathlib import Path
from typing import Literal

from experiments.analysis.tables import format_markdown_table
from experiments.benchmarks import BENCHMARK_MODULES
from experiments.benchmarks.baselines.configs import require_libraries
from experiments.benchmarks.comparison import BEST_GAIT
from experiments.benchmarks.overhead import measure_overheads
from experiments.cli.arguments import Switch
from experiments.cli.study import print_outcome
from experiments.study.definition import Study
from experiments.study.directory import FIGURE_DIRECTORY, StudyDirectory
from experiments.study.report import create_run_table, create_tuning_table
from experiments.study.runner import run_studies
from learning.config import validate_choice

PARTS_WITH_TASKS = ("tasks", "other-tasks", "learned-ablation", "long-runs")


def run_command(
    part: Literal[
        "speed",
        "race",
        "ablation",
        "learned-ablation",
        "tasks",
        "other-tasks",
        "long-runs",
        "second-robot",
        "velocity",
    ] = "speed",
    /,
    quick: Switch = False,
    seeds: int | None = None,
    methods: tuple[str, ...] = (),
    tasks: tuple[str, ...] = (),
    robot: tuple[str, ...] = (),
    jobs: int = 1,
    fresh: Switch = False,
    redraw: Switch = False,
    out: Path = Path("benchmarks"),
) -> int:
    """Time the library, or compare the default agent with baselines. Use an idle machine.

    Args:
        part: What to measure. The baselines of race, tasks and second-robot need the extra `peers`.
        quick: Short runs: rough figures for speed, and a smoke test for the other parts.
        seeds: Seeds per method. By default 10, but 5 in other-tasks and learned-ablation, and 1 in
            long-runs. Baselines, and all methods of tasks, use at most 5. velocity uses at most 5
            on Go1, and 3 on other robots.
        methods: Run only these methods. The report also shows the stored runs of the others.
        tasks: For the parts tasks, other-tasks, learned-ablation and long-runs: run only these.
        robot: For the part velocity: run only these. If neither this nor --methods is given, replay
            runs on six robots, and the other methods on Go1.
        jobs: Worker processes, each on one thread.
        fresh: Repeat the runs that are stored in --out.
        redraw: Run nothing, and write the report again from the stored runs.
        out: The directory that holds one study directory for each part.
    """
    if tasks and part not in PARTS_WITH_TASKS:
        raise ValueError(f"--tasks applies to {', '.join(PARTS_WITH_TASKS)}, not to {part}.")
    if robot and part != "velocity":
        raise ValueError(f"--robot applies to the part velocity, not to {part}.")
    if part == "speed":
        if methods or redraw:
            raise ValueError("--methods and --redraw do not apply to speed, which stores no runs.")
        for table in measure_overheads(quick):
            print(format_markdown_table(table), end="\n\n", flush=True)
        return 0
    directory = StudyDirectory(out / (part + "-quick" * quick))
    module = importlib.import_module(BENCHMARK_MODULES[part])
    if part == "velocity":
        study = module.create_study(out / f"{directory.path.name}-runs", robot)
    else:
        study = module.STUDY
    labels = set() if redraw else _select_labels(study, quick, methods, tasks or robot)
    if part == "velocity" and not (methods or robot):
        labels = set(filter(module.is_default_condition, labels))
    race_figure = directory.path / FIGURE_DIRECTORY / "race.png"
    previous_figure = race_figure.read_bytes() if race_figure.exists() else None
    options = {"redraw": redraw, "fresh": fresh, "is_selected": labels.__contains__}
    failures = run_studies([study], directory.path, seeds, quick, jobs, **options)  # type: ignore[arg-type]
    if part == "race" and not quick:
        _update_copy(race_figure, out / "race.png", previous_figure)
    plan = directory.read_plan()
    results = directory.read_results(plan, study.name)
    tuning_table = create_tuning_table(plan.studies[study.name])
    for table in filter(
        None, [tuning_table, create_run_table(results), *study.analyze(results).tables]
    ):
        print(format_markdown_table(table), end="\n\n")
    return print_outcome(directory.path, failures)


def _select_labels(
    study: Study, quick: bool, methods: tuple[str, ...], tasks: tuple[str, ...]
) -> set[str]:
    """Return the labels, "METHOD" or "METHOD, TASK", of the conditions to run."""
    conditions = study.create_conditions(quick)
    labels = set(conditions)
    for index, (kind, names) in enumerate((("method", methods), ("task", tasks))):
        if names:
            parts = {label: label.split(", ")[index] for label in conditions}
            for name in names:
                validate_choice(kind, name, dict.fromkeys(parts.values()))
            labels &= {label for label in conditions if parts[label] in names}
    for label in labels:
        require_libraries(conditions[label])
    # Shares are relative to the best open-loop gait, which takes only seconds to evaluate.
    return labels | (conditions.keys() & {BEST_GAIT})


def _update_copy(source: Path, copy: Path, previous_content: bytes | None) -> None:
    """Copy `source`, unless a file other than the copy of its previous content is in the way."""
    if not copy.exists() or copy.read_bytes() == previous_content:
        source.copy(copy)
