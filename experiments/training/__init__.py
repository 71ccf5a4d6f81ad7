"""One training run: its config, environment, loop, callbacks, directory and evaluation."""
