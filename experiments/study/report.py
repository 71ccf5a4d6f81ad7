"""Turn stored runs into figures, two CSV files and one self-contained page."""

import base64
import csv
import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from typing import Any

import jinja2

from crawler.errors import NoGraphicsError
from crawler.video import write_video
from experiments.analysis.bootstrap import MIN_SEEDS, compute_estimate
from experiments.analysis.fonts import use_fallback_fonts
from experiments.analysis.plots import remove_empty_panels, render_svg, save_figure
from experiments.analysis.tables import Table
from experiments.study import overview
from experiments.study.definition import FIRST_SEED, Findings, Study
from experiments.study.directory import REPORT_FILE, SUMMARY_FILE, TIMINGS_FILE, StudyDirectory
from experiments.study.plan import ConditionPlan, Plan
from experiments.study.results import Results

CSV_HEADER = (
    *("study", "condition", "measure", "seeds", "iqm", "low", "high"),
    *("bounds", "diverged", "failed"),
)
MISSING_DATA_MESSAGE = "it has no readable file in data/"


def write_report(studies: Sequence[Study], plan: Plan, directory: StudyDirectory) -> list[str]:
    """Write the report of `plan`, and return a line for each failure."""
    failures: list[str] = []
    sections, seed_counts = [], set()
    rows: dict[str, list] = {SUMMARY_FILE: [CSV_HEADER], TIMINGS_FILE: [CSV_HEADER]}
    for study in (study for study in studies if study.name in plan.studies):
        conditions, results = plan.studies[study.name], directory.read_results(plan, study.name)
        failures += _list_failures(study.name, conditions, results)
        seed_counts |= set(map(len, results.values()))
        for label in results:
            measures, timings = _collect_measures(results, label)
            rows[SUMMARY_FILE] += _create_csv_rows(study.name, results, label, measures)
            rows[TIMINGS_FILE] += _create_csv_rows(study.name, results, label, timings)
        section: dict[str, Any] = {
            "study": study,
            "run_table": create_run_table(results),
            "tuning_table": [] if plan.quick else create_tuning_table(conditions),
        }
        empty_labels = [label for label, runs in results.items() if not runs]
        if empty_labels and not study.allows_missing_conditions:
            failures.append(
                f"{study.name} is not analyzed: no run of {', '.join(empty_labels)} finished"
            )
        elif _lacks_conditions(study, plan):
            directory.archive_page(unless_text=overview.ANSWER)
            findings = overview.create_overview(study.name, results)
            section |= _write_media(study.name, findings, plan, directory)
        else:
            section |= _write_media(study.name, study.analyze(results), plan, directory)
        sections.append(section)
    for name, table in rows.items():
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(table)
        directory.write_text(name, text.getvalue())
    template = (resources.files(__package__) / "report.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        sections=sections,
        failures=failures,
        quick=plan.quick,
        max_seeds=max(seed_counts, default=0),
        min_seeds=MIN_SEEDS,
    )
    directory.write_text(REPORT_FILE, page)
    return failures


def create_run_table(results: Results) -> Table:
    """Return the run counts of the conditions with diverged or failed runs, or no rows."""
    rows = [
        [label, *map(str, (len(runs), results.count_diverged(label), results.failed_counts[label]))]
        for label, runs in results.items()
        if results.count_diverged(label) or results.failed_counts[label]
    ]
    return [["condition", "finished", "of which diverged", "failed"], *rows] if rows else []


def create_tuning_table(conditions: Mapping[str, ConditionPlan]) -> Table:
    """Return the outcome of tuning for each tuned condition, or no rows."""
    rows = []
    for label, condition in conditions.items():
        if condition.tuned or condition.candidates:
            chosen = ", ".join(f"{name} {value}" for name, value in condition.tuned.items())
            diverged_count = sum(item.diverged_count for item in condition.candidates)
            cells = [str(len(condition.candidates)), ", ".join(condition.at_edge) or "none"]
            details = [*cells, str(diverged_count)] if condition.candidates else [""] * 3
            rows.append([label, chosen, *details])
    header = ["condition", "tuning chose", "candidates", "at the edge of the range", "diverged"]
    return [header, *rows] if rows else []


