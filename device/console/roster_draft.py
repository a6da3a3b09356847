"""A roster that is being previewed."""

import secrets
from dataclasses import dataclass, field

from device.schema.roster import RosterChoices


@dataclass(frozen=True, repr=False)
class RosterDraft:
    """An uploaded file and the answers so far. The session holds it, so that its preview has an address for Back."""

    data: bytes
    stated: RosterChoices
    forget: bool
    id: str = field(default_factory=secrets.token_urlsafe)
