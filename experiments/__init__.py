"""Training runs, studies, benchmarks and the command line."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.study import register_study
    from experiments.training.callbacks import Callback
    from experiments.training.config import Config, make_config
    from experiments.training.run import Run
    from experiments.training.trainer import Trainer, train

__all__ = ["Callback", "Config", "Run", "Trainer", "make_config", "register_study", "train"]

# Imported on first use, so that training does not wait for the studies' matplotlib and SciPy.
_MODULES = {
    "Callback": "training.callbacks",
    "Config": "training.config",
    "Run": "training.run",
    "Trainer": "training.trainer",
    "make_config": "training.config",
    "register_study": "study",
    "train": "training.trainer",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
