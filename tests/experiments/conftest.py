from pathlib import Path

import numpy as np
import pytest

from experiments import Run, make_config
from learning.checkpoint import Checkpoint


@pytest.fixture
def train_run():
    """Train a run from flat settings, and return its directory."""

    def train(directory, decisions, **settings):
        with Run.create(make_config(decisions=decisions, **settings), directory) as run:
            run.train()
        return Path(directory)

    return train


@pytest.fixture
def assert_equal_runs():
    """Assert that two run directories hold the same config, metrics and state, bit for bit."""

    def assert_equal(*directories):
        for name in ("metrics.csv", "config.toml"):
            first, second = (Path(directory, name).read_text() for directory in directories)
            assert first == second
        checkpoints = (Checkpoint.read(Path(path, "checkpoint.npz")) for path in directories)
        np.testing.assert_equal(*(checkpoint.arrays for checkpoint in checkpoints))

    return assert_equal
