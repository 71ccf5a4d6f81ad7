"""The entry point of `crawler` and of `python -m experiments`."""

import gc
import sys


def start_cli() -> int:
    """Run the command line of this process, and return its exit status."""
    # At the default threshold, collections during the imports take a tenth of the start-up time.
    gc.set_threshold(200_000)
    from experiments.cli import main

    return main()


if __name__ == "__main__":
    sys.exit(start_cli())
