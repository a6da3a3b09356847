"""Calls between doorvault's processes, over Unix sockets."""
