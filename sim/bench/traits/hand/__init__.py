"""Benchmarks of the palm and the hand's veins."""
