"""The three claims in section 3 of the tiling paper, and whether the crawler depends on them."""

import math

import numpy as np
from matplotlib.figure import Figure

from experiments.analysis import bandits, plots
from experiments.analysis.bandits import GRID_SHAPE, GROUPS, REWARDS, TWO_REGIONS
from experiments.analysis.bootstrap import Estimate, compute_estimate, iqm
from experiments.cli import run_study_command
from experiments.study import (
    Claim,
    Findings,
    Result,
    Results,
    Trial,
    register_study,
)
from experiments.study.definition import TILING_PAPER, Conditions, Dependencies
from experiments.study.results import SPEED_MARGIN, describe_verdicts
from experiments.study.trials import (
    create_crawler_trial,
    create_reference_trial,
    create_trainer,
    evaluate_trainer,
    get_metric_lists,
)
from learning import Gibbs, Tiling
from learning.agents.td import TDAgent
from learning.rng import create_rng_state
from learning.sparse_features import compute_features
from learning.values.bilinear import BilinearValue

COUPLED, INDEPENDENT = VARIANTS = ("coupled", "independent")
UNANNEALED = "coupled, not annealed"
BANDIT_DECISIONS, DRAW_COUNT, QUICK_BANDIT_DECISIONS = 20_000, 10_000, 300
TILE_COUNT, TILE_DENSITY = 400, 0.5
LEARNING_RATE, START_TEMPERATURE = 0.4, 5.0
BANDIT_DEPENDENCIES = Dependencies(("learning/**/*.py", "experiments/analysis/bandits.py"))
CRAWLER_SEED_COUNT = 12
SARSA, REPLAY = AGENTS = ("Sarsa", "replay")
SCORE_MARGIN = 0.05  # of the optimum's score
MAX_GROUP_INFORMATION, MIN_REGION_SHARE = 0.05, 0.4  # nats; of the rewarded draws
SETUP = (
    "A coupled tile bounds several joints at once. Without such tiles, each joint is drawn "
    "independently. Both variants learn three single-state tasks with 4 joints of 4 levels, from "
    "the same seeds and by the same update, while the temperature T is annealed from 5 to 0.2. In "
    "“dependence”, the reward is 1 if the first two joints are at the same level. In “independent "
    "groups”, it is 1 if they are at two given levels, and the other two joints are free. In “two "
    "regions”, it is 1 if all joints are in the lower half of their range, or all in the upper "
    "half. The score is expected reward plus T times entropy, scaled from 0 for uniform actions "
    "to 1 for the optimum, which is found by enumeration. Sarsa and replay then learn to walk "
    "with each variant."
)


def remove_coupling(tiles: Tiling, rng: np.random.Generator) -> None:
    """Keep one random bounded dimension of each tile, which makes the dimensions independent."""
    is_bounded = (tiles.low > 0) | (tiles.high < tiles.levels - 1)
    kept_dimensions = (is_bounded + rng.random(is_bounded.shape)).argmax(axis=1)
    is_kept = np.arange(len(tiles.levels)) == kept_dimensions[:, None]
    tiles.low = np.where(is_kept, tiles.low, 0)
    tiles.high = np.where(is_kept, tiles.high, tiles.levels - 1)
    tiles.build_index()


def run_bandit(
    seed: int, task: str, variant: str, decisions: int, draw_count: int, start_temperature: float
) -> Result:
    """Learn a single-state task by the paper's update, and score the sampler's actual draws."""
    rewards, rng = REWARDS[task], np.random.default_rng(seed)
    tiles, rng_state = (
        Tiling.random(GRID_SHAPE, TILE_COUNT, rng, TILE_DENSITY),
        create_rng_state(rng),
    )
    if variant == INDEPENDENT:
        remove_coupling(tiles, rng)
    value, sampler = BilinearValue(Tiling.from_grid_points([1]), tiles), Gibbs(tiles)
    state, action = compute_features(value.states, np.zeros(1, int)), np.zeros_like(tiles.levels)
    for temperature in np.geomspace(start_temperature, bandits.TEMPERATURE, decisions).tolist():
        sampler.draw(*value.evaluate(state), temperature, rng_state, action)
        value.learn(state, action, rewards[tuple(action)], LEARNING_RATE)
    draws = sampler.sample(value.evaluate(state)[0], bandits.TEMPERATURE, draw_count, seed)
    policy = np.zeros(GRID_SHAPE)
    np.add.at(policy, tuple(draws.T), 1 / draw_count)
    region_masses = [policy[region].sum() for region in bandits.REGIONS]
    return {
        "score": bandits.compute_score(policy, rewards),
        "expected_reward": (policy * rewards).sum(),
        "group_information": bandits.compute_mutual_information(
            policy.reshape(bandits.LEVELS**2, -1)
        ),
        "region_share": min(region_masses) / (sum(region_masses) or 1),
        "pair_distribution": policy.sum(axis=(2, 3)),
    }


