"""Fits policies to match scores. Only calibration and the benchmarks need it; the daemon never imports it."""
