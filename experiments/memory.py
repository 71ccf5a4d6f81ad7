"""The reliability paper's methods on tasks with hidden or changing state."""

from matplotlib.figure import Figure

from crawler.envs.maze import MOVE_AT
from experiments.analysis import plots
from experiments.analysis.bootstrap import compute_estimate, compute_ratio
from experiments.analysis.maze_trace import MAX_GOAL_RATE, run_maze
from experiments.cli import run_study_command
from experiments.study import (
    Claim,
    Findings,
    Result,
    Results,
    Trial,
    create_training_trial,
    register_study,
)
from experiments.study.definition import RELIABILITY_PAPER, Conditions
from experiments.study.results import describe_verdicts
from experiments.study.trials import QUICK_DECISIONS, create_temperature_search
from experiments.training.evaluation import measure_return
from experiments.training.trainer import Trainer

CATCH_DECISIONS, CATCH_EPISODES, QUICK_CATCH_EPISODES = 200_000, 300, 20
TEMPERATURE_FACTORS = (1, 0.4, 2.5)  # the candidates of a rule, relative to its default
CATCH_TUNING_SEEDS = (0, 1, 2)  # its runs are the longest of this study
HIGH_TEMPERATURE_FACTORS = (4, 1.6, 10)
CATCH_FIXED, CATCH_ANNEALED, CATCH_RELIABILITY, CATCH_FEEDFORWARD = CATCH_LABELS = (
    *("catch, fixed", "catch, annealed", "catch, RNN reliability", "catch, no recurrence"),
)
FIXED, ANNEALED, RELIABILITY, HIGH_FLOOR, FAST_FIXED, SETS_RATE = TABLE_LABELS = (
    *("table, fixed", "table, annealed", "table, reliability", "table, reliability, high floor"),
    *("table, fixed, α = 1", "table, reliability sets α ≤ 1"),
)
ELMAN_FIXED, ELMAN_DEFAULT_ETA, ELMAN_RELIABILITY = ELMAN_LABELS = (
    *("Elman, fixed", "Elman, reliability, η = 16", "Elman, reliability, tuned η"),
)
CATCH_MARGIN, GOAL_RATE_MARGIN = 0.05, 0.5
GOAL_RATE_UNIT = "goals per 100 steps"
SETUP = (
    "In catching, an object is hidden for part of its fall, so the agent needs memory. Elman Q "
    "estimates Q with a recurrent network, as the reliability paper proposes. In the maze, Q is a "
    f"table or such a network. The goal moves after {MOVE_AT:,} steps, and the agent is not told. "
    "The search lasts until it first reaches the new goal, and relearning from then until it is "
    f"back at half of the best rate, which is {MAX_GOAL_RATE:.1f} {GOAL_RATE_UNIT}. The high floor "
    "keeps each R(s) at the recent peak of the mean or above. Where reliability also sets the "
    "learning rate α, γ_R is 0.95. Every temperature or η is tuned, unless its label gives it."
)


def measure_catch_rate(trainer: Trainer) -> Result:
    """Score the policy by the share of objects that it catches."""
    is_quick = trainer.agent.decisions < CATCH_DECISIONS
    episodes = QUICK_CATCH_EPISODES if is_quick else CATCH_EPISODES
    return {"score": measure_return(trainer.env, trainer.agent.policy, episodes)}


def create_conditions(quick: bool) -> Conditions:
    """Return each temperature rule, tuned, on the catching task and in the maze."""
    catch = create_training_trial(
        CATCH_DECISIONS, quick, measure_catch_rate, env="HiddenCatch-v0", agent="elman-q"
    )
    maze = {"decisions": QUICK_DECISIONS if quick else 2 * MOVE_AT, "env": "MovingGoalMaze-v0"}
    table = Trial(run_maze, maze | {"agent": "tabular-q"}, seed_count=15)
    elman = Trial(run_maze, maze | {"agent": "elman-q"})
    fast = table.with_arguments(learning_rate=1.0)
    rules = {
        CATCH_FIXED: (catch, "fixed"),
        CATCH_ANNEALED: (catch, "annealed"),
        CATCH_RELIABILITY: (catch, "reliability-rnn"),
        FIXED: (table, "fixed"),
        ANNEALED: (table, "annealed"),
        RELIABILITY: (table, "reliability"),
        HIGH_FLOOR: (table.with_arguments(reliability_floor=1.0, floor_rule="clip"), "reliability"),
        FAST_FIXED: (fast, "fixed"),
        SETS_RATE: (
            fast.with_arguments(reliability_sets_rate=True, reliability_discount=0.95),
            "reliability",
        ),
        ELMAN_FIXED: (elman, "fixed"),
    }
    searches = {
        label: create_temperature_search(trial, rule, TEMPERATURE_FACTORS)
        for label, (trial, rule) in rules.items()
    }
    for label in (CATCH_FIXED, CATCH_ANNEALED, CATCH_RELIABILITY):
        searches[label] = searches[label]._replace(tuning_seeds=CATCH_TUNING_SEEDS)
    default_eta = elman.with_arguments(temperature="reliability-rnn", eta=16.0)
    return searches | {
        CATCH_FEEDFORWARD: searches[CATCH_FIXED]
        .with_final_arguments(recurrent=False)
        .with_seeds(5),
        ELMAN_DEFAULT_ETA: default_eta,
        ELMAN_RELIABILITY: create_temperature_search(
            default_eta, "reliability-rnn", HIGH_TEMPERATURE_FACTORS
        ),
    }