def run_independent_sarsa(seed: int, decisions: int) -> Result:
    """Train the paper's Sarsa on the crawler, with the coupling of its action tiles removed."""
    trainer = create_trainer(seed, {"agent": "sarsa"})
    assert isinstance(trainer.agent, TDAgent)
    remove_coupling(trainer.agent.value.actions, np.random.default_rng(seed))
    trainer.run(decisions)
    return get_metric_lists(trainer) | evaluate_trainer(trainer)


def create_conditions(quick: bool) -> Conditions:
    """Return both variants of each single-state task, and of two agents on the crawler."""
    sizes = {"decisions": BANDIT_DECISIONS, "draw_count": DRAW_COUNT}
    sizes = dict.fromkeys(sizes, QUICK_BANDIT_DECISIONS) if quick else sizes
    bandit = Trial(run_bandit, sizes, dependencies=BANDIT_DEPENDENCIES)
    bandit_variants = {
        COUPLED: {"variant": COUPLED, "start_temperature": START_TEMPERATURE},
        INDEPENDENT: {"variant": INDEPENDENT, "start_temperature": START_TEMPERATURE},
        UNANNEALED: {"variant": COUPLED, "start_temperature": bandits.TEMPERATURE},
    }
    replay = create_crawler_trial(quick, "replay").with_seeds(CRAWLER_SEED_COUNT)
    arguments = {"decisions": replay.arguments["decisions"]}
    return {
        **{
            f"{task}, {variant}": bandit.with_arguments(task=task, **arguments)
            for task in REWARDS
            for variant, arguments in bandit_variants.items()
        },
        f"{SARSA}, {COUPLED}": create_reference_trial(quick),
        f"{SARSA}, {INDEPENDENT}": Trial(
            run_independent_sarsa, arguments, seed_count=CRAWLER_SEED_COUNT
        ),
        f"{REPLAY}, {COUPLED}": replay,
        f"{REPLAY}, {INDEPENDENT}": replay.with_arguments(coupled_tiles=0),
    }


