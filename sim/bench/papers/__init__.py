"""Reproductions of published systems that the door itself does not use."""
