"""The parts of a study: a question, conditions to run, and an analysis of their results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from experiments.analysis.tables import Table
    from experiments.study.results import Results

FIRST_SEED, DEFAULT_SEED_COUNT = 100, 10
TUNING_SEEDS = (0, 1, 2, 3, 4)
TILING_PAPER, RELIABILITY_PAPER = PAPERS = ("tiling paper", "reliability paper")

type Result = dict[str, Any]
"""The JSON values that one run returns. Tuning maximizes `score`. Times go under `timings`."""

type Conditions = Mapping[str, Trial | Tuned]


class Dependencies(NamedTuple):
    """The code that a trial runs, besides its functions' own modules and users' modules.

    Attributes:
        sources: Glob patterns, each starting with the name of one of our packages.
        libraries: Names of distributions, whose versions go into the cache key.
    """

    sources: tuple[str, ...] = (
        *("crawler/**/*.py", "crawler_models/**/*.xml", "learning/**/*.py"),
        *("experiments/training/**/*.py", "experiments/study/trials.py"),
        "experiments/analysis/gaits.py",
    )
    libraries: tuple[str, ...] = (
        *("gibbs-crawler", "mujoco", "numpy", "numba", "scipy", "gymnasium"),
        *("dm-control", "shimmy", "mujoco-menagerie"),
    )


class Trial(NamedTuple):
    """`function(seed, **arguments)`, run once for each seed.

    Attributes:
        max_seeds: A limit on any number of seeds.
        seed_count: The number of seeds, unless the user sets one for all conditions.
    """

    function: Callable[..., Result]
    arguments: Mapping[str, Any] = {}
    max_seeds: int | None = None
    dependencies: Dependencies = Dependencies()
    seed_count: int = DEFAULT_SEED_COUNT

    def with_arguments(self, **arguments: Any) -> Trial:
        """Return a copy with these arguments added or replaced."""
        return self._replace(arguments={**self.arguments, **arguments})

    def with_seeds(self, seed_count: int) -> Trial:
        """Return a copy with this `seed_count`."""
        return self._replace(seed_count=seed_count)


class Tuned(NamedTuple):
    """A trial that runs with the candidate arguments that score best on `tuning_seeds`.

    Attributes:
        final_arguments: Arguments that apply after tuning only, such as a larger budget.
        start: If given, the candidates form a numeric grid, which is searched by hill climbing
            from this one. Otherwise every candidate runs.
    """

    trial: Trial
    candidates: Sequence[Mapping[str, Any]]
    final_arguments: Mapping[str, Any] = {}
    start: Mapping[str, Any] | None = None
    tuning_seeds: Sequence[int] = TUNING_SEEDS

    def with_final_arguments(self, **arguments: Any) -> Tuned:
        """Return a variant that shares this search, and runs with these `final_arguments`."""
        return self._replace(final_arguments={**self.final_arguments, **arguments})

    def with_seeds(self, seed_count: int) -> Tuned:
        """Return a copy whose trial has this `seed_count`."""
        return self._replace(trial=self.trial.with_seeds(seed_count))


class Claim(NamedTuple):
    """A statement, the measurement that tests it, and the verdict.

    Attributes:
        source: Who makes the claim, such as one of `PAPERS`. Empty for a study's own.
    """

    statement: str
    measurement: str
    verdict: str
    source: str = ""

    def with_source(self, source: str) -> Claim:
        """Return a copy with this `source`."""
        return self._replace(source=source)


class Findings(NamedTuple):
    """The output of an analysis.

    Attributes:
        figures: By file name, without a suffix.
        create_video: Returns the frames of a video.
        answer: A few sentences that answer the study's question. The report leads with them.
        setup: What was run, for a reader who knows neither the code nor the papers.
    """

    claims: Sequence[Claim] = ()
    tables: Sequence[Table] = ()
    figures: Mapping[str, Figure] = {}
    create_video: Callable[[], Iterable[np.ndarray]] | None = None
    answer: str = ""
    setup: str = ""


class Study(NamedTuple):
    """A named experiment. `register_study` describes the fields."""

    name: str
    question: str
    create_conditions: Callable[[bool], Conditions]
    analyze: Callable[[Results], Findings]
    allows_missing_conditions: bool = False
