"""The connection to the MQTT broker. When it ends, the broker keeps no session and the door keeps no queue."""

import collections
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from device.errors import DoorvaultError
from device.files import read_bytes
from device.links.mqtt.files import Files
from device.settings.links import Mqtt
from device.store.folder import Folder

KEEPALIVE_SECONDS = 20
REPLY_SECONDS = 10.0
LARGEST_PACKET = 4096
MOST_WAITING = 16
CONNACK = 0
"""The number under which the reply to CONNECT is awaited, since that reply has no packet number."""
HUNG_UP = "it hung up at once; check port, tls and certificate, and that it speaks MQTT 5"


class BrokerFault(DoorvaultError):
    """The connection to the broker has failed, and must be made again."""


class Broker:
    """One connection, run on the caller's thread. A `trial` has no last will, and does not displace the link's."""

    def __init__(self, folder: Folder, settings: Mqtt, *, trial: bool = False) -> None:
        self._address = settings.address
        self._replies: dict[int, ReasonCode] = {}
        self._accepted = False
        self.inbox: collections.deque[MQTTMessage] = collections.deque(maxlen=MOST_WAITING)
        name = f"doorvault-{settings.id}{'-check' if trial else ''}"
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, protocol=MQTTProtocolVersion.MQTTv5)
        client.on_connect = lambda _client, _data, _flags, reason, _more: self._replies.update({CONNACK: reason})
        client.on_publish = lambda _client, _data, number, reason, _more: self._replies.update({number: reason})
        client.on_subscribe = lambda _client, _data, number, reasons, _more: self._replies.update({number: reasons[0]})
        client.on_message = lambda _client, _data, message: self.inbox.append(message)
        if settings.username:
            client.username_pw_set(settings.username, Files(folder).password())
        if settings.tls:
            client.tls_set_context(_tls(folder, settings))
        if not trial:
            client.will_set(settings.topic("availability"), "offline", qos=1, retain=True)

    def connect(self) -> None:
        limits = _properties(PacketTypes.CONNECT, MaximumPacketSize=LARGEST_PACKET)
        try:
            self._client.connect(*self._address, KEEPALIVE_SECONDS, clean_start=True, properties=limits)
        except ssl.SSLCertVerificationError as error:
            raise BrokerFault(f"its certificate is not trusted ({error.verify_message}); check host and ca") from None
        except OSError as error:
            raise BrokerFault(f"cannot connect ({error.strerror or error}); check host, port and tls") from None
        self._await(CONNACK, "the connection")
        self._accepted = True

    def close(self) -> None:
        """Closes without sending DISCONNECT, so that the broker publishes the last will."""
        if connection := self._client.socket():
            with suppress(OSError):
                connection.close()

    def subscribe(self, topic: str) -> None:
        """Retained messages are not sent again, and one that is sent live keeps its flag. QoS 0 is never queued."""
        options = SubscribeOptions(0, retainAsPublished=True, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        self._await(self._client.subscribe(topic, options=options)[1], f"a subscription to {topic}")

    def publish(self, topic: str, payload: str, *, retain: bool = False, expiry: int | None = None) -> bool:
        """Returns once the broker has acknowledged it: False if it says that nobody was subscribed."""
        lifetime = _properties(PacketTypes.PUBLISH, MessageExpiryInterval=expiry) if expiry else None
        sent = self._client.publish(topic, payload, 1, retain, lifetime)
        return self._await(sent.mid, f"a message to {topic}") != "No matching subscribers"

    def listen(self, seconds: float) -> None:
        """Waits until a message is in the inbox, or the time is up."""
        self._pump(lambda: bool(self.inbox), seconds)

    def _await(self, number: int | None, what: str) -> ReasonCode:
        if not self._pump(lambda: number in self._replies, REPLY_SECONDS):
            raise BrokerFault(f"it did not acknowledge {what}")
        if (reason := self._replies.pop(number or CONNACK)).is_failure:
            raise BrokerFault(f"it refused {what}: {reason}")
        return reason

    def _pump(self, done: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not done() and (left := deadline - time.monotonic()) > 0:
            if self._client.loop(min(left, 1.0)) and not done():
                raise BrokerFault("the connection closed" if self._accepted else HUNG_UP)
        return done()


def _properties(packet: int, **values: Any) -> Properties:
    properties = Properties(packet)
    for name, value in values.items():
        setattr(properties, name, value)
    return properties


def _tls(folder: Folder, settings: Mqtt) -> ssl.SSLContext:
    """With `ca`, that authority alone is trusted; else the system's."""
    names = settings.ca, settings.certificate, settings.key
    ca, certificate, key = (folder.root / name if name else None for name in names)
    for path in filter(None, (ca, certificate, key)):
        read_bytes(path, limit_mb=1)  # OpenSSL's errors do not say which file is missing.
    try:
        context = ssl.create_default_context(cafile=ca)
    except ssl.SSLError:
        raise DoorvaultError(f"{ca}: not a certificate in PEM form") from None
    if ca:  # From Python 3.13 the default would refuse an authority that was made by mosquitto-tls(7)'s recipe.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificate:
        try:
            context.load_cert_chain(certificate, key, password="")
        except ssl.SSLError:
            raise DoorvaultError(f"{certificate}: give a PEM certificate with its own unencrypted key") from None
    return context
