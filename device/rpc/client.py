"""Connecting to the daemon's socket."""

import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from device.errors import DoorvaultError
from device.rpc import codec
from device.rpc.operations import Call
from device.store.folder import Folder

log = logging.getLogger(__name__)


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """An AF_UNIX address holds 108 bytes. Going through the folder's descriptor makes any path that short."""
    descriptor = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{path.name}"
    finally:
        os.close(descriptor)


def dial(folder: Folder) -> socket.socket | None:
    """A connection to the daemon, or to `site run` while that stands in for it. None if neither is listening."""
    return dial_daemon(folder) or _dial(folder.stand_in_socket)


def dial_daemon(folder: Folder) -> socket.socket | None:
    return _dial(folder.socket)


def _dial(path: Path) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with socket_address(path) as address:
            connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def lock_or_dial(folder: Folder, dial: Callable[[Folder], socket.socket | None] = dial) -> BinaryIO | socket.socket:
    """The folder's lock, or a connection to the daemon that holds it. Waits while another command does."""
    waited = 0
    while not (way := folder.try_lock() or dial(folder)):
        time.sleep(0.05)
        if (waited := waited + 1) == 40:
            log.warning("waiting for another doorvault process, which holds the state folder")
    return way


def calls_over(connection: socket.socket) -> Call:
    """Sends each call to the daemon. After a failure the connection is closed, as a late reply could be misread."""

    def call(name: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
        try:
            return codec.call(connection, name, arguments, keywords)
        except codec.Disconnected as error:
            connection.close()
            raise DoorvaultError(f"the daemon did not answer ({error}); `doorvault log` shows what was done") from None
        except KeyboardInterrupt:
            connection.close()
            raise

    return call
