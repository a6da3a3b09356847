"""The settings that the console may change. Wiring is not among them: a wrong pin can leave the door unlocked."""

from __future__ import annotations

import operator
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

import tomlkit
from pydantic import ConfigDict, ValidationError

from device.errors import DoorvaultError
from device.files import write_private
from device.schema.events import Kind
from device.schema.message import Message, Seen
from device.service.conflicts import Stricter, merge
from device.settings import Settings, read_settings
from device.store.folder import Folder

if TYPE_CHECKING:
    from device.service.service import Service


class Tunable(Message):
    """The settings that the console can change."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    false_accept_rate: float | None = None
    demand_face: float | None = None
    unlock_seconds: float | None = None
    held_open_seconds: float | None = None
    failures: int | None = None
    seconds: float | None = None


SECTIONS = dict(zip(Tunable.model_fields, ["recognition"] * 2 + ["door"] * 2 + ["lockout"] * 2, strict=True))
STRICTER: Stricter = dict.fromkeys(SECTIONS, operator.lt) | dict.fromkeys(("demand_face", "seconds"), operator.gt)

_changing = threading.Lock()


def read(folder: Folder) -> Tunable:
    settings = read_settings(folder.settings)
    return Tunable(**{name: getattr(getattr(settings, section), name) for name, section in SECTIONS.items()})


def change(folder: Folder, door: Service, wanted: Mapping[str, float | None], seen: Seen | None = None) -> Tunable:
    """The file keeps its comments, and is written only if the daemon would accept it."""
    with _changing:
        present = read(folder).as_json()
        given = {name: value for name, value in wanted.items() if value is not None}
        _write(folder, door, present, merge(given, seen or {}, present, STRICTER))
        return read(folder)


def _write(folder: Folder, door: Service, present: Mapping[str, float], edited: Mapping[str, float]) -> None:
    if changes := {name: value for name, value in edited.items() if value != present[name]}:
        document = tomlkit.parse(folder.settings.read_text("utf-8-sig"))
        for name, value in changes.items():
            document.setdefault(SECTIONS[name], {})[name] = value
        try:
            Settings.model_validate(document.unwrap())
        except ValidationError as error:
            raise DoorvaultError(f"{error.errors()[0]['loc'][-1]}: {error.errors()[0]['msg']}") from None
        door.log.note(
            Kind.SETTINGS_CHANGED, ", ".join(f"{SECTIONS[name]}.{name} = {changes[name]:g}" for name in changes)
        )
        write_private(folder.settings, tomlkit.dumps(document).encode())
