"""Benchmarks of the iris and the region around it."""
