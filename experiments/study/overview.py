"""An analysis that needs no particular conditions, for runs of an earlier version of a study."""

from experiments.analysis import plots
from experiments.study.definition import Findings
from experiments.study.results import Results

ANSWER = (
    "These runs are from an earlier version of this study, so they get no verdict. The report that "
    "was written with them is kept in earlier/, and summary.csv has all their measurements."
)


def create_overview(study_name: str, results: Results) -> Findings:
    """Return the score and the learning curve of each condition that has them."""

    def list_labels(key: str) -> list[str]:
        return [x for x in results if all(key in run for run in results.get_stable_runs(x))]

    labels = list_labels("score")
    figure, (curve_axes, score_axes) = plots.create_figure(2)
    results.plot_curves(curve_axes, list_labels("mean_reward"), "mean_reward")
    plots.label_axes(curve_axes, "decisions", "mean reward", "Training")
    scores = {label: results.get_values(label) for label in labels}
    plots.plot_scores(score_axes, scores, "score", "Evaluation")
    table = results.create_table("condition", labels, {"score": ("score", ".3f")})
    return Findings(tables=[table], figures={f"{study_name}_overview": figure}, answer=ANSWER)
