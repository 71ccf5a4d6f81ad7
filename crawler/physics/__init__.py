"""The compiled step loop, with its contact filter and accumulators."""
