"""A link's connection to the daemon. A link never opens the store or takes the folder's lock."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from device.errors import DoorvaultError
from device.rpc.client import calls_over, dial
from device.rpc.operations import Role, proxy
from device.service.service import Service
from device.store.folder import Folder

PATIENCE_SECONDS = 5.0

log = logging.getLogger(__name__)


def link_service(folder: Folder, account: str, role: Role = "link", patience: float = PATIENCE_SECONDS) -> Service:
    """The daemon's service with a link's few rights, for one thread. `account` is what the audit log calls the link.

    A call raises DoorvaultError while the daemon is away or silent, and the next call connects again.
    """
    connection: socket.socket | None = None

    def call(name: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
        nonlocal connection
        if connection is None or connection.fileno() < 0:
            if not (connection := dial(folder)):
                raise DoorvaultError("the daemon is not running")
            connection.settimeout(patience)
            proxy(Service, calls_over(connection)).identify(account, role)
        return calls_over(connection)(name, arguments, keywords)

    return proxy(Service, call)


class Trouble:
    """Logs a fault when it begins, changes and ends, not at every try."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._cause: str | None = None

    @contextmanager
    def noting(self, kind: type[Exception] = DoorvaultError) -> Iterator[None]:
        """Reports an error of this kind instead of raising it. A block that succeeds ends the trouble."""
        try:
            yield
        except kind as error:
            self.report(error.strerror if isinstance(error, OSError) else error)
        else:
            self.clear()

    def report(self, cause: object) -> None:
        if str(cause) != self._cause:
            self._cause = str(cause)
            log.warning("%s: %s", self._subject, cause)

    def clear(self) -> None:
        if self._cause is not None:
            self._cause = None
            log.info("%s: working again", self._subject)
