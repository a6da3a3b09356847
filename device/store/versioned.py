"""The JSON files in the state folder. Each states its version, so that an older doorvault does not misread it."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from device.errors import DoorvaultError
from device.store.keys.derived import Damaged

Contents = TypeVar("Contents")


def read_versioned(path: Path, kind: type[Contents], newest: int, remedy: str) -> Contents | None:
    """None if there is no file. Raises Damaged, with the `remedy`, if it does not hold a `kind`."""
    try:
        text = path.read_bytes()
        if json.loads(text)["version"] > newest:
            raise DoorvaultError(f"{path.name} was written by a newer doorvault; upgrade doorvault")
        return TypeAdapter(kind).validate_json(text, strict=True)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Damaged(f"{path.name} is damaged; {remedy}") from None
