"""Benchmarks of each trait other than the finger."""
