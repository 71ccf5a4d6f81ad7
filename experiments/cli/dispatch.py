"""Parse the command line, run the subcommand, and turn errors into exit statuses."""

import argparse
import errno
import importlib
import sys
import traceback
from importlib.metadata import version
from pathlib import Path

import tyro

from crawler.errors import CrawlerError
from experiments.cli.arguments import create_constructor_registry
from experiments.training.plugins import is_package_file, is_user_file, load_plugins
from learning import DivergedError
from learning.config import validate_choice

COMMANDS = {
    "train": "Train an agent on a robot or on any Gymnasium environment.",
    "eval": "Measure a run's speed and gait, or its return.",
    "view": "Watch a run in MuJoCo's viewer.",
    "record": "Record a run as an MP4 or a GIF.",
    "export": "Write a run's policy as an ONNX file.",
    "check": "Show what is derived from a robot file, and what looks wrong in it.",
    "explain": "Draw a run's tiles, Boltzmann distribution, Gibbs chain and temperature.",
    "plot": "Compare the learning curves of runs.",
    "study": "Test the papers' claims, or run your own study.",
    "bench": "Time the library, or compare it with baselines.",
}
EXIT_FAILURE, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 1, 2, 130
BAD_PATH_ERRNOS = (
    *(errno.ENOENT, errno.EEXIST, errno.EISDIR, errno.ENOTDIR),
    *(errno.EACCES, errno.ENAMETOOLONG, errno.EROFS),
)


def main(arguments: list[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if arguments[0] == "--version":
        print(version("gibbs-crawler"))
        return 0
    try:
        return _run_subcommand(arguments) or 0
    except KeyboardInterrupt as error:
        _print_error("interrupted", error)
        return EXIT_INTERRUPTED
    except Exception as error:
        if status := _get_expected_exit_status(error):
            _print_error(str(error), error)
        else:
            traceback.print_exception(error)
        return status or EXIT_FAILURE


def run_study_command(name: str) -> None:
    """Make `python -m experiments.NAME` act as `crawler study NAME`."""
    sys.exit(main(["study", name, *sys.argv[1:]]))


def _run_subcommand(arguments: list[str]) -> int | None:
    app = tyro.extras.SubcommandApp()
    for name, summary in COMMANDS.items():
        app.command(name=name, help=summary)(lambda: None)
    if not arguments[0].startswith("-"):
        name = validate_choice("command", arguments[0], COMMANDS)
        # Plugins come first, since they may declare flags.
        load_plugins(_parse_plugin_names(arguments[1:]))
        # Only the chosen command is imported, so that training does not wait for matplotlib.
        module = importlib.import_module(f"experiments.cli.{name}")
        if hasattr(module, "create_command"):
            app.command(name=name)(module.create_command(arguments))
        else:
            app.command(name=name)(module.run_command)
    return app.cli(prog="crawler", args=arguments, registry=create_constructor_registry())


def _parse_plugin_names(arguments: list[str]) -> list[str]:
    parser = argparse.ArgumentParser("crawler", add_help=False, allow_abbrev=False)
    parser.add_argument("--plugin", action="append", default=[])
    return parser.parse_known_args(arguments)[0].plugin


def _print_error(message: str, error: BaseException) -> None:
    print(f"crawler: {message}", *getattr(error, "__notes__", []), sep="\n", file=sys.stderr)


def _get_expected_exit_status(error: Exception) -> int | None:
    """Return the status of an error that its message explains, or None if it needs a traceback."""
    if isinstance(error, CrawlerError | DivergedError) and not isinstance(error, ValueError):
        return EXIT_FAILURE
    frames = traceback.extract_tb(error.__traceback__)
    paths = [Path(frame.filename).resolve() for frame in frames]
    if any(map(is_user_file, paths)):
        return None
    if isinstance(error, OSError):
        is_bad_path = isinstance(error, FileExistsError | FileNotFoundError)
        return EXIT_BAD_INPUT if is_bad_path or error.errno in BAD_PATH_ERRNOS else EXIT_FAILURE
    # A ValueError that NumPy raises inside our code is a bug, not bad input.
    if is_package_file(paths[-1]) and (frames[-1].line or "").startswith("raise"):
        if isinstance(error, ValueError):
            return EXIT_BAD_INPUT
        if isinstance(error, ModuleNotFoundError):
            return EXIT_FAILURE
    return None
