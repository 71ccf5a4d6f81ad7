"""The studies that `crawler study NAME` can run."""

import importlib
import re
from collections.abc import Callable

from experiments.study.definition import Conditions, Findings, Study
from experiments.study.results import Results

BUILT_IN_STUDIES = (
    *("selection", "sweeps", "tile_count", "coupling", "algorithms"),
    *("temperature", "adaptation", "memory"),
)
STUDIES: dict[str, Study] = {}


def register_study(
    name: str,
    question: str,
    create_conditions: Callable[[bool], Conditions],
    analyze: Callable[[Results], Findings],
    allows_missing_conditions: bool = False,
) -> Study:
    """Make a study available to `crawler study`, and return it for `run_studies`.

    Args:
        name: Letters, digits, `_` and `-`. It also names the default output directory.
        question: One sentence, shown in the list of studies and in the report.
        create_conditions: Takes `quick`, and returns a `Trial` or a `Tuned` for each label.
        analyze: Turns the results into claims, tables and figures.
        allows_missing_conditions: Call `analyze` even if a condition has no finished run.
    """
    if not re.fullmatch(r"\w[\w-]*", name) or name == "all":
        raise ValueError(
            f"Expected a study name of letters, digits, _ and - (not 'all') but got {name!r}."
        )
    # `python -m experiments.NAME` runs a module twice, so a module may repeat its own name.
    owner = STUDIES[name].analyze.__module__ if name in STUDIES else analyze.__module__
    owner = f"experiments.{name}" if name in BUILT_IN_STUDIES else owner
    if analyze.__module__ not in (owner, "__main__"):
        raise ValueError(f"A study named {name!r} is already registered.")
    STUDIES[name] = Study(name, question, create_conditions, analyze, allows_missing_conditions)
    return STUDIES[name]


def load_studies() -> dict[str, Study]:
    """Import the built-in studies, and return them followed by those of plugins."""
    built_in = [importlib.import_module(f"experiments.{name}").STUDY for name in BUILT_IN_STUDIES]
    return {study.name: study for study in built_in} | STUDIES
