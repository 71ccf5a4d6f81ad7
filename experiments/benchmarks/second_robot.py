"""The default agent on the hexapod, against the best open-loop gait of that robot."""

from crawler import model_path
from experiments.benchmarks.agent_trials import create_agent_trial
from experiments.benchmarks.baselines.configs import create_cma_trial
from experiments.benchmarks.comparison import CMA_ES, create_speed_table, get_reference_speed
from experiments.study.definition import Conditions, Findings, Study
from experiments.study.results import Results
from experiments.study.trials import QUICK_DECISIONS
from experiments.training.config import make_config

HEXAPOD_SETTINGS = {"model": str(model_path("hexapod.xml")), "forward": "+y", "task": "guided"}
SEARCH_COUNT = 3


def create_conditions(quick: bool) -> Conditions:
    """Return our runs, and the searches for an open-loop gait."""
    decisions = QUICK_DECISIONS if quick else make_config(**HEXAPOD_SETTINGS).decisions
    return {
        "replay": create_agent_trial([decisions], None, **HEXAPOD_SETTINGS),
        CMA_ES: create_cma_trial(HEXAPOD_SETTINGS, quick)._replace(max_seeds=SEARCH_COUNT),
    }


def analyze(results: Results) -> Findings:
    """Compare the final speeds."""
    labels = [label for label in results if results[label]]
    reference_speed = get_reference_speed(results, [CMA_ES])
    return Findings(tables=[create_speed_table(results, labels, reference_speed)])


STUDY = Study(
    "second-robot",
    "Do the defaults carry over to a hexapod?",
    create_conditions,
    analyze,
    allows_missing_conditions=True,
)
