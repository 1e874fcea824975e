"""Measurements of speed and memory. See docs/benchmarks.md."""
