"""The two ends of the daemon's socket."""

from __future__ import annotations

import functools
import os
import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from device.errors import DoorvaultError
from device.service import wire
from device.service.service import ACTS, Service
from device.store.folder import Folder

MOST_CLIENTS = 128
RETRY_SECONDS = 0.1
BUSY = "the daemon is busy with too many other requests, and did nothing; try again"
UCRED = struct.Struct("iII")  # pid, uid, gid: unix(7)


@contextmanager
def _address(folder: Folder) -> Iterator[str]:
    """An AF_UNIX address holds 108 bytes. Going through the folder's descriptor makes any path that short."""
    descriptor = os.open(folder.root, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{folder.socket.name}"
    finally:
        os.close(descriptor)


def dial(folder: Folder) -> socket.socket | None:
    """None if no daemon is listening."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with _address(folder) as address:
            connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


class Remote:
    """Stands in for the daemon's Service."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def __getattr__(self, act: str) -> Callable[..., Any]:
        return functools.partial(self._call, act)

    def _call(self, act: str, /, *arguments: object, **keywords: object) -> Any:
        try:
            return wire.call(self._connection, act, *arguments, **keywords)
        except wire.Disconnected as error:
            raise DoorvaultError(f"the daemon did not answer ({error}); `doorvault log` shows what was done") from None
        except KeyboardInterrupt:
            self._connection.close()  # The reply is still to come, and would be taken for the next call's.
            raise


@dataclass(eq=False)
class _Client:
    """One connection, and whether it can be closed without interrupting an operation."""

    connection: socket.socket
    idle_since: float | None = field(default_factory=time.monotonic)
    """None while one of its operations runs."""


class Server:
    """A thread a client. The caller holds the folder's lock, so a socket file that is in the way is a dead one.

    A new client never waits for room. The client that has been idle longest makes way for it, and if none is idle the
    new one is turned away at once.
    """

    def __init__(self, folder: Folder, service: Service) -> None:
        self._folder = folder
        self._service = service
        self._clients: set[_Client] = set()
        self._mutex = threading.Lock()
        self._closed = threading.Event()
        self._listener = socket.socket(socket.AF_UNIX)
        folder.socket.unlink(missing_ok=True)
        with _address(folder) as address:
            self._listener.bind(address)
        folder.socket.chmod(0o600)
        self._listener.listen(socket.SOMAXCONN)

    def serve(self) -> None:
        """Until `close`."""
        while not self._closed.is_set():
            try:
                self._admit(_Client(self._listener.accept()[0]))
            except OSError:  # The listener was closed, or the process is short of descriptors for now.
                self._closed.wait(RETRY_SECONDS)

    def close(self) -> None:
        self._closed.set()
        self._folder.socket.unlink(missing_ok=True)
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _admit(self, client: _Client) -> None:
        with self._mutex:
            if len(self._clients) < MOST_CLIENTS or self._drop_idlest():
                with suppress(RuntimeError):  # The system has no thread to spare.
                    threading.Thread(target=self._attend, args=[client], daemon=True).start()
                    self._clients.add(client)
                    return
        with client.connection, suppress(wire.Disconnected):
            wire.send(client.connection, ["error", BUSY])

    def _drop_idlest(self) -> bool:
        idle = {client: client.idle_since for client in self._clients if client.idle_since is not None}
        if idle:
            self._clients.remove(idlest := min(idle, key=idle.__getitem__))
            idlest.connection.shutdown(socket.SHUT_RDWR)
        return bool(idle)

    def _attend(self, client: _Client) -> None:
        with client.connection as connection:
            try:
                _, uid, _ = UCRED.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, UCRED.size))
                if uid in (0, os.geteuid()):  # The folder's mode should have kept the others out already.
                    self._converse(client, self._service.for_user(uid))
            finally:
                with self._mutex:
                    self._clients.discard(client)

    def _converse(self, client: _Client, service: Service) -> None:
        def await_hang_up() -> None:
            poll = select.poll()
            poll.register(client.connection, select.POLLRDHUP)
            poll.poll()
            service.leave()

        def run(act: str, /, *arguments: object, **keywords: object) -> object:
            with self._mutex:
                if client not in self._clients:
                    raise DoorvaultError("the connection was closed to make room for others")
                client.idle_since = None
            try:
                return getattr(service, act)(*arguments, **keywords)
            finally:
                client.idle_since = time.monotonic()

        watcher = threading.Thread(target=await_hang_up, daemon=True)
        watcher.start()
        try:
            wire.serve(client.connection, {act: functools.partial(run, act) for act in ACTS})
        finally:
            client.connection.shutdown(socket.SHUT_RDWR)
            watcher.join()
            service.leave()
