"""A study's output directory. Runs are only added, and a superseded report moves to earlier/."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path

from experiments.study.definition import Result, Study
from experiments.study.jobs import convert_to_json
from experiments.study.migrations import migrate_plan, migrate_result
from experiments.study.plan import FORMAT_VERSION, Plan
from experiments.study.results import Results
from learning.files import open_atomic

PLAN_FILE, REPORT_FILE = "plan.json", "report.html"
SUMMARY_FILE, TIMINGS_FILE = "summary.csv", "timings.csv"
DATA_DIRECTORY, FIGURE_DIRECTORY, ARCHIVE_DIRECTORY = "data", "figures", "earlier"
REPORT_FILES = (REPORT_FILE, SUMMARY_FILE, TIMINGS_FILE, PLAN_FILE)


class StudyDirectory:
    """data/ holds one JSON file per run, and plan.json lists those that the report shows."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self) -> None:
        """Create the directory, unless a report would replace files that no study wrote."""
        if (self.path / PLAN_FILE).exists():
            self.read_plan()
        else:
            for name in (*REPORT_FILES, FIGURE_DIRECTORY):
                if (self.path / name).exists(follow_symlinks=False):
                    raise FileExistsError(
                        f"Output directory {self.path} contains {name} but no {PLAN_FILE}. "
                        "Choose an empty directory or an existing study."
                    )
        (self.path / DATA_DIRECTORY).mkdir(parents=True, exist_ok=True)

    def read_result(self, key: str) -> Result | None:
        """Return a finished run, or None if its file is missing or corrupt."""
        try:
            result = json.loads((self.path / DATA_DIRECTORY / f"{key}.json").read_bytes())
        except FileNotFoundError, ValueError:
            return None
        return migrate_result(result) if isinstance(result, dict) else None

    def write_result(self, key: str, result: Result) -> None:
        """Store a finished run."""
        self.write_text(f"{DATA_DIRECTORY}/{key}.json", json.dumps(result))

    def write_text(self, name: str, text: str) -> None:
        """Write a file atomically."""
        with open_atomic(self.path / name) as file:
            file.write(text.encode())

    def read_results(self, plan: Plan, study_name: str) -> Results:
        """Return the finished runs of one study of `plan`."""
        runs, failed_counts = {}, {}
        for label, condition in plan.studies[study_name].items():
            keys = [key for key in condition.runs if key not in condition.errors]
            runs[label] = list(filter(None, map(self.read_result, keys)))
            failed_counts[label] = len(condition.runs) - len(runs[label])
        return Results(runs, failed_counts, plan.quick)

    def read_plan(self, studies: Sequence[Study] = ()) -> Plan:
        """Return the plan of the current report, which must be of `studies` if any are given."""
        path = self.path / PLAN_FILE
        if not path.exists():
            raise FileNotFoundError(f"{self.path} holds no finished study: it has no {PLAN_FILE}.")
        try:
            content = json.loads(path.read_bytes())
            is_newer = content["format_version"] > FORMAT_VERSION
            plan = None if is_newer else Plan.model_validate(content)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not a valid study plan: {error!r}") from None
        if plan is None:
            raise ValueError(f"{path} is from a newer release: upgrade gibbs-crawler.")
        if studies and not plan.studies.keys() <= {study.name for study in studies}:
            raise ValueError(f"The report in {self.path} is of {', '.join(plan.studies)}.")
        if plan.format_version == 1:
            planned = [study for study in studies if study.name in plan.studies]
            return migrate_plan(plan, planned, self.read_result)
        return plan

    def save_plan(self, plan: Plan) -> None:
        """Make `plan` current. The report of a different plan is archived first."""
        if (self.path / PLAN_FILE).exists():
            previous = self.read_plan()
            current = Plan.model_validate_json(_serialize_plan(plan))
            if (previous.quick, previous.studies) == (current.quick, current.studies):
                plan.figures = previous.figures
            else:
                self._archive_report(previous)
        self.write_text(PLAN_FILE, _serialize_plan(plan))

    def reserve_figure_path(self, plan: Plan, name: str) -> Path:
        """Record a file of figures/ as the report's own, and return its path."""
        path = self.path / FIGURE_DIRECTORY / name
        if Path(name).name != name:
            raise ValueError(f"Expected a figure name without a directory but got {name!r}.")
        if name not in plan.figures:
            if path.exists(follow_symlinks=False):
                raise FileExistsError(
                    f"The report would replace {path}, which it did not write. Move the file, "
                    "and run the command again: finished runs are kept."
                )
            plan.figures.append(name)
            self.write_text(PLAN_FILE, _serialize_plan(plan))
        path.parent.mkdir(exist_ok=True)
        return path

    def archive_page(self, unless_text: str) -> None:
        """Move the report's page to earlier/, unless it contains `unless_text`."""
        page = self.path / REPORT_FILE
        if page.is_file() and unless_text.encode() not in page.read_bytes():
            page.move_into(self._create_archive())

    def _create_archive(self) -> Path:
        paths = (self.path / ARCHIVE_DIRECTORY / str(number) for number in itertools.count(1))
        archive = next(path for path in paths if not path.exists())
        archive.mkdir(parents=True)
        return archive

    def _archive_report(self, plan: Plan) -> None:
        archive = self._create_archive()
        (archive / FIGURE_DIRECTORY).mkdir()
        figures = [f"{FIGURE_DIRECTORY}/{Path(name).name}" for name in plan.figures]
        for name in (*figures, *REPORT_FILES):
            if (self.path / name).is_file():
                # The plan is copied, so that an interruption leaves a directory that is a study.
                move = Path.copy if name == PLAN_FILE else Path.rename
                move(self.path / name, archive / name)


def _serialize_plan(plan: Plan) -> str:
    return json.dumps(plan.model_dump(), indent=1, default=_describe_argument)


def _describe_argument(value: object) -> object:
    return getattr(value, "__name__", "function") if callable(value) else convert_to_json(value)
