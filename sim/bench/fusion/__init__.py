"""Benchmarks of the fusion rules, and the fit behind the shipped policy."""