def analyze(results: Results) -> Findings:
    """Test recurrence and reliability against fixed and annealed temperatures."""

    def compare_catching(statement: str, first: str, second: str) -> Claim:
        return results.claim_greater(statement, first, second, "", margin=CATCH_MARGIN)

    def compare_goals(statement: str, first: str, second: str, key: str = "score") -> Claim:
        return results.claim_greater(
            statement, first, second, GOAL_RATE_UNIT, key, margin=GOAL_RATE_MARGIN, spec=".1f"
        )

    def compare_steps(statement: str, first: str, second: str, key: str) -> Claim:
        return results.claim_greater(statement, first, second, "steps", key, spec=",.0f")

    rise = compute_estimate(results.get_values(RELIABILITY, "temperature_rise"))
    speedup = compute_ratio(*results.get_pairs(FAST_FIXED, SETS_RATE, "recovery_steps"))
    propositions = {
        "recurrence helps where the state is hidden": compare_catching(
            "Recurrence lets Q catch a hidden object.", CATCH_FIXED, CATCH_FEEDFORWARD
        ),
        "reliability beats a fixed temperature in catching": compare_catching(
            "In catching, reliability beats a tuned fixed temperature.",
            CATCH_RELIABILITY,
            CATCH_FIXED,
        ),
        "it beats an annealed one there": compare_catching(
            "In catching, reliability beats a tuned annealed temperature.",
            CATCH_RELIABILITY,
            CATCH_ANNEALED,
        ),
        "reliability raises the temperature when the maze's goal moves": results.claim_within(
            "The temperature rises when the goal moves.", f"{rise:.1f} times", rise, low=1
        ),
        "reliability relearns the maze faster than a fixed temperature": compare_goals(
            "After the move, reliability beats a tuned fixed temperature.", RELIABILITY, FIXED
        ),
    }
    claims = [
        *(claim.with_source(RELIABILITY_PAPER) for claim in propositions.values()),
        compare_goals("After the move, it beats a tuned annealed one.", RELIABILITY, ANNEALED),
        results.claim_within(
            "If it also sets the learning rate, it recovers faster than a fixed temperature.",
            f"steps to recover, “{FAST_FIXED}” / “{SETS_RATE}”: {speedup:.2f}",
            speedup,
            low=1,
        ),
        compare_steps("Reliability prolongs the search.", RELIABILITY, FIXED, "search_steps"),
        compare_steps("A high floor shortens it again.", RELIABILITY, HIGH_FLOOR, "search_steps"),
        compare_steps("Reliability prolongs relearning.", RELIABILITY, FIXED, "relearning_steps"),
        compare_goals(
            "A higher temperature lets Elman Q with reliability learn the maze.",
            ELMAN_RELIABILITY,
            ELMAN_DEFAULT_ETA,
            "goals_before",
        ),
    ]
    tables = [
        results.create_table("condition", CATCH_LABELS, {"share caught": ("score", ".3f")}),
        results.create_table(
            "maze",
            (*TABLE_LABELS, *ELMAN_LABELS),
            {
                f"{GOAL_RATE_UNIT} after the move": ("score", ".1f"),
                "search (steps)": ("search_steps", ",.0f"),
                "T late in the search": ("search_temperature", ".4f"),
                "relearning (steps)": ("relearning_steps", ",.0f"),
            },
        ),
        results.create_table(
            "before the move",
            ELMAN_LABELS,
            {
                GOAL_RATE_UNIT: ("goals_before", ".1f"),
                "steps into a wall": ("wall_share", ".0%"),
                "T": ("settled_temperature", ".4f"),
                "range of Q over the actions": ("settled_q_range", ".3f"),
            },
        ),
    ]
    figures = {"memory": _plot_results(results)}
    return Findings(claims, tables, figures, answer=describe_verdicts(propositions), setup=SETUP)


def _plot_results(results: Results) -> Figure:
    figure, (catch_axes, elman_axes, goal_axes, temperature_axes) = plots.create_figure(2, 2)
    results.plot_curves(catch_axes, CATCH_LABELS, "mean_return")
    plots.label_axes(catch_axes, "decisions", "share caught", "Catching, with Elman Q")
    for axes, labels, name in (
        (elman_axes, ELMAN_LABELS, "Elman"),
        (goal_axes, TABLE_LABELS, "tabular"),
    ):
        results.plot_curves(axes, labels, "mean_reward")
        title = f"The maze, with {name} Q; its goal moves halfway"
        plots.label_axes(axes, "decisions", "goals per step", title, axes is elman_axes)
    results.plot_curves(temperature_axes, TABLE_LABELS, "temperature")
    temperature_axes.set_yscale("log")
    y_label = "mean temperature (reward units)"
    plots.label_axes(temperature_axes, "decisions", y_label, "The temperature of tabular Q")
    return figure


STUDY = register_study(
    "memory",
    "Do recurrence and reliability help where the state is hidden or the task changes?",
    create_conditions,
    analyze,
)

if __name__ == "__main__":
    run_study_command(STUDY.name)
