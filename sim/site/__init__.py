"""A site on one machine: a hub and doors as real processes, for the demo, the trials and the tests."""
