"""The process that runs the links to the network, each on a thread of its own."""

from __future__ import annotations

import logging
import queue
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from device.errors import DoorvaultError, whereabouts
from device.links.mqtt.link import MqttLink
from device.settings import read_settings
from device.store.folder import Folder

log = logging.getLogger(__name__)


def run(folder: Folder) -> None:
    """Runs until SIGTERM or SIGINT. If one link crashes they all stop, and systemd starts them again."""
    settings = read_settings(folder.settings)
    if not (settings.mqtt or settings.metrics):
        log.info("no link is set up: %s has neither [mqtt] nor [metrics]", folder.settings)
        return
    crashes: queue.SimpleQueue[BaseException] = queue.SimpleQueue()
    threading.excepthook = lambda failure: crashes.put(failure.exc_value or Exception())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        link = settings.mqtt and MqttLink(folder, settings, settings.mqtt)
        jobs: list[Callable[[], None]] = [link.run] if link else []
        if settings.metrics:
            from device.links import metrics

            tally = metrics.Tally()
            if link:
                tally.watch_broker(lambda: link.connected)
            server = metrics.listen(settings.metrics, tally)
            stack.callback(server.stop)
            jobs += [server.serve, partial(tally.follow, folder)]
        for job in jobs:
            threading.Thread(target=job, daemon=True).start()
        raise DoorvaultError(f"internal error: {whereabouts(crashes.get())}")
