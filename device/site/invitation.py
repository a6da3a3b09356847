"""An invitation as one line of text, and the addresses in it."""

import base64
import re
import zlib

from device.errors import DoorvaultError
from device.site.messages import Rejected, pack, unpack
from device.store.site import Invitation

PREFIX = "doorvault-invitation-1:"
LONGEST_INVITATION = 20_000
ADDRESS = re.compile(r"(?P<host>[A-Za-z0-9._-]{1,253}|\[[0-9A-Fa-f:]{2,45}\]):(?P<port>[0-9]{1,5})")


def write_invitation(invitation: Invitation) -> str:
    """zlib's checksum catches a line that was cut off or mistyped."""
    return PREFIX + base64.urlsafe_b64encode(zlib.compress(pack(invitation))).decode()


def read_invitation(text: str) -> Invitation:
    """Line breaks and quotation marks that a terminal or a mail program added do no harm."""
    _, found, encoded = "".join(text.split()).partition(PREFIX)
    if not found or len(text) > LONGEST_INVITATION:
        raise DoorvaultError(f"this is no invitation; `doorvault site invite` on the hub prints one, as {PREFIX}...")
    try:
        return unpack(Invitation, zlib.decompress(base64.urlsafe_b64decode(encoded + "==")))
    except (ValueError, zlib.error, Rejected):
        raise DoorvaultError("the invitation is cut off or mistyped; copy the whole line again") from None


def split_address(address: str) -> tuple[str, int]:
    match = ADDRESS.fullmatch(address)
    if not (match and 0 < int(match["port"]) < 2**16):
        raise DoorvaultError(f"{address[:80]!r} is no address; write HOST:PORT, such as 192.168.1.10:4222")
    return match["host"], int(match["port"])