def analyze(results: Results) -> Findings:
    """Compare each variant with the optimum, and the variants with each other, seed by seed."""
    best_independent = {
        task: bandits.compute_score(bandits.find_best_independent_policy(rewards), rewards)
        for task, rewards in REWARDS.items()
    }
    gains = {
        name: results.compute_paired_difference(*_get_labels(name)) for name in (*REWARDS, *AGENTS)
    }
    task_table = [["task", *VARIANTS, "paired difference", "best independent policy"]]
    task_table[0] += [UNANNEALED, *(f"expected reward, {variant}" for variant in VARIANTS)]
    for task in REWARDS:
        scores = [results.format_estimate(label) for label in _get_labels(task)]
        rewards = [results.format_estimate(label, "expected_reward") for label in _get_labels(task)]
        bound = f"{best_independent[task]:.3f}"
        unannealed = results.format_estimate(f"{task}, {UNANNEALED}")
        task_table.append([task, *scores, f"{gains[task]:+.3f}", bound, unannealed, *rewards])
    crawler_table = [
        ["crawler", *(f"{variant} (m/s)" for variant in VARIANTS), "paired difference"]
    ]
    for agent in AGENTS:
        speeds = map(results.format_estimate, _get_labels(agent))
        crawler_table.append([agent, *speeds, f"{gains[agent]:+.3f}"])

    def estimate_coupled(task: str, key: str = "score") -> Estimate:
        return compute_estimate(results.get_values(f"{task}, {COUPLED}", key))

    def claim_gain(name: str, statement: str, low: float, high: float = math.inf) -> Claim:
        measurement = f"coupled minus independent: {gains[name]:+.3f}" + " m/s" * (name in AGENTS)
        return results.claim_within(statement, measurement, gains[name], low, high)

    claims = []
    for task in REWARDS:
        statement = f"Gibbs on coupled tiles is within {SCORE_MARGIN} of the optimum: {task}."
        score = estimate_coupled(task)
        claim = results.claim_within(statement, f"score {score:.3f}", score, 1 - SCORE_MARGIN)
        claims.append(claim.with_source(TILING_PAPER))
    information = estimate_coupled(GROUPS, "group_information")
    share = estimate_coupled(TWO_REGIONS, "region_share")
    claims += [
        results.claim_within(
            f"The two groups share under {MAX_GROUP_INFORMATION} nats of information.",
            f"{information:.3f} nats",
            information,
            -math.inf,
            MAX_GROUP_INFORMATION,
        ),
        results.claim_within(
            f"Each of the two regions gets over {MIN_REGION_SHARE:.0%} of the rewarded draws.",
            f"the rarer one gets {share:.1%}",
            share,
            MIN_REGION_SHARE,
        ),
        *(
            claim_gain(
                task, f"Independent joints fall short by over {SCORE_MARGIN}: {task}.", SCORE_MARGIN
            )
            for task in REWARDS
        ),
    ]
    crawler_propositions = {}
    for agent in AGENTS:
        clause = f"{agent} loses under {SPEED_MARGIN} m/s without coupled tiles"
        crawler_propositions[clause] = claim_gain(agent, f"{clause}.", -math.inf, SPEED_MARGIN)
    comparisons = "; ".join(
        f"{estimate_coupled(task).value:.2f} against "
        f"{iqm(results.get_values(f'{task}, {INDEPENDENT}')):.2f} on “{task}”"
        for task in REWARDS
    )
    speed_gains = " and ".join(f"{gains[agent]:+.3f} m/s to {agent}" for agent in AGENTS)
    answer = (
        f"Of an optimum of 1, coupled tiles against independent joints score {comparisons}. On the "
        f"crawler they add {speed_gains}. {describe_verdicts(crawler_propositions)}"
    )
    claims += crawler_propositions.values()
    figures = {"coupling": _plot_policies(results), "coupling_scores": _plot_scores(results)}
    return Findings(claims, [task_table, crawler_table], figures, answer=answer, setup=SETUP)


def _get_labels(name: str) -> tuple[str, str]:
    return f"{name}, {COUPLED}", f"{name}, {INDEPENDENT}"


def _plot_policies(results: Results) -> Figure:
    """Plot the distribution of the first two joints: the optimum, and the median seeds."""
    figure = Figure(figsize=(7.5, 7), layout="constrained")
    figure.suptitle("The distribution of the first two joints, in the median seed", fontsize=11)
    grid = figure.subplots(len(REWARDS), 1 + len(VARIANTS), sharex=True, sharey=True)
    for row, (task, rewards) in zip(grid, REWARDS.items(), strict=True):
        distributions = {"optimum": bandits.compute_optimal_policy(rewards).sum(axis=(2, 3))}
        for variant, label in zip(VARIANTS, _get_labels(task), strict=True):
            runs = sorted(results[label], key=lambda run: run["score"])
            distributions[variant] = np.array(runs[len(runs) // 2]["pair_distribution"])
        maximum = np.max(list(distributions.values()))
        for axes, (name, distribution) in zip(row, distributions.items(), strict=True):
            image = axes.imshow(distribution.T, "Blues", vmin=0, vmax=maximum, origin="lower")
            axes.set(xlabel="joint 1 (level)", ylabel="joint 2 (level)")
            axes.set(xticks=range(bandits.LEVELS), yticks=range(bandits.LEVELS))
            axes.set_title(f"{task}:\n{name}", fontsize=9)
            axes.label_outer()
        figure.colorbar(image, ax=row, label="probability")
    return figure


def _plot_scores(results: Results) -> Figure:
    figure, all_axes = plots.create_figure(2)
    panels = (
        (REWARDS, "score: 0 is uniform, 1 the optimum", "Single-state tasks"),
        (AGENTS, plots.SPEED_LABEL, "The crawler"),
    )
    for axes, (names, x_label, title) in zip(all_axes, panels, strict=True):
        scores = {label: results.get_values(label) for name in names for label in _get_labels(name)}
        plots.plot_scores(axes, scores, x_label, title)
    return figure


STUDY = register_study(
    "coupling",
    "When does a policy need tiles that couple joints, and so Gibbs sampling?",
    create_conditions,
    analyze,
)

if __name__ == "__main__":
    run_study_command(STUDY.name)
