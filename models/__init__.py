"""MJCF files, installed as `crawler_models`."""
