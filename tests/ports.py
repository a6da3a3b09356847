"""Ports for the servers that a test starts later, or stops and starts again."""

import socket
from contextlib import contextmanager


@contextmanager
def reserved_port():
    """A port on loopback that the kernel gives to nobody else meanwhile.

    The socket that holds it never listens. So connections are refused until a server with SO_REUSEADDR listens there.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
