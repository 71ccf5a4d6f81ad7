"""Benchmarks: comparisons with other methods, ablations, and the overhead over physics."""

BENCHMARK_MODULES = {
    "race": f"{__name__}.comparison",
    "ablation": f"{__name__}.ablation",
    "learned-ablation": f"{__name__}.learned_ablation",
    "long-runs": f"{__name__}.long_runs",
    "tasks": f"{__name__}.standard_tasks",
    "other-tasks": f"{__name__}.other_tasks",
    "second-robot": f"{__name__}.second_robot",
    "velocity": f"{__name__}.velocity",
}
