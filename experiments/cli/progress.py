"""Callbacks that connect a training run to the terminal."""

import math
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tqdm import tqdm

from experiments.training.callbacks import Callback
from experiments.training.trainer import Trainer


class ProgressBar(Callback):
    """Show the speed and falls of a robot, and else the latest return or the mean reward."""

    def __init__(self, bar: tqdm) -> None:
        self._bar = bar
        self._latest_return = math.nan

    def on_row(self, trainer: Trainer, row: Mapping[str, float]) -> None:
        if not math.isnan(row["mean_return"]):
            self._latest_return = row["mean_return"]
        if "falls" in row:
            status = f"reward {row['speed']:.2f}/s, {row['falls']:.0f} falls"
        elif math.isnan(self._latest_return):
            status = f"mean reward {row['mean_reward']:.4g}, no episode has ended"
        else:
            status = f"return {self._latest_return:.4g}"
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(trainer.agent.decisions - self._bar.n)

    def on_training_end(self, trainer: Trainer) -> None:
        self._bar.update(trainer.agent.decisions - self._bar.n)


@contextmanager
def show_progress(initial: int, total: int) -> Iterator[ProgressBar]:
    """Yield a progress callback, and close its bar also after an error."""
    interval = 0.2 if sys.stderr.isatty() else 10
    with tqdm(
        total=total, initial=initial, unit=" decisions", unit_scale=True, mininterval=interval
    ) as bar:
        yield ProgressBar(bar)


@contextmanager
def stop_on_signals(trainer: Trainer) -> Iterator[None]:
    """Let Ctrl-C or SIGTERM stop training between decisions, and a second one abort at once."""

    def handle_signal(*_: object) -> None:
        if trainer.stop_requested:
            raise KeyboardInterrupt
        trainer.stop_requested = True

    previous_handlers = {
        number: signal.signal(number, handle_signal) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
