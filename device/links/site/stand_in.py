"""While no daemon runs, `site run` holds the store in its place, and serves commands and the console."""

import threading
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from device.rpc.server import Server
from device.service.connect import local_host
from device.service.erasure import erase_past_visitors
from device.service.service import Service
from device.store.database import StoreFault
from device.store.folder import Folder
from device.store.store import Store
from device.store.timekeeper import Timekeeper
from device.waiting import poll

GRACE_SECONDS, FINISH_SECONDS = 0.2, 2.0
ERASE_SECONDS = 5.0


class StandIn:
    """Takes the folder's lock when nobody has it, and gives it up as soon as a daemon wants it."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._held: ExitStack | None = None

    def review(self) -> None:
        if self._folder.daemon_is_present():
            self.stop()
        elif not self._held and (lock := self._folder.try_lock()):
            with ExitStack() as stack:
                stack.enter_context(lock)
                self._folder.take_restored()
                self._serve(stack.enter_context(closing(Store(self._folder, writable=True))), stack)
                self._held = stack.pop_all()

    def stop(self) -> None:
        if held := self._held:
            self._held = None
            held.close()

    def _serve(self, store: Store, stack: ExitStack) -> None:
        host, stopped = local_host(store), threading.Event()
        # The clock is made on first use. Two threads doing that at once could each wait for the other's lock.
        clock = host.door.clock
        server = Server(self._folder, partial(Service, host), self._folder.stand_in_socket)
        stack.callback(_close, server, self._folder.stand_in_socket)
        stack.callback(stopped.set)
        threading.Thread(target=server.serve, daemon=True).start()
        threading.Thread(target=_erase_visitors, args=(store, clock, stopped), daemon=True).start()


def _erase_visitors(store: Store, clock: Timekeeper, stopped: threading.Event) -> None:
    while not stopped.wait(ERASE_SECONDS):
        with suppress(StoreFault):
            erase_past_visitors(store, clock.now())


def _close(server: Server, socket: Path) -> None:
    """A command in progress gets a moment to finish. After that it fails whole, as the store is closed under it."""
    socket.unlink(missing_ok=True)
    time.sleep(GRACE_SECONDS)
    server.close()
    server.hang_up()
    poll(lambda: server.idle, FINISH_SECONDS, pause=0.01)
