"""The content of plan.json: which runs make up each condition of a report."""

from typing import Any

from pydantic import BaseModel

FORMAT_VERSION = 2


class CandidateScore(BaseModel):
    """The outcome of one candidate in tuning. `score` is the mean over its stable runs."""

    arguments: dict[str, Any]
    score: float | None
    diverged_count: int
    failed_count: int


class ConditionPlan(BaseModel):
    """One condition.

    Attributes:
        runs: Cache keys, in order of seed.
        errors: The error message of each failed run, by key.
        tuned: The arguments that tuning chose.
        at_edge: Those of them with no tried value on one side.
    """

    runs: list[str]
    errors: dict[str, str] = {}
    tuned: dict[str, Any] = {}
    at_edge: list[str] = []
    candidates: list[CandidateScore] = []
    tuning_errors: list[str] = []


class Plan(BaseModel):
    """A report's conditions by study and label, and the files that it wrote to figures/."""

    format_version: int = FORMAT_VERSION
    quick: bool = False
    studies: dict[str, dict[str, ConditionPlan]]
    figures: list[str] = []
