"""Decides whether a remote command is fresh, without I/O and without comparing two machines' clocks.

The door publishes a random ticket. A command quotes it, and says how long its sender has held it. Then

    delay = (now - issued) - held

is the time that the ticket and the command together spent on the way, wherever they waited: in the sender, the broker,
a stalled connection or a stopped process. A ticket is good for one command, on one connection.
"""

import json
import secrets
from dataclasses import dataclass, field

from device.errors import DoorvaultError

LONGEST_DELAY = 5.0
DRIFT = 1.0
"""Two clocks whose rates differ by 200 ppm part by 0.7 s in a ticket's life."""
TICKET_SECONDS = 3600.0
LONGEST_COMMAND = 256


@dataclass
class Ticket:
    """A random text that the door publishes, and that one remote command must quote to prove that it is fresh."""

    issued: float
    text: str = field(default_factory=lambda: secrets.token_hex(16))
    spent: bool = False

    def is_due(self, now: float) -> bool:
        """Whether a new ticket should be published."""
        return self.spent or now - self.issued > TICKET_SECONDS

    def redeem(self, payload: bytes, retained: bool, now: float) -> tuple[str, float]:
        """The command, and the time by which it must be carried out. Raises DoorvaultError, quoting none of it."""
        command, quoted, held = _parse(payload)
        if self.spent or not secrets.compare_digest(quoted.encode(errors="replace"), self.text.encode()):
            raise DoorvaultError("the command's ticket is used, old or wrong")
        self.spent = True
        if retained:
            raise DoorvaultError("the command was retained")
        if not 0 <= held <= now - self.issued + DRIFT:
            raise DoorvaultError("the sender's clock has jumped")
        if now > (deadline := self.issued + held + LONGEST_DELAY):
            raise DoorvaultError("the command came too late")
        return command, deadline


def _parse(payload: bytes) -> tuple[str, str, float]:
    try:
        document = json.loads(payload) if len(payload) <= LONGEST_COMMAND else None
    except ValueError:
        document = None
    match document:
        case {"command": "UNLOCK" | "LOCK" as command, "ticket": str(ticket), "held": int() | float() as held}:
            return command, ticket, held
    raise DoorvaultError("the command is not JSON with command, ticket and held")
