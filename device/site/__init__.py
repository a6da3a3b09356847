"""Keeps the doors of a site in step with their hub. Sealed messages come in and go out; nothing here uses the network.

docs/internals/site.md describes the protocol.
"""
