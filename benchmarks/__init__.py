"""Benchmarks with a scripted model: `python -m benchmarks`."""
