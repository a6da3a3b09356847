"""Sends the alerts and the heartbeat.

The audit log is the queue. Each destination has its own thread and its own place in the log, so one that is down delays
no other. A place moves past an alert only once the alert has been accepted.
"""

import threading
import time
from contextlib import suppress

from device.alerts import messages, sending
from device.alerts.files import AlertFiles, Destination, Progress
from device.alerts.messages import Alert
from device.errors import DoorvaultError
from device.links.daemon_client import Trouble, link_service
from device.service import log_follower
from device.service.log_follower import Place
from device.service.service import Service
from device.store.folder import Folder

POLL_SECONDS = 1.0
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 2.0, 60.0
OUTAGE_SECONDS = 120.0
"""The daemon may be away for this long, as for a restart, before that is worth an alert."""
HEARTBEAT_SECONDS = 60.0
MOST_SEPARATE, MOST_IN_SUMMARY = 10, 20
BACKLOG = 1_000_000


def run(folder: Folder) -> None:
    """Keeps a thread for each destination, and one for the heartbeat. It notices changes without a restart."""
    files, trouble = AlertFiles(folder), Trouble("alerts")
    threads: dict[int, threading.Thread] = {}
    while not files.exist:
        time.sleep(POLL_SECONDS)
    with files.as_only_sender():
        threading.Thread(target=Heartbeat(files, link_service(folder, "alerts")).run, daemon=True).start()
        while True:
            with trouble.noting():
                threads = {number: thread for number, thread in threads.items() if thread.is_alive()}
                for destination in files.settings().destinations:
                    if destination.number not in threads:
                        sender = Sender(files, destination, link_service(folder, "alerts"))
                        threads[destination.number] = threading.Thread(target=sender.run, daemon=True)
                        threads[destination.number].start()
            time.sleep(POLL_SECONDS)


def fault_of(door: Service) -> str | None:
    """Why the daemon cannot log events, and so cannot raise alerts either. None if it can."""
    try:
        door.log.before_last(0)
        return door.lock.status().alarms.get("store")
    except DoorvaultError as error:
        return str(error)


class Sender:
    """Sends one destination its alerts, in order, and tries again until each is accepted."""

    def __init__(self, files: AlertFiles, destination: Destination, door: Service) -> None:
        self._files = files
        self._destination = destination
        self._door = door
        self._progress = files.progress(destination)
        self._last_worked = time.monotonic()
        self._trouble = Trouble(f"alerts to {destination.title}")
        self._disk_trouble = Trouble("alerts cannot save their place in the log, so a restart will repeat some")

    def run(self) -> None:
        """Returns when the destination has been removed."""
        retry_seconds = FIRST_RETRY_SECONDS
        while self._is_still_wanted():
            if self.step(time.monotonic()):
                retry_seconds = FIRST_RETRY_SECONDS
                time.sleep(POLL_SECONDS)
            else:
                time.sleep(retry_seconds)
                retry_seconds = min(2 * retry_seconds, LAST_RETRY_SECONDS)

    def step(self, now: float) -> bool:
        """Sends all that is waiting. Returns False if the destination did not accept something."""
        try:
            self._send_outage(now)
            while self._send_from_log():
                pass
        except DoorvaultError as error:
            self._trouble.report(error)
            self._keep(failure=str(error))
            return False
        self._trouble.clear()
        self._keep(failure=None)
        return True

    def _is_still_wanted(self) -> bool:
        """Also takes up a change of the destination's options."""
        with suppress(DoorvaultError):  # A damaged file is no reason to stop.
            mine = (self._destination.number, self._destination.url)
            if not (found := [one for one in self._files.settings().destinations if (one.number, one.url) == mine]):
                return False
            self._destination = found[0]
        return True

    def _send_outage(self, now: float) -> None:
        if not (fault := fault_of(self._door)):
            self._last_worked = now
        elif now - self._last_worked < OUTAGE_SECONDS:
            return
        if bool(fault) != self._progress.outage_told:
            if self._wants(alert := messages.outage(sending.device_name(), fault)):
                sending.send(self._destination.url, alert)
            self._keep(outage_told=bool(fault))

    def _send_from_log(self) -> bool:
        """Returns whether there were any alerts."""
        waiting, reached = self._waiting()
        if len(waiting) > MOST_SEPARATE:
            sending.send(self._destination.url, messages.summary([alert for alert, _ in waiting]))
        else:
            for alert, place in waiting:
                sending.send(self._destination.url, alert)
                self._keep(place=place)
        self._keep(place=reached)
        return bool(waiting)

    def _waiting(self) -> tuple[list[tuple[Alert, Place]], Place]:
        """The next alerts, each with its place, and the place up to which the log was read."""
        waiting, place, here = list[tuple[Alert, Place]](), Place(*self._progress.place), sending.device_name()
        with suppress(DoorvaultError):  # If the daemon stays away, `_send_outage` says so.
            while page := log_follower.following(self._door, place, BACKLOG):
                for event, place in page:
                    alert = messages.alert_for(event, here, names=self._destination.names)
                    if alert and self._wants(alert):
                        waiting.append((alert, place))
                    if len(waiting) == MOST_IN_SUMMARY:
                        return waiting, place
        return waiting, place

    def _wants(self, alert: Alert) -> bool:
        return not self._destination.only or alert.subject in self._destination.only

    def _keep(self, **changes: object) -> None:
        progress: Progress = self._progress.changed(**changes)
        if progress != self._progress:
            self._progress = progress
            with self._disk_trouble.noting(OSError):  # A full disk is itself worth an alert, so sending goes on.
                self._files.save_progress(self._destination, progress)


class Heartbeat:
    """Fetches the heartbeat URL while the daemon works. The service behind it raises an alert when that stops."""

    def __init__(self, files: AlertFiles, door: Service) -> None:
        self._files = files
        self._door = door
        self._trouble = Trouble("heartbeat")

    def run(self) -> None:
        while True:
            time.sleep(HEARTBEAT_SECONDS if self.step() else POLL_SECONDS)

    def step(self) -> bool:
        """Returns whether a heartbeat was tried."""
        url = None
        with suppress(DoorvaultError):  # The thread that watches the settings reports a damaged file.
            url = self._files.settings().heartbeat
        if not url or fault_of(self._door):
            return False
        with self._trouble.noting():
            sending.beat(url)
        return True
