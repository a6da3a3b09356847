"""Remote commands, from the broker to the daemon."""

import collections
import logging
import time
from contextlib import suppress

from device.errors import DoorvaultError
from device.links.mqtt.broker import Broker
from device.links.mqtt.commands import Ticket
from device.service.service import Service
from device.settings.links import Mqtt

REFUSALS_LOGGED, REFUSAL_SECONDS = 20, 3600.0
"""A flood of bad commands must not push real events out of the audit log."""

log = logging.getLogger(__name__)


class RemoteControl:
    """Offers a ticket for each command, and passes a fresh command on to the daemon."""

    def __init__(self, settings: Mqtt, door: Service) -> None:
        self._settings = settings
        self._door = door
        self._ticket = Ticket(_now(), spent=True)
        self._refusals: collections.deque[float] = collections.deque(maxlen=REFUSALS_LOGGED)

    def void_ticket(self) -> None:
        self._ticket.spent = True

    def offer_ticket(self, broker: Broker) -> None:
        if self._ticket.is_due(_now()):
            self._ticket = Ticket(_now())
            broker.publish(self._settings.topic("ticket"), self._ticket.text, retain=True)

    def obey(self, payload: bytes, retained: bool) -> None:
        try:
            command, deadline = self._ticket.redeem(payload, retained, _now())
            if command == "UNLOCK":
                self._door.lock.unlock_remotely(deadline)
            else:
                self._door.lock.end_hold()
        except DoorvaultError as error:
            self._refuse(str(error))

    def _refuse(self, reason: str) -> None:
        if len(self._refusals) < REFUSALS_LOGGED or _now() - self._refusals[0] > REFUSAL_SECONDS:
            self._refusals.append(_now())
            log.warning("a remote command was refused: %s", reason)
            with suppress(DoorvaultError):
                self._door.log.note_refused_command(reason)


def _now() -> float:
    """The daemon has the same clock. It is never set, and runs on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
