"""One connection to the broker, for a hub or for a door."""

import asyncio
import json
import math
import random
import secrets
import ssl
import time
from contextlib import suppress
from typing import Self

import nats
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.api import AckPolicy, ConsumerConfig, RetentionPolicy, StorageType, StreamConfig

from device.errors import DoorvaultError
from device.links.site.subjects import HUB, Subjects
from device.schema.site import Broker, BrokerAccess, Parcel
from device.site.invitation import split_address

CONNECT_SECONDS = 5
PING_SECONDS, UNANSWERED_PINGS = 2, 3
KEPT_SECONDS, KEPT_MESSAGES = 30, 16
"""The stream keeps this little for each door. Whatever is not confirmed end to end is sent again anyway."""
PULL_SECONDS, SILENT_SECONDS = 1, 8
MOST_WAITING = 2000
MOST_REPLICAS = 3
LOOPBACK = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}
BROKER_ERRORS = (nats.errors.Error, OSError, asyncio.TimeoutError)


class Connection:
    """Sends parcels, and collects the envelopes that arrive. Once it is lost, it is replaced and not mended."""

    def __init__(self, access: BrokerAccess) -> None:
        self._access, self._subjects = access, Subjects(access.site_id)
        self._client = Client()
        self._waiting: list[Msg] = []
        self._arrived = asyncio.Event()
        self._pulled, self._heard = -math.inf, time.monotonic()
        self._inbox = self._subjects.delivered(access.door_id or HUB, secrets.token_hex(4))
        self._error: Exception | None = None

    @classmethod
    async def open(cls, access: BrokerAccess) -> Self:
        """Tries each address and password. Raises DoorvaultError with the cause of the last failure."""
        cause = ""
        for address in _addresses(access):
            for password in access.passwords:
                connection = cls(access)
                try:
                    await connection._connect(address, password)
                    return connection
                except BROKER_ERRORS as error:
                    await connection.close()
                    refused = "authorization" in str(error).lower()
                    cause = f"{address}: {REFUSED if refused else connection._error or error or 'no answer'}"
                    if not refused:
                        break
        raise DoorvaultError(f"cannot connect to {cause}")

    async def provide(self, door_ids: list[str]) -> None:
        """For the hub: makes the stream, and a consumer for itself and for each door, wherever they are missing."""
        subjects, jetstream = self._subjects, self._client.jetstream(timeout=CONNECT_SECONDS)
        broker = self._access.broker
        stream = StreamConfig(
            name=subjects.stream,
            subjects=[subjects.stored],
            retention=RetentionPolicy.WORK_QUEUE,
            storage=StorageType.MEMORY,  # A heartbeat on the disk would only wear the card.
            max_age=KEPT_SECONDS,
            duplicate_window=KEPT_SECONDS,
            max_msgs_per_subject=KEPT_MESSAGES,
            num_replicas=1 if broker.listen else min(len(broker.addresses), MOST_REPLICAS),
        )
        # Unlike the calls that describe a stream or its consumers, this one waits for no server that may be down.
        answer = await self._client.request(f"$JS.API.CONSUMER.NAMES.{subjects.stream}", timeout=CONNECT_SECONDS)
        if not (present := set(json.loads(answer.data).get("consumers") or ())):
            await jetstream.add_stream(stream)
        wanted = {HUB: subjects.to_hub("*")} | {door: subjects.to_door(door) for door in door_ids}
        for party in present - wanted.keys():
            await jetstream.delete_consumer(subjects.stream, party)
        for party in wanted.keys() - present:
            consumer = ConsumerConfig(
                durable_name=party,
                filter_subject=wanted[party],
                ack_policy=AckPolicy.EXPLICIT,
                max_deliver=1,
                max_ack_pending=-1,
            )
            await jetstream.add_consumer(subjects.stream, consumer)

    async def receive(self, seconds: float) -> list[bytes]:
        """The envelopes that have arrived, after waiting that long at most for the first."""
        await self._pull()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._arrived.wait(), seconds)
        if not self._client.is_connected:
            raise DoorvaultError(f"the connection to the broker was lost ({self._client.last_error or 'closed'})")
        if time.monotonic() - self._heard > SILENT_SECONDS:
            raise DoorvaultError("the broker has stopped answering")
        messages, self._waiting = self._waiting[:50], self._waiting[50:]
        if not self._waiting:
            self._arrived.clear()
        for message in messages:
            if message.reply.startswith(f"$JS.ACK.{self._subjects.stream}."):
                await message.ack()
        return [message.data for message in messages]

    async def send(self, parcels: list[Parcel]) -> None:
        subjects = self._subjects
        for parcel in parcels:
            subject = (
                subjects.to_hub if self._access.door_id else subjects.to_door if parcel.queued else subjects.commands
            )
            await self._client.publish(subject(parcel.door_id), parcel.envelope)

    async def close(self) -> None:
        with suppress(*BROKER_ERRORS):
            await asyncio.wait_for(self._client.close(), 1)

    async def _connect(self, address: str, password: str) -> None:
        party = self._access.door_id or HUB
        await self._client.connect(
            f"tls://{address}",
            user=self._subjects.user(party),
            password=password,
            tls=_trusting(self._access.broker, own=bool(self._access.broker.listen)),
            inbox_prefix=self._subjects.inbox,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=CONNECT_SECONDS,
            ping_interval=PING_SECONDS,
            max_outstanding_pings=UNANSWERED_PINGS,
            error_cb=self._note_error,
        )
        await self._client.subscribe(self._inbox, cb=self._collect)
        if self._access.door_id:
            await self._client.subscribe(self._subjects.commands(party), cb=self._collect)

    async def _pull(self) -> None:
        """Keeps a request for messages waiting at the broker.

        Each is answered, if only when it expires. A push consumer would not show that it had lost its subscriber, which
        nats-server 2.9 can do when a cluster changes.
        """
        if time.monotonic() - self._pulled > 3 * PULL_SECONDS:  # This process was held up, and has asked for nothing.
            self._heard = time.monotonic()
        if time.monotonic() - self._pulled > PULL_SECONDS:
            party, self._pulled = self._access.door_id or HUB, time.monotonic()
            request = json.dumps({"batch": MOST_WAITING, "expires": 3 * PULL_SECONDS * 10**9}).encode()
            await self._client.publish(self._subjects.pull(party), request, self._inbox)

    async def _collect(self, message: Msg) -> None:
        """A message without data only says that a request has expired, which shows that the broker is answering."""
        self._heard = time.monotonic()
        if message.data and len(self._waiting) < MOST_WAITING:
            self._waiting.append(message)
            self._arrived.set()

    async def _note_error(self, error: Exception) -> None:
        self._error = error


REFUSED = "the broker does not know this door; it may have been expelled, or its invitation used or expired"


def _addresses(access: BrokerAccess) -> list[str]:
    if access.door_id or not access.broker.listen:
        return random.sample(access.broker.addresses, len(access.broker.addresses))  # Spreads doors over a cluster.
    host, port = split_address(access.broker.listen)
    return [f"{LOOPBACK.get(host, host)}:{port}"]


def _trusting(broker: Broker, *, own: bool) -> ssl.SSLContext:
    """Only the hub's own certificate is trusted, so it serves at any address. A cluster's must name the host."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=broker.certificate)
    context.check_hostname = not own
    return context