def _lacks_conditions(study: Study, plan: Plan) -> bool:
    """Return whether `plan` predates a condition that the study's analysis needs."""
    if study.allows_missing_conditions:
        return False
    return not study.create_conditions(plan.quick).keys() <= plan.studies[study.name].keys()


def _list_failures(
    study_name: str, conditions: Mapping[str, ConditionPlan], results: Results
) -> Iterator[str]:
    for label, condition in conditions.items():
        yield from (f"{study_name}, {label}, {error}" for error in condition.tuning_errors)
        finished_seeds = {run["seed"] for run in results[label]}
        for seed, key in enumerate(condition.runs, FIRST_SEED):
            if seed not in finished_seeds:
                error = condition.errors.get(key, MISSING_DATA_MESSAGE)
                yield f"{study_name}, {label}, seed {seed} failed: {error}"


def _collect_measures(results: Results, label: str) -> tuple[dict[str, list], dict[str, list]]:
    """Return the samples of each scalar result, and of each timing."""
    runs, stable_runs = results[label], results.get_stable_runs(label)
    measures = _collect_scalars(runs)
    measures.pop("seed", None)
    if all("score" in run for run in stable_runs):
        measures["score"] = list(results.get_values(label))
    return measures, _collect_scalars([run["timings"] for run in stable_runs])


def _collect_scalars(records: Sequence[Mapping[str, Any]]) -> dict[str, list]:
    samples: dict[str, list] = {}
    for record in records:
        for name, value in record.items():
            if type(value) in (int, float):
                samples.setdefault(name, []).append(value)
    return samples


def _create_csv_rows(
    study_name: str, results: Results, label: str, measures: Mapping[str, list]
) -> Iterator[tuple]:
    for measure, samples in measures.items():
        estimate = compute_estimate(samples)
        yield (
            *map(_escape_formula, (study_name, label, measure)),
            len(samples),
            *(f"{number:.6g}" for number in estimate[:3]),
            "range" if estimate.is_range else "95% interval",
            results.count_diverged(label),
            results.failed_counts[label],
        )


def _escape_formula(cell: str) -> str:
    """Keep a spreadsheet from evaluating a user's label."""
    return "'" + cell if cell.lstrip()[:1] in ("=", "+", "-", "@") else cell


def _write_media(
    study_name: str, findings: Findings, plan: Plan, directory: StudyDirectory
) -> dict[str, Any]:
    images, has_empty_panels = {}, False
    for name, figure in findings.figures.items():
        panel_count = len(figure.axes)
        has_content = remove_empty_panels(figure)
        has_empty_panels |= len(figure.axes) < panel_count
        if not has_content:
            continue
        for suffix in (".pdf", ".png"):
            path = directory.reserve_figure_path(plan, name + suffix)
            save_figure(figure, path)
        with use_fallback_fonts(figure) as missing_characters:
            if missing_characters:  # the reader's browser may have a font for them
                images[name] = _encode_data_url(render_svg(figure), "image/svg+xml")
            else:
                images[name] = _encode_data_url(path.read_bytes(), "image/png")
    section: dict[str, Any] = {
        "findings": findings,
        "answer": findings.answer or _count_verdicts(findings),
        "images": images,
        "has_empty_panels": has_empty_panels,
    }
    if findings.create_video:
        path = directory.reserve_figure_path(plan, f"{study_name}.mp4")
        try:
            # An existing video is current, since that of another plan has been archived.
            if not path.exists():
                write_video(findings.create_video(), path)
            section["video"] = _encode_data_url(path.read_bytes(), "video/mp4")
        except NoGraphicsError as error:
            section["video_error"] = str(error)
    return section


def _count_verdicts(findings: Findings) -> str:
    counts = Counter(claim.verdict for claim in findings.claims)
    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    return summary and f"Verdicts on the claims: {summary}."


def _encode_data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
