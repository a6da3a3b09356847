"""The data sets, peers and statistics that the benchmarks share."""
