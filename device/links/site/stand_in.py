"""While no daemon runs, `site run` holds the store in its place, and serves commands and the console."""

import threading
import time
from contextlib import ExitStack, closing
from functools import partial

from device.rpc.server import Server
from device.service.connect import local_host
from device.service.service import Service
from device.store.folder import Folder
from device.store.store import Store

FINISH_SECONDS = 2.0


class StandIn:
    """Takes the folder's lock when nobody has it, and gives it up as soon as a daemon wants it."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._held = ExitStack()
        self._holding = False

    def review(self) -> None:
        if self._folder.daemon_is_present():
            self.stop()
        elif not self._holding and (lock := self._folder.try_lock()):
            with ExitStack() as stack:
                stack.enter_context(lock)
                self._folder.take_restored()
                store = stack.enter_context(closing(Store(self._folder, writable=True)))
                server = Server(self._folder, partial(Service, local_host(store)), self._folder.stand_in_socket)
                stack.callback(_close, server)
                threading.Thread(target=server.serve, daemon=True).start()
                self._held, self._holding = stack.pop_all(), True

    def stop(self) -> None:
        self._held.close()
        self._holding = False


def _close(server: Server) -> None:
    """An operation in progress gets a moment to finish. After that it fails whole, as the store is closed under it."""
    server.close()
    server.hang_up()
    deadline = time.monotonic() + FINISH_SECONDS
    while not server.idle and time.monotonic() < deadline:
        time.sleep(0.01)
