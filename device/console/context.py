"""What a request can reach: the console's own state, and the door."""

import socket
from collections.abc import Iterable

from flask import Response, current_app, g
from werkzeug.exceptions import ServiceUnavailable

from device.console.accounts import Accounts
from device.console.enrolment import OpenEnrolment
from device.console.sessions import Attempts, Sessions, SignedIn
from device.rpc.client import dial
from device.service.connect import remote_service
from device.service.service import Service
from device.store.folder import Folder

PATIENCE_SECONDS = 300


class Console:
    """The state that all requests share."""

    def __init__(self, folder: Folder, hosts: frozenset[str]) -> None:
        self.folder = folder
        self.hosts = hosts
        self.accounts = Accounts(folder)
        self.sessions = Sessions(self.accounts)
        self.attempts = Attempts()
        self.enrolment: OpenEnrolment | None = None

    def dial(self, caller: SignedIn | None) -> tuple[socket.socket, Service]:
        """Connects with the caller's role. The console never opens the store, so it needs no key and holds no lock."""
        if not (connection := dial(self.folder)):
            raise ServiceUnavailable("The door's daemon is not running. On the device, run: sudo doorvault doctor")
        connection.settimeout(PATIENCE_SECONDS)
        service = remote_service(connection)
        service.identify(caller.name if caller else None, caller.role if caller else "viewer")
        return connection, service


def console() -> Console:
    return current_app.extensions["console"]


def door() -> Service:
    """The door's service, acting for the caller until the request ends."""
    if "door" not in g:
        g.connection, g.door = console().dial(g.caller)
    return g.door


def download(body: Iterable[str] | Iterable[bytes], name: str, mimetype: str = "text/csv") -> Response:
    """A file that is read from the door while it is sent, so the request's connection stays open until then."""
    del g.door
    response = Response(body, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    response.call_on_close(g.connection.close)
    return response


def hang_up(_: BaseException | None) -> None:
    if "door" in g:
        del g.door
        g.connection.close()
