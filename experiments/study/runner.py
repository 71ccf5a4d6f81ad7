"""Run studies: tune, then run each condition on each seed, skipping runs that are stored."""

import queue
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path

from tqdm import tqdm

from experiments.study.cache import JobFactory
from experiments.study.definition import FIRST_SEED, Result, Study, Trial, Tuned
from experiments.study.directory import StudyDirectory
from experiments.study.executors import Workers, open_workers
from experiments.study.jobs import Job, submit_job
from experiments.study.plan import ConditionPlan, Plan
from experiments.study.report import write_report
from experiments.study.tuning import Search
from experiments.training.plugins import load_plugins
from experiments.training.run_directory import lock_directory

QUICK_SEEDS, MAX_SEEDS = 2, 1000
CONNECTION_CHECK_SECONDS = 1.0

type ConditionName = tuple[str, str]
"""The name of a study, and the label of one of its conditions."""


def run_studies(
    studies: Sequence[Study],
    out: Path | str,
    seeds: int | None = None,
    quick: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    redraw: bool = False,
    plugins: Sequence[str] = (),
    *,
    fresh: bool = False,
    is_selected: Callable[[str], bool] = lambda label: True,
) -> list[str]:
    """Run studies, write their report to the directory `out`, and return a line per failure.

    Args:
        seeds: Seeds per condition: by default its own `seed_count`, or 2 with `quick`.
        quick: Shorten every run. The report then gives no verdict.
        jobs: Local worker processes: by default one per core.
        scheduler: The address of a Dask scheduler, to use instead of local workers.
        redraw: Run nothing, and write the report again from the stored plan and runs.
        plugins: Modules or .py files to import, here and in every worker.
        fresh: Repeat runs that are stored.
        is_selected: Takes a condition's label. Other conditions do not run, and appear in the
            report with the runs that are stored.
    """
    seeds = QUICK_SEEDS if quick and seeds is None else seeds
    if seeds is not None and not 1 <= seeds <= MAX_SEEDS:
        raise ValueError(f"seeds must be 1 to {MAX_SEEDS}, but got {seeds}.")
    if len({study.name for study in studies}) < len(studies):
        raise ValueError("Studies in one directory need different names: give each its own `out`.")
    load_plugins(plugins)
    directory = StudyDirectory(Path(out))
    if redraw:
        plan = directory.read_plan(studies)
        with lock_directory(directory.path):
            return write_report(studies, plan, directory)
    conditions = {
        (study.name, label): condition
        for study in studies
        for label, condition in study.create_conditions(quick).items()
    }
    with open_workers(jobs, scheduler, log_message) as workers:
        directory.create()
        with lock_directory(directory.path):
            runner = Runner(directory, workers, tuple(plugins), fresh, is_selected)
            plan = Plan(quick=quick, studies={study.name: {} for study in studies})
            for (name, label), entry in runner.run_conditions(conditions, seeds, quick).items():
                plan.studies[name][label] = entry
            directory.save_plan(plan)
            return write_report(studies, plan, directory)


