"""The process that runs the links to the network, each on a thread of its own."""

import logging
import queue
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from device.alerts.files import AlertFiles
from device.errors import DoorvaultError, whereabouts
from device.links import alerts
from device.links.daemon_client import Trouble
from device.links.mqtt.link import MqttLink
from device.settings import read_settings
from device.store.folder import Folder

RETRY_SECONDS = 15

log = logging.getLogger(__name__)


def run(folder: Folder) -> None:
    """Runs until SIGTERM or SIGINT. If one link crashes they all stop, and systemd starts them again."""
    crashes: queue.SimpleQueue[BaseException] = queue.SimpleQueue()
    threading.excepthook = lambda failure: crashes.put(failure.exc_value or Exception())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    has_alerts, trouble = AlertFiles(folder).exist, Trouble("the links in the settings")
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        _start(partial(alerts.run, folder))
        while True:
            try:
                jobs = _links_in_settings(folder, stack)
                break
            except (DoorvaultError, OSError) as error:
                if not has_alerts:
                    raise
                trouble.report(error)  # A slip in the settings must not silence the alerts.
                with suppress(queue.Empty):
                    raise _crashed(crashes.get(timeout=RETRY_SECONDS)) from None
        if not (jobs or has_alerts):
            log.info("no link is set up: there are no alerts, and %s has neither [mqtt] nor [metrics]", folder.settings)
            return
        for job in jobs:
            _start(job)
        raise _crashed(crashes.get())


def _links_in_settings(folder: Folder, stack: ExitStack) -> list[Callable[[], None]]:
    settings = read_settings(folder.settings)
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
    return jobs


def _start(job: Callable[[], None]) -> None:
    threading.Thread(target=job, daemon=True).start()


def _crashed(error: BaseException) -> DoorvaultError:
    return DoorvaultError(f"internal error: {whereabouts(error)}")
