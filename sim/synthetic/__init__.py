"""Generated fingerprints, faces and other samples, for the demo and the tests."""
