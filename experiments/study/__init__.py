"""Define, run and report studies. This module exports what the definition of a study needs."""

from experiments.study.definition import Claim, Findings, Result, Study, Trial, Tuned
from experiments.study.registry import STUDIES, register_study
from experiments.study.results import Results
from experiments.study.trials import create_training_trial

__all__ = [
    "STUDIES",
    "Claim",
    "Findings",
    "Result",
    "Results",
    "Study",
    "Trial",
    "Tuned",
    "create_training_trial",
    "register_study",
]
