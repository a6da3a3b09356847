"""The sealed channel between a hub and one door. The broker can neither read its messages nor make any."""

import functools
import hashlib
import importlib.metadata
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from device.schema.message import Secret
from device.site import messages
from device.site.messages import Frame, Item, Rejected, pack, unpack
from device.store.keys.derived import Damaged, Keys
from device.store.site import HubIdentity, Membership, SiteDoor

TO_DOOR, TO_HUB = "message to the door", "message to the hub"


class Envelope(Secret):
    """A frame as the broker sees it."""

    door_id: Item
    sealed: bytes
    signature: bytes = b""
    """The hub's, of the sealed frame."""
    public_key: bytes = b""
    """The door's. The hub takes it from the first message that proves the invitation."""


@dataclass
class Session:
    """The two random halves that name a conversation, and its counts of messages."""

    door: bytes = b""
    hub: bytes = b""
    sent: int = 0
    heard: int = 0

    def holds(self, frame: Frame) -> bool:
        return bool(self.hub) and (frame.door_session, frame.hub_session) == (self.door, self.hub)

    def frame(self, body: Secret | None) -> Frame:
        self.sent += 1
        return Frame(
            release=release(),
            protocol=messages.PROTOCOL,
            oldest_protocol=messages.OLDEST_PROTOCOL,
            door_session=self.door,
            hub_session=self.hub,
            count=self.sent,
            body=pack(body) if body else None,
        )


class HubEnd:
    """The hub's end of the channel to one door."""

    def __init__(self, hub: HubIdentity, door: SiteDoor, public_key: bytes) -> None:
        self._door_id = door.id
        self._keys = _shared_keys(hub.exchange_key, public_key, door.secret)
        self._signing_key = Ed25519PrivateKey.from_private_bytes(hub.signing_key)
        self.door_password = broker_password(self._keys)

    def seal(self, frame: Frame) -> bytes:
        sealed = self._keys.seal(pack(frame), TO_DOOR)
        return pack(Envelope(door_id=self._door_id, sealed=sealed, signature=self._signing_key.sign(sealed)))

    def open(self, envelope: Envelope) -> Frame:
        return _open(self._keys, envelope, TO_HUB)


class DoorEnd:
    """A door's end of the channel to its hub."""

    def __init__(self, membership: Membership) -> None:
        invitation = membership.invitation
        self._door_id = invitation.door_id
        self._keys = _shared_keys(membership.exchange_key, invitation.exchange_public_key, invitation.secret)
        self._public_key = exchange_public_key(membership.exchange_key)
        self._hub_key = Ed25519PublicKey.from_public_bytes(invitation.signing_public_key)
        self.passwords = [broker_password(self._keys), broker_password(Keys(invitation.secret))]

    def seal(self, frame: Frame) -> bytes:
        sealed = self._keys.seal(pack(frame), TO_HUB)
        return pack(Envelope(door_id=self._door_id, sealed=sealed, public_key=self._public_key))

    def open(self, envelope: Envelope) -> Frame:
        try:
            self._hub_key.verify(envelope.signature, envelope.sealed)
        except InvalidSignature:
            raise Rejected("a message that the hub did not sign") from None
        return _open(self._keys, envelope, TO_DOOR)


def broker_password(keys: Keys) -> str:
    return keys.tag("broker password").hex()


def exchange_public_key(private_key: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(private_key).public_key().public_bytes_raw()


def signing_public_key(private_key: bytes) -> bytes:
    return Ed25519PrivateKey.from_private_bytes(private_key).public_key().public_bytes_raw()


@functools.cache
def release() -> str:
    return importlib.metadata.version("doorvault")


def incompatibility(frame: Frame, *, theirs: str, ours: str) -> str | None:
    """Why the two releases cannot work together, or None if they can. `theirs` and `ours` name the two sides."""
    if frame.protocol >= messages.OLDEST_PROTOCOL and frame.oldest_protocol <= messages.PROTOCOL:
        return None
    older = theirs if frame.protocol < messages.OLDEST_PROTOCOL else ours
    return (
        f"{theirs} runs doorvault {frame.release} and {ours} runs {release()}, which cannot work together, "
        f"so no change reaches the door; upgrade {older}"
    )


def _shared_keys(private_key: bytes, public_key: bytes, secret: bytes) -> Keys:
    """The invitation's secret is mixed in, so only the invited door can make a message that the hub opens."""
    try:
        shared = X25519PrivateKey.from_private_bytes(private_key).exchange(
            X25519PublicKey.from_public_bytes(public_key)
        )
    except ValueError:
        raise Rejected("an invalid public key") from None
    return Keys(hashlib.sha256(shared + secret).digest())


def _open(keys: Keys, envelope: Envelope, direction: str) -> Frame:
    try:
        return unpack(Frame, keys.unseal(envelope.sealed, direction))
    except Damaged:
        raise Rejected("a message that was altered, or sealed for another door") from None
