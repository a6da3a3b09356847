"""Enrolling a person, from files or step by step at the sensors."""
