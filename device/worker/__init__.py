"""The recognition process, and the one interface through which everything else uses it."""
