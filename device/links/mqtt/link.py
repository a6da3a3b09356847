"""The MQTT link: one thread that asks the daemon how things stand, and tells the broker."""

import json
import time
from contextlib import closing

from device.errors import DoorvaultError
from device.links.daemon_client import Trouble, link_service
from device.links.mqtt import messages
from device.links.mqtt.broker import Broker, BrokerFault
from device.links.mqtt.discovery import announcements
from device.links.mqtt.files import Files
from device.links.mqtt.outbox import Outbox
from device.links.mqtt.remote import RemoteControl
from device.schema.events import Kind
from device.settings import Settings
from device.settings.links import Mqtt
from device.store.folder import Folder

POLL_SECONDS = 0.2
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 10.0


class MqttLink:
    """Keeps a broker up to date with the door, and connects again whenever it must."""

    def __init__(self, folder: Folder, settings: Settings, mqtt: Mqtt) -> None:
        self._folder = folder
        self._settings = mqtt
        self._announcements = announcements(settings, mqtt)
        self._door = link_service(folder, "MQTT")
        self._outbox = Outbox(Files(folder), mqtt, self._door)
        self._remote = RemoteControl(mqtt, self._door) if mqtt.remote_unlock and settings.pins.lock else None
        self._broker_trouble = Trouble(f"the broker {mqtt.host}")
        self._door_trouble = Trouble("MQTT cannot reach the door")
        self._retained: dict[str, str] = {}
        self.connected = False

    def run(self) -> None:
        pause = FIRST_RETRY_SECONDS
        while True:
            self._outbox.prepare()
            began = time.monotonic()
            try:
                with closing(Broker(self._folder, self._settings)) as broker:
                    self._serve(broker)
            except DoorvaultError as error:
                self._broker_trouble.report(error)
            self.connected = False
            lasted = time.monotonic() - began > LONGEST_RETRY_SECONDS
            pause = FIRST_RETRY_SECONDS if lasted else min(2 * pause, LONGEST_RETRY_SECONDS)
            time.sleep(pause)

    def _serve(self, broker: Broker) -> None:
        """Publishes and takes commands until the connection fails."""
        broker.connect()
        if self._announcements:
            broker.subscribe(f"{self._settings.discovery_prefix}/status")
        if self._remote:
            broker.subscribe(self._settings.topic("command"))
        self._announce(broker)
        while True:
            if self._remote:
                self._remote.offer_ticket(broker)
            busy = self._report(broker)
            self.connected = True
            self._broker_trouble.clear()
            if not busy:
                broker.listen(POLL_SECONDS)
            self._read_inbox(broker)

    def _announce(self, broker: Broker) -> None:
        for topic, payload in self._announcements.items():
            broker.publish(topic, payload, retain=True)
        self._retained.clear()
        if self._remote:
            self._remote.void_ticket()

    def _read_inbox(self, broker: Broker) -> None:
        received, assistant_restarted = list(broker.inbox), False
        broker.inbox.clear()
        for message in received:
            if message.topic != self._settings.topic("command"):
                assistant_restarted |= message.payload == b"online"
            elif self._remote and message.payload:  # An empty one only clears what was retained.
                self._remote.obey(bytes(message.payload), message.retain)
        if assistant_restarted:
            self._announce(broker)
        if received:  # A flood must not become a flood of questions to the daemon.
            time.sleep(POLL_SECONDS / 4)

    def _report(self, broker: Broker) -> bool:
        """Publishes the state and the events. Returns whether more events may be waiting."""
        try:
            status = self._door.lock.status()
        except DoorvaultError as error:
            self._door_trouble.report(error)
            self._retain(broker, "availability", "offline")
            return False
        self._door_trouble.clear()
        news = self._outbox.news()
        # An alarm that came and went between two looks is still shown in one state message.
        raised = [event.alarm for event in news if event.kind == Kind.ALARM and event.alarm]
        self._retain(broker, "state", json.dumps(messages.state(status, raised)))
        self._retain(broker, "availability", "online")
        self._outbox.send_news(broker, news)
        return self._outbox.send_backlog(broker)

    def _retain(self, broker: Broker, leaf: str, payload: str) -> None:
        if self._retained.get(leaf) != payload:
            broker.publish(self._settings.topic(leaf), payload, retain=True)
            self._retained[leaf] = payload


def check(folder: Folder, settings: Mqtt) -> None:
    """Connects as the link would, and publishes nothing."""
    with closing(Broker(folder, settings, trial=True)) as broker:
        try:
            broker.connect()
        except BrokerFault as fault:
            raise DoorvaultError(f"the broker {settings.host}: {fault}") from None
