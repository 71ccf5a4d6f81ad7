"""The `crawler` command. Each subcommand is a module with a function `run_command`."""

from experiments.cli.dispatch import main, run_study_command

__all__ = ["main", "run_study_command"]
