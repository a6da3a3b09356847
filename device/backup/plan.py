"""backup.json: where backups go, for which passphrase, and how the last one went."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from device.files import write_private
from device.store.versioned import read_versioned

VERSION = 1


@dataclass(frozen=True)
class Plan:
    """Where the scheduled backups go, and how many are kept."""

    destination: Annotated[str, Field(pattern="^/")]
    keep: Annotated[int, Field(ge=1)]
    same_disk: bool
    recipient: Annotated[str, Field(pattern="^([0-9a-fA-F]{2})*$")]
    """In hex, sealed under the device key, so that whoever edits the card cannot redirect backups to their own key."""
    last: Annotated[float, Field(ge=0)]
    """When a backup last succeeded."""
    failure: str | None = None

    def save(self, path: Path) -> None:
        write_private(path, json.dumps({"version": VERSION, **asdict(self)}, indent=2).encode())

    @classmethod
    def load(cls, path: Path) -> Plan | None:
        return read_versioned(path, cls, VERSION, "run `doorvault backup setup` again")


NO_PLAN = Plan("", 0, False, "", 0.0)
"""In the manifest of a backup that was downloaded from a door which makes no nightly ones."""
