"""Sends the audit log's events to the broker, on two topics.

news      to the topic `event`, on which automations act: only while fresh, and never twice
backlog   to the topic `log`: in order and at least once, from a place that is kept on disk
"""

import json
import logging
import math
import time
from contextlib import suppress

from device.errors import DoorvaultError
from device.links.daemon_client import Trouble
from device.links.mqtt.broker import Broker
from device.links.mqtt.files import Files
from device.links.mqtt.messages import ACCESS, record
from device.schema.events import Event
from device.service import log_follower
from device.service.log_follower import Place
from device.service.service import Service
from device.settings.links import Mqtt

FRESH_SECONDS = 15
UNHEARD_SECONDS, OFFER_SECONDS = 300.0, 1.0
"""How long the backlog waits for a subscriber, and how often it is offered. Home Assistant starts after its broker."""

log = logging.getLogger(__name__)


class Outbox:
    """Publishes the log's events, and remembers how far it has got on each topic."""

    def __init__(self, files: Files, settings: Mqtt, door: Service) -> None:
        self._files = files
        self._settings = settings
        self._door = door
        self._disk_trouble = Trouble("MQTT cannot save its place in the log, so a restart will repeat events")
        self._log_trouble = Trouble("MQTT cannot read the log")
        self._unheard_since, self._next_offer = math.inf, 0.0
        self._news_place: Place | None = None
        self._place: Place | None = None
        try:
            self._place = files.place()
        except DoorvaultError as error:
            log.warning("%s; going on from the newest event", error)

    def prepare(self) -> None:
        """Notes the place in the log before connecting, so that events wait even for a broker never yet reached."""
        self._unheard_since = math.inf
        with suppress(DoorvaultError):
            self._begin()

    def news(self) -> list[Event]:
        events = self._following(self._news_place, log_follower.PAGE)
        if events:
            self._news_place = events[-1][1]
        # On a hub, an automation for this door must not act on an entry at another.
        return [event for event, _ in events if _is_fresh(event) and not event.door]

    def send_news(self, broker: Broker, news: list[Event]) -> None:
        for event in news:
            if event.kind in ACCESS and _is_fresh(event):
                message = record(event, names=self._settings.names)
                broker.publish(self._settings.topic("event"), json.dumps(message), expiry=FRESH_SECONDS)

    def send_backlog(self, broker: Broker) -> bool:
        """Sends one page of the backlog. Returns whether it got any further."""
        if time.monotonic() < self._next_offer:
            return False
        events, reached = self._following(self._place, self._settings.backlog), None
        try:
            for event, place in events:
                message = record(event, names=self._settings.names)
                if message and not self._deliver(broker, json.dumps(message)):
                    break
                reached = place
        finally:
            if reached:
                self._keep(reached)
        return reached is not None

    def _deliver(self, broker: Broker, payload: str) -> bool:
        if broker.publish(self._settings.topic("log"), payload):
            self._unheard_since = math.inf
            return True
        now = time.monotonic()
        self._unheard_since = min(self._unheard_since, now)
        if now - self._unheard_since > UNHEARD_SECONDS:
            return True
        self._next_offer = now + OFFER_SECONDS
        return False

    def _begin(self) -> Place:
        """The first start sends no history."""
        self._news_place = self._news_place or log_follower.end(self._door)
        if self._place is None:
            self._keep(self._news_place)
        return self._news_place

    def _following(self, place: Place | None, backlog: int) -> list[tuple[Event, Place]]:
        """A log that cannot be read must not hide the door's state."""
        with self._log_trouble.noting():
            return log_follower.following(self._door, place or self._begin(), backlog)
        return []

    def _keep(self, place: Place) -> None:
        self._place = place
        with self._disk_trouble.noting(OSError):  # A full disk raises an alarm, which has to get out.
            self._files.set_place(place)


def _is_fresh(event: Event) -> bool:
    return abs(time.time() - event.timestamp) <= FRESH_SECONDS
