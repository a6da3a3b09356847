"""Connects the stand-in libraries to the rig, over its socket."""

import errno
import os
from multiprocessing.connection import Client, Connection
from typing import Any


def call(board: str, method: str, *arguments: object) -> Any:
    connection, reply = _exchange(board, method, False, arguments)
    connection.close()
    return reply


def open_device(board: str, method: str, *arguments: object) -> tuple[Connection, Any]:
    """Like `call`, but the connection stays open as the device's file, and brings its events."""
    return _exchange(board, method, True, arguments)


def read_events(connection: Connection, size: int) -> bytes:
    if not (data := os.read(connection.fileno(), size)):
        raise OSError(errno.ENODEV, os.strerror(errno.ENODEV))
    return data


def _exchange(*message: object) -> tuple[Connection, Any]:
    connection = Client(os.environ["DOORVAULT_RIG"], "AF_UNIX")
    connection.send(message)
    try:
        reply = connection.recv()
    except EOFError:
        reply = OSError(errno.ENODEV, os.strerror(errno.ENODEV))
    if isinstance(reply, OSError):
        connection.close()
        raise reply
    return connection, reply
