"""The Prometheus endpoint. It counts what the audit log records, and a scrape never reaches the daemon."""

import time
from collections.abc import Callable
from typing import Any

from cheroot import wsgi
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics, make_wsgi_app

from device.errors import DoorvaultError
from device.links.daemon_client import Trouble, link_service
from device.schema.alarms import ADVICE
from device.schema.door import Status
from device.schema.events import Event, Kind, Topic, kinds_of
from device.service import log_follower
from device.settings.links import Metrics
from device.store.folder import Folder

POLL_SECONDS = 0.5
BACKLOG = 100_000
BUCKETS = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 20)
VISITS, DECIDED = kinds_of(Topic.VISIT), (Kind.GRANTED, Kind.REFUSED)
OTHER_EVENTS = (*kinds_of(Topic.OPENING), Kind.TERMINAL_DECLINED, Kind.STARTED)
STATES = {
    "ready": "Whether the reader and recognition are working.",
    "unlocked": "Whether the lock is released.",
    "door_open": "Whether the door contact is open.",
}


class Tally:
    """The door's metrics. Each series that can be foreseen starts at 0, or its first increase would be missed."""

    def __init__(self) -> None:
        disable_created_metrics()
        self.registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "doorvault", "registry": self.registry}
        self._up = Gauge("up", "Whether the daemon answers.", **ours)
        self._states = {name: Gauge(name, text, **ours) for name, text in STATES.items()}
        self._visits = Counter("visits", "Visits to the door.", ["result", "method"], **ours)
        self._decisions = Histogram("decision_seconds", "From touch to decision.", ["result"], buckets=BUCKETS, **ours)
        self._terminal = Counter("terminal_requests", "Requests for a key or a login.", ["use", "result"], **ours)
        self._events = Counter("events", "Other events in the log, such as exits.", ["kind"], **ours)
        self._alarm = Gauge("alarm", "Whether an alarm or a fault stands.", ["alarm"], **ours)
        self._raised = Counter("alarms_raised", "Alarms and faults raised.", ["alarm"], **ours)
        self._known = {*ADVICE, "lockdown"}
        for result in VISITS:
            self._visits.labels(result, "biometric")
        for result in DECIDED:
            self._visits.labels(result, "keypad")
            self._decisions.labels(result)
            self._terminal.labels("key", result)
            self._terminal.labels("login", result)
        for kind in OTHER_EVENTS:
            self._events.labels(kind)
        for name in self._known:
            self._alarm.labels(name)
            self._raised.labels(name)

    def count(self, event: Event) -> None:
        kind = event.kind
        if kind in VISITS:
            typed = event.ms is None and {"fob", "code"} & set(event.traits)
            self._visits.labels(kind, "keypad" if typed else "biometric").inc()
            if event.ms is not None and kind in DECIDED:
                self._decisions.labels(kind).observe(event.ms / 1000)
        elif kind == Kind.TERMINAL:
            self._terminal.labels(event.use, "granted" if event.granted else "refused").inc()
        elif kind == Kind.ALARM:
            self._raised.labels(event.alarm).inc()
        elif kind in OTHER_EVENTS:
            self._events.labels(kind).inc()

    def show(self, status: Status | None) -> None:
        """While the daemon is away, the door is not ready, and the rest stays as it was last seen."""
        self._up.set(status is not None)
        if status is None:
            self._states["ready"].set(0)
            return
        for name, gauge in self._states.items():
            gauge.set(getattr(status, name))
        self._known.update(status.alarms)
        for name in self._known:
            self._alarm.labels(name).set(name in status.alarms)

    def watch_broker(self, connected: Callable[[], bool]) -> None:
        text = "Whether the MQTT link is connected."
        Gauge("doorvault_mqtt_connected", text, registry=self.registry).set_function(connected)

    def follow(self, folder: Folder) -> None:
        door, trouble, place = link_service(folder, "metrics"), Trouble("the metrics cannot read the door"), None
        while True:
            status = None
            with trouble.noting():
                status = door.lock.status()
                place = place or log_follower.end(door)
                while events := log_follower.following(door, place, BACKLOG):
                    for event, _ in events:
                        if not event.door:  # A hub's log holds its doors' events too.
                            self.count(event)
                    place = events[-1][1]
            self.show(status)
            time.sleep(POLL_SECONDS)


def listen(settings: Metrics, tally: Tally) -> wsgi.Server:
    """A server that is ready to `serve`. The library's own server would start a thread for every connection."""
    app = make_wsgi_app(tally.registry)
    server = wsgi.Server((settings.address, settings.port), app, numthreads=2, server_name="doorvault", timeout=5)
    server.max_request_header_size = server.max_request_body_size = 8 << 10
    try:
        server.prepare()
    except OSError:
        raise DoorvaultError(f"cannot listen on {settings.address}, port {settings.port}; see [metrics]") from None
    return server
