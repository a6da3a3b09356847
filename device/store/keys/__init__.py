"""The device key: where it is held, and the keys that are derived from it."""
