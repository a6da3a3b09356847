"""The locks that a person's own biometrics open. They know points, words and keys, and nothing of fingers."""