class Runner:
    """Send jobs to workers, and store each result as it arrives."""

    def __init__(
        self,
        directory: StudyDirectory,
        workers: Workers,
        plugins: tuple[str, ...],
        fresh: bool,
        is_selected: Callable[[str], bool],
    ) -> None:
        self._directory, self._workers, self._plugins = directory, workers, plugins
        self._fresh, self._is_selected = fresh, is_selected
        self._create_job = JobFactory(directory.read_result).create_job
        self._attempted_keys: set[str] = set()
        self._errors: dict[str, str] = {}

    def run_conditions(
        self, conditions: Mapping[ConditionName, Trial | Tuned], seed_count: int | None, quick: bool
    ) -> dict[ConditionName, ConditionPlan]:
        """Run what is missing, and return the plan of each condition that has any run."""
        searches = {k: Search(c, quick) for k, c in conditions.items() if isinstance(c, Tuned)}
        tuning_errors = self._run_searches(searches)
        plans, jobs = {}, {}
        for name, condition in conditions.items():
            plan = ConditionPlan(runs=[])
            if isinstance(condition, Tuned):
                if name not in searches:
                    continue
                search = searches[name]
                plan.tuned, plan.at_edge = search.get_best_candidate(), search.get_edge_arguments()
                plan.candidates = list(search.scores.values())
                plan.tuning_errors = tuning_errors[name]
                arguments = {**plan.tuned, **condition.final_arguments}
                condition = condition.trial.with_arguments(**arguments)
            count = seed_count or condition.seed_count
            if condition_jobs := self._create_condition_jobs(name, condition, count):
                plans[name], jobs[name] = plan, condition_jobs
        self._run_jobs("running", jobs)
        for name, plan in plans.items():
            plan.runs = [job.key for job in jobs[name]]
            plan.errors = {key: self._errors[key] for key in plan.runs if key in self._errors}
        return plans

    def _create_condition_jobs(self, name: ConditionName, trial: Trial, count: int) -> list[Job]:
        is_selected, jobs = self._is_selected(name[1]), []
        seeds = range(FIRST_SEED, FIRST_SEED + (count if is_selected else MAX_SEEDS))
        for seed in seeds[: trial.max_seeds]:
            job = self._create_job(trial, seed)
            if not (is_selected or self._read_result(job)):
                break
            jobs.append(job)
        return jobs

    def _run_searches(
        self, searches: dict[ConditionName, Search]
    ) -> dict[ConditionName, list[str]]:
        """Finish every search, and remove the unselected ones that lack stored runs."""
        errors: dict[ConditionName, list[str]] = {name: [] for name in searches}
        while pending := {
            (name, index): self._create_tuning_jobs(search, index)
            for name, search in searches.items()
            for index in search.get_pending_indices()
        }:
            round_jobs: dict[ConditionName, list[Job]] = {name: [] for name in searches}
            for (name, _), jobs in pending.items():
                round_jobs[name] += jobs
            self._run_jobs("tuning", round_jobs)
            for (name, index), jobs in pending.items():
                results = list(map(self._read_result, jobs))
                if not (self._is_selected(name[1]) or all(results)):
                    searches.pop(name, None)
                elif name in searches:
                    searches[name].record_results(index, results)
                    errors[name] += [
                        f"tuning seed {job.seed} failed: {self._errors[job.key]}"
                        for job in jobs
                        if job.key in self._errors
                    ]
        return errors

    def _create_tuning_jobs(self, search: Search, index: int) -> list[Job]:
        trial = search.condition.trial.with_arguments(**search.candidates[index])
        return [self._create_job(trial, seed) for seed in search.seeds]

    def _read_result(self, job: Job) -> Result | None:
        return None if job.key in self._errors else self._directory.read_result(job.key)

    def _run_jobs(self, stage: str, jobs: Mapping[ConditionName, Iterable[Job]]) -> None:
        missing = {
            job.key: (job, f"{study_name}, {label}, seed {job.seed}")
            for (study_name, label), group in jobs.items()
            for job in group
            if self._is_selected(label) and job.key not in self._attempted_keys
            if self._fresh or not self._read_result(job)
        }
        self._attempted_keys |= missing.keys()
        completed: queue.SimpleQueue[Future] = queue.SimpleQueue()
        futures = {}
        # In order of seed, so that the rate so far predicts the remaining time.
        for job, description in sorted(missing.values(), key=lambda item: item[0].seed):
            self._workers.check_connection()
            future = submit_job(self._workers.executor, job, self._plugins)
            futures[future] = job, description
            future.add_done_callback(completed.put)
        interval = 0.5 if sys.stderr.isatty() else 30
        options = {"unit": " runs", "smoothing": 0, "mininterval": interval, "disable": not futures}
        for _ in tqdm(range(len(futures)), stage, **options):
            future = self._wait_for_future(completed)
            self._store_outcome(future, *futures.pop(future))

    def _wait_for_future(self, completed: queue.SimpleQueue[Future]) -> Future:
        while True:
            try:
                return completed.get(timeout=CONNECTION_CHECK_SECONDS)
            except queue.Empty:
                self._workers.check_connection()

    def _store_outcome(self, future: Future, job: Job, description: str) -> None:
        error = RuntimeError("The run was canceled.") if future.cancelled() else future.exception()
        if error is None:
            self._directory.write_result(job.key, future.result())
            return
        self._workers.check_connection()
        message = f"{type(error).__name__}: {error}"
        if message not in self._errors.values():
            log_message("".join(traceback.format_exception(error.__cause__ or error)).rstrip())
        self._errors[job.key] = message
        log_message(f"{description} failed: {message}")


def log_message(message: str) -> None:
    """Print a message above the progress bar."""
    tqdm.write(f"crawler: {message}", file=sys.stderr)
