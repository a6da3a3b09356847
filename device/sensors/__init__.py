"""The threads that read the fingerprint reader and the cameras."""
