"""Logging in by a touch, through Linux-PAM."""
