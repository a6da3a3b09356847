"""backup.json: where backups go, for which passphrase, and how the last one went."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from device.errors import DoorvaultError
from device.files import write_private

VERSION = 1


@dataclass(frozen=True)
class Plan:
    """Where the scheduled backups go, and how many are kept."""

    destination: str
    keep: int
    same_disk: bool
    recipient: str
    """In hex, sealed under the device key, so that whoever edits the card cannot redirect backups to their own key."""
    last: float
    """When a backup last succeeded."""
    failure: str | None = None

    def save(self, path: Path) -> None:
        write_private(path, json.dumps({"version": VERSION, **asdict(self)}, indent=2).encode())

    @classmethod
    def load(cls, path: Path) -> Plan | None:
        try:
            fields = json.loads(path.read_bytes())
            if fields.pop("version") > VERSION:
                raise DoorvaultError(f"{path} was written by a newer doorvault; upgrade doorvault")
            plan = cls(**fields)
            if plan.keep >= 1 and plan.last >= 0 and Path(plan.destination).is_absolute():
                bytes.fromhex(plan.recipient)
                return plan
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, KeyError, AttributeError):
            pass
        raise DoorvaultError(f"{path} is damaged; run `doorvault backup setup` again")


NO_PLAN = Plan("", 0, False, "", 0.0)
"""In the manifest of a backup that was downloaded from a door which makes no nightly ones."""
