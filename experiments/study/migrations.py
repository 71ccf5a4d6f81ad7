"""Read study directories of format 1."""

from collections.abc import Callable, Sequence

from experiments.study.definition import Result, Study, Tuned
from experiments.study.plan import Plan

V1_QUICK_DECISIONS = 2000
V1_EXTRA_FIGURES = {"algorithms": ("footfalls.png", "footfalls.pdf", "algorithms.mp4")}


def migrate_result(result: Result) -> Result:
    """Drop the score and the curves of zeros that format 1 stored for a diverged run."""
    if result.get("diverged") and "score" in result:
        return {key: result[key] for key in ("diverged", "timings", "seed", "arguments")}
    return result


def migrate_plan(
    plan: Plan, studies: Sequence[Study], read_result: Callable[[str], Result | None]
) -> Plan:
    """Add what format 1 did not record: its figures, and whether `studies` ran with --quick."""
    figures = [f"{name}{suffix}" for name in plan.studies for suffix in (".png", ".pdf")]
    figures += [figure for name in plan.studies for figure in V1_EXTRA_FIGURES.get(name, ())]
    quick = any(_was_shortened(study, plan, read_result) for study in studies)
    return Plan(quick=quick, studies=plan.studies, figures=figures)


def _was_shortened(study: Study, plan: Plan, read_result: Callable[[str], Result | None]) -> bool:
    budgets = {
        label: result.get("arguments", {}).get("decisions") or max(result.get("decisions", [0]))
        for label, condition in plan.studies[study.name].items()
        for result in filter(None, map(read_result, condition.runs))
    }
    if max(budgets.values(), default=0) != V1_QUICK_DECISIONS:
        return False
    trials = {
        label: condition.trial if isinstance(condition, Tuned) else condition
        for label, condition in study.create_conditions(False).items()
    }
    return any(
        trials[label].arguments.get("decisions", 0) > V1_QUICK_DECISIONS
        for label in budgets.keys() & trials.keys()
    )
