"""The daemon's end of its socket."""

import grp
import os
import select
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from device.errors import DoorvaultError
from device.rpc import codec
from device.rpc.client import socket_address
from device.rpc.operations import Caller, Role, dispatcher
from device.store.folder import Folder

LINKS_GROUP = "doorvault-links"
"""systemd runs the links with this group, which they cannot shed. It limits them to the role "link"."""
SITE_GROUP = "doorvault-site"
"""Likewise for `site run`, and the role "site"."""
MOST_CLIENTS = 128
RETRY_SECONDS = 0.1
BUSY = "the daemon is busy with too many other requests, and did nothing; try again"
UCRED = struct.Struct("iII")  # pid, uid, gid: unix(7)


@dataclass(eq=False)
class _Client:
    """One connection, and whether it can be closed without interrupting an operation."""

    connection: socket.socket
    idle_since: float | None = field(default_factory=time.monotonic)
    """None while one of its operations runs."""


class Server:
    """Serves each client on a thread of its own. The caller holds the folder's lock, so an old socket file is dead.

    A new client never waits for room. The client that has been idle longest makes way for it, and if none is idle the
    new one is turned away at once.
    """

    def __init__(self, folder: Folder, service_for: Callable[[Caller], object], path: Path | None = None) -> None:
        self._path = path = path or folder.socket
        self._service_for = service_for
        self._clients: set[_Client] = set()
        self._mutex = threading.Lock()
        self._closed = threading.Event()
        self._listener = socket.socket(socket.AF_UNIX)
        path.unlink(missing_ok=True)
        with socket_address(path) as address:
            self._listener.bind(address)
        path.chmod(0o600)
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
        self._path.unlink(missing_ok=True)
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def hang_up(self) -> None:
        """Ends every connection, once its operation in progress has been answered."""
        with self._mutex:
            for client in self._clients:
                with suppress(OSError):
                    client.connection.shutdown(socket.SHUT_RD)

    @property
    def idle(self) -> bool:
        return not self._clients

    def _admit(self, client: _Client) -> None:
        with self._mutex:
            if len(self._clients) < MOST_CLIENTS or self._drop_idlest():
                with suppress(RuntimeError):  # The system has no thread to spare.
                    threading.Thread(target=self._attend, args=[client], daemon=True).start()
                    self._clients.add(client)
                    return
        with client.connection, suppress(codec.Disconnected):
            codec.send(client.connection, ["error", BUSY])

    def _drop_idlest(self) -> bool:
        idle = {client: client.idle_since for client in self._clients if client.idle_since is not None}
        if idle:
            self._clients.remove(idlest := min(idle, key=idle.__getitem__))
            idlest.connection.shutdown(socket.SHUT_RDWR)
        return bool(idle)

    def _attend(self, client: _Client) -> None:
        with client.connection as connection:
            try:
                _, uid, gid = UCRED.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, UCRED.size))
                if uid in (0, os.geteuid()):  # The folder's mode should have kept the others out already.
                    self._converse(client, Caller(uid, _role_of(gid)))
            finally:
                with self._mutex:
                    self._clients.discard(client)

    def _converse(self, client: _Client, caller: Caller) -> None:
        dispatch = dispatcher(self._service_for(caller), caller)

        def await_hang_up() -> None:
            poll = select.poll()
            poll.register(client.connection, select.POLLRDHUP)
            poll.poll()
            caller.leave()

        def run(name: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
            with self._mutex:
                if client not in self._clients:
                    raise DoorvaultError("the connection was closed to make room for others")
                client.idle_since = None
            try:
                return dispatch(name, arguments, keywords)
            finally:
                client.idle_since = time.monotonic()

        watcher = threading.Thread(target=await_hang_up, daemon=True)
        watcher.start()
        try:
            codec.serve(client.connection, run)
        finally:
            client.connection.shutdown(socket.SHUT_RDWR)
            watcher.join()
            caller.leave()


def _role_of(gid: int) -> Role:
    roles: dict[str, Role] = {LINKS_GROUP: "link", SITE_GROUP: "site"}
    with suppress(KeyError):
        return roles[grp.getgrgid(gid).gr_name]
    return "administrator"
