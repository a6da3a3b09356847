"""The settings that may be changed from afar. Wiring is not among them: a wrong pin can leave the door unlocked."""

from __future__ import annotations

import operator
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import tomlkit
from pydantic import ValidationError

from device.errors import DoorvaultError
from device.service.conflicts import Seen, Stricter, merge
from device.settings import Settings, read_settings
from device.store.folder import Folder, write_private

if TYPE_CHECKING:
    from device.service.service import Service

TUNABLE: dict[str, tuple[str, type]] = {
    "false_accept_rate": ("recognition", float),
    "demand_face": ("recognition", float),
    "unlock_seconds": ("door", float),
    "held_open_seconds": ("door", float),
    "failures": ("lockout", int),
    "seconds": ("lockout", float),
}
STRICTER: Stricter = dict.fromkeys(TUNABLE, operator.lt) | dict.fromkeys(("demand_face", "seconds"), operator.gt)

_changing = threading.Lock()


def read(folder: Folder) -> dict[str, Any]:
    settings = read_settings(folder.settings)
    return {name: getattr(getattr(settings, section), name) for name, (section, _) in TUNABLE.items()}


def change(
    folder: Folder, door: Service, wanted: Mapping[str, float | None], seen: Seen | None = None
) -> dict[str, Any]:
    """The file keeps its comments, and is written only if the daemon would accept it."""
    with _changing:
        present = read(folder)
        given = {name: value for name, value in wanted.items() if value is not None}
        return _write(folder, door, present, merge(given, seen or {}, present, STRICTER))


def _write(folder: Folder, door: Service, present: dict[str, Any], edited: Mapping[str, float]) -> dict[str, Any]:
    if changes := {name: value for name, value in edited.items() if value != present[name]}:
        document = tomlkit.parse(folder.settings.read_text("utf-8-sig"))
        for name, value in changes.items():
            document.setdefault(TUNABLE[name][0], {})[name] = value
        try:
            Settings.model_validate(document.unwrap())
        except ValidationError as error:
            raise DoorvaultError(f"{error.errors()[0]['loc'][-1]}: {error.errors()[0]['msg']}") from None
        door.note("settings-changed", ", ".join(f"{TUNABLE[name][0]}.{name} = {changes[name]:g}" for name in changes))
        write_private(folder.settings, tomlkit.dumps(document).encode())
    return present | changes
