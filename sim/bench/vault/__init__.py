"""Attacks on the vault, by someone who has the device and its key."""
