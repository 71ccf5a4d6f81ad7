import pytest

from experiments.analysis.bootstrap import Estimate
from experiments.study import Results, Trial, Tuned
from experiments.study.tuning import Search


def create_runs(count, score):
    return [{"score": score + index / 100} for index in range(count)]


@pytest.mark.parametrize(
    ("low", "high", "expected_verdict"),
    [(0.5, 2, "supported"), (-0.5, 2, "inconclusive"), (-2, -0.5, "contradicted")],
)
def test_verdict_follows_the_whole_interval(low, high, expected_verdict):
    estimate = Estimate((low + high) / 2, low, high, seed_count=5)
    assert Results({}).claim_within("", "", estimate).verdict == expected_verdict


@pytest.mark.parametrize(
    ("first_count", "second_count", "quick", "expected_verdict"),
    [
        (5, 5, False, "supported"),
        (4, 10, False, "no verdict"),
        (10, 1, False, "no verdict"),
        (10, 0, False, "no verdict"),
        (10, 10, True, "no verdict"),
    ],
)
def test_verdict_needs_five_full_runs_in_each_condition(
    first_count, second_count, quick, expected_verdict
):
    results = Results(
        {"a": create_runs(first_count, 2), "b": create_runs(second_count, 1)}, {}, quick
    )
    assert results.claim_greater("", "a", "b").verdict == expected_verdict


def test_exact_count_needs_no_seeds():
    assert Results({}).claim_within("", "", Estimate(3, 3, 3), 2, 4).verdict == "supported"


def test_tuning_ranks_diverged_and_failed_runs_below_any_negative_score():
    search = Search(Tuned(Trial(print), [{"rate": rate} for rate in (3, 1, 2, 4)]))
    search.record_results(0, [{"score": 0.0}, {"diverged": 1}])
    search.record_results(1, [{"score": -2e9}, {"score": -2e9}])
    search.record_results(2, [{"score": -1e9}, {"score": -1e9}])
    search.record_results(3, [{"score": 5.0}, None])
    assert search.get_best_candidate() == {"rate": 2}


@pytest.mark.parametrize(("optimum", "expected_edges"), [((5, 1), []), ((9, 0), ["x", "y"])])
def test_hill_climbing_finds_the_optimum_and_reports_edges(optimum, expected_edges):
    grid = [{"x": x, "y": y} for x in range(10) for y in range(10)]
    search = Search(Tuned(Trial(print), grid, start={"x": 3, "y": 3}))
    while indices := search.get_pending_indices():
        for index in indices:
            score = -((grid[index]["x"] - optimum[0]) ** 2) - (grid[index]["y"] - optimum[1]) ** 2
            search.record_results(index, [{"score": score}])
    assert tuple(search.get_best_candidate().values()) == optimum
    assert search.get_edge_arguments() == expected_edges
    assert len(search.scores) < 35


def test_differences_pair_runs_by_seed():
    offsets = {seed: seed**2 for seed in range(8)}
    first = [{"seed": seed, "score": offset + 0.01} for seed, offset in offsets.items()]
    second = [{"seed": seed, "score": offsets[seed]} for seed in (7, 5, 4, 3, 2, 0)]
    difference = Results({"a": first, "b": second}).compute_paired_difference("a", "b")
    assert difference == pytest.approx((0.01, 0.01, 0.01, 6))


@pytest.mark.parametrize(
    ("margin", "expected_verdict"), [(0, "inconclusive"), (0.001, "inconclusive"), (0.1, "no gain")]
)
def test_no_gain_needs_an_interval_below_the_margin(margin, expected_verdict):
    results = Results({"a": create_runs(9, 1), "b": create_runs(9, 1)[::-1]})
    assert results.claim_greater("", "a", "b", margin=margin).verdict == expected_verdict
