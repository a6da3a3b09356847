"""Benchmarks of whole visits: their accuracy and their speed."""
