import csv
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from experiments.study.executors import Workers


@pytest.fixture
def inline_workers(monkeypatch):
    """Run jobs on a thread of this process, which saves the start-up time of a worker."""

    @contextmanager
    def open_workers(*_):
        with ThreadPoolExecutor(1) as executor:
            yield Workers(executor)

    monkeypatch.setattr("experiments.study.runner.open_workers", open_workers)


@pytest.fixture
def read_summary():
    """Return the rows of a study's summary.csv for one measure, by condition."""

    def read_rows(directory, measure="score"):
        rows = csv.DictReader(Path(directory, "summary.csv").read_text("utf-8").splitlines())
        return {row["condition"]: row for row in rows if row["measure"] == measure}

    return read_rows


@pytest.fixture
def list_data_files():
    """Return the modification time of each stored run, by file name."""
    return lambda directory: {
        path.name: path.stat().st_mtime_ns for path in Path(directory, "data").glob("*.json")
    }


@pytest.fixture
def layout_only_figures(monkeypatch, assert_ticks_are_separate):
    """Lay each figure of a report out once and check its ticks, instead of writing two formats."""

    def check_figure(figure, path):
        if path.suffix == ".png":
            assert_ticks_are_separate(figure)
        path.touch()

    monkeypatch.setattr("experiments.study.report.save_figure", check_figure)


@pytest.fixture
def assert_ticks_are_separate():
    def assert_separate(figure):
        figure.draw_without_rendering()
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            low, high = sorted(axis.get_view_interval())
            ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=False)
            labels = [label for value, label in ticks if low <= value <= high]
            for first, second in itertools.pairwise(labels):
                assert not first.get_window_extent().overlaps(second.get_window_extent()), first

    return assert_separate
