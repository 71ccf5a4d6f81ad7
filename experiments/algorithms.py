"""Every agent on the crawler, and four interpretations of the tiling paper's update."""

from functools import partial

from experiments.analysis import gaits, plots
from experiments.analysis.bootstrap import iqm, median
from experiments.cli import run_study_command
from experiments.study import Findings, Results, Tuned, register_study
from experiments.study.definition import TILING_PAPER, Conditions
from experiments.study.results import SPEED_MARGIN, describe_verdicts
from experiments.study.trials import (
    REFERENCE_DECISIONS,
    REFERENCE_SEED_COUNT,
    TEMPERATURE_FACTORS,
    create_crawler_trial,
    create_temperature_search,
)

QUICK_VIDEO_SECONDS = 1.0
ACTOR_RATE = 0.05
CONTROL_SEED_COUNT = 6  # enough to tell walking from random actions
SARSA, GAUSSIAN, GIBBS = "Sarsa", "Gaussian actor-critic", "Gibbs actor-critic"
AGENTS = (SARSA, "Q-learning", GAUSSIAN, GIBBS, "replay", "random")
EQ3_PRINTED, EQ6_NORMALIZED, EQ6_PRINTED, PER_DECISION = VARIANTS = (
    "eq. 3, printed step",
    "eq. 6, normalised step",
    "eq. 6, printed step",
    "reward per decision",
)
FILMED_CONDITIONS = {"untrained": "random", "the paper's Sarsa": SARSA, "replay": "replay"}
SETUP = (
    f"Each agent trains for {REFERENCE_DECISIONS:,} decisions. Sarsa and Q-learning are the tiling "
    "paper's agents, and it reports that a Gaussian actor-critic did better. The agent replay is "
    "this library's default, and learns from stored steps. The variants are readings of the "
    "paper's update: its eq. 3 pairs each tile with its complement and its eq. 6 does not, and the "
    "printed step is not divided by the squared norm of the features. Sarsa, the three other "
    "readings and the Gaussian actor-critic are each tuned over three values of their most "
    "sensitive setting. The other conditions have their defaults."
)


def create_conditions(quick: bool) -> Conditions:
    """Return each agent and each variant of Sarsa. α stays at the paper's 0.4."""
    create_trial = partial(create_crawler_trial, quick)

    def tune_variant(factors: tuple[float, ...] = TEMPERATURE_FACTORS, **settings: str) -> Tuned:
        trial = create_trial(**settings).with_seeds(CONTROL_SEED_COUNT)
        return create_temperature_search(trial, "fixed", factors)

    rates = [{"actor_rate": round(ACTOR_RATE * factor, 3)} for factor in TEMPERATURE_FACTORS]
    return {
        SARSA: tune_variant().with_seeds(REFERENCE_SEED_COUNT),
        "Q-learning": create_trial("q-learning").with_seeds(CONTROL_SEED_COUNT),
        GAUSSIAN: Tuned(create_trial("actor-critic"), rates).with_seeds(REFERENCE_SEED_COUNT),
        GIBBS: create_trial("gibbs-actor-critic").with_seeds(CONTROL_SEED_COUNT),
        "replay": create_trial("replay"),
        "random": create_trial("random").with_seeds(CONTROL_SEED_COUNT),
        # The printed step moves Q far less, so it needs a far lower temperature.
        EQ3_PRINTED: tune_variant((0.01, 0.1, 0.001), update_step="printed"),
        EQ6_NORMALIZED: tune_variant(features="plain"),
        EQ6_PRINTED: tune_variant(features="plain", update_step="printed"),
        PER_DECISION: create_trial(per_second=False),
    }


def analyze(results: Results) -> Findings:
    """Rank the agents, and show the gaits of three."""
    figure, (agent_axes, variant_axes) = plots.create_figure(2)
    results.plot_curves(agent_axes, AGENTS)
    agent_axes.set_ylim(top=1.5 * agent_axes.get_ylim()[1])  # room for the legend
    plots.label_axes(agent_axes, "decisions", plots.SPEED_LABEL, "Agents")
    results.plot_curves(variant_axes, [SARSA, *VARIANTS])
    title = "Variants of the update; Sarsa is eq. 3, normalised step"
    plots.label_axes(variant_axes, "decisions", plots.SPEED_LABEL, title)

    table = [["agent", plots.SPEED_LABEL, "median", "worst", "diverged"]]
    for label, runs in results.items():
        speeds = results.get_values(label)
        cells = [
            f"{speed:.3f}".replace("-inf", "diverged") for speed in (median(speeds), speeds.min())
        ]
        diverged = f"{results.count_diverged(label)} of {len(runs)}"
        table.append([label, results.format_estimate(label), *cells, diverged])

    compare = partial(results.claim_greater, margin=SPEED_MARGIN)
    paper_comparisons = [
        ("Sarsa with tiles and Gibbs selection learns to walk.", SARSA, "random"),
        ("Q-learning learns to walk.", "Q-learning", "random"),
        ("The Gaussian actor-critic beats Sarsa.", GAUSSIAN, SARSA),
        ("Sarsa learns to walk with eq. 3 and the printed step.", EQ3_PRINTED, "random"),
        ("Sarsa learns to walk with eq. 6 and the printed step.", EQ6_PRINTED, "random"),
    ]
    claims = [
        *(compare(*comparison).with_source(TILING_PAPER) for comparison in paper_comparisons),
        compare("An actor-critic on Gibbs eligibilities learns to walk.", GIBBS, "random"),
        compare("Replay beats the Gaussian actor-critic.", "replay", GAUSSIAN),
        compare("With the normalised step, eq. 3 beats eq. 6.", SARSA, EQ6_NORMALIZED),
        compare("Reward per second beats reward per decision.", SARSA, PER_DECISION),
    ]
    median_gaits = {
        title: sorted(runs, key=lambda run: run["score"])[len(runs) // 2]["actions"]
        for title, label in FILMED_CONDITIONS.items()
        if (runs := results.get_stable_runs(label))
    }
    seconds = QUICK_VIDEO_SECONDS if results.quick else gaits.GAIT_SECONDS
    figures = {"algorithms": figure, "footfalls": gaits.plot_footfalls(median_gaits)}
    create_video = partial(gaits.render_side_by_side, median_gaits, seconds)
    fastest = max(AGENTS, key=lambda label: float(iqm(results.get_values(label))))
    sarsa_claim, _, actor_critic_claim, *_ = claims
    answer = f"The fastest agent here is {fastest}, at {results.format_estimate(fastest)} m/s. "
    answer += describe_verdicts(
        {
            "the tiling paper's Sarsa learns to walk": sarsa_claim,
            "the Gaussian actor-critic beats Sarsa": actor_critic_claim,
        }
    )
    return Findings(claims, [table], figures, create_video, answer, SETUP)


STUDY = register_study(
    "algorithms",
    "Which agent walks fastest? Does the actor-critic still win?",
    create_conditions,
    analyze,
)

if __name__ == "__main__":
    run_study_command(STUDY.name)
