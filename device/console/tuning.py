"""Reads and changes the tunable settings in the settings file."""

import operator
import threading
from collections.abc import Mapping

import tomlkit
from pydantic import ValidationError

from device.console.field_errors import Invalid
from device.files import write_private
from device.schema.events import Kind
from device.schema.message import Seen
from device.service.conflicts import Stricter, merge
from device.service.service import Service
from device.settings import Settings, read_settings
from device.settings.tunable import SECTIONS, Tunable, tunable
from device.store.folder import Folder

STRICTER: Stricter = dict.fromkeys(SECTIONS, operator.lt) | dict.fromkeys(("demand_face", "seconds"), operator.gt)

_changing = threading.Lock()


def read(folder: Folder) -> Tunable:
    return tunable(read_settings(folder.settings))


def change(folder: Folder, door: Service, wanted: Mapping[str, float | None], seen: Seen | None = None) -> Tunable:
    """The file keeps its comments, and is written only if the daemon would accept it."""
    with _changing:
        present = read(folder).as_json()
        given = {name: value for name, value in wanted.items() if value is not None}
        _write(folder, door, present, merge(given, seen or {}, present, STRICTER))
        door.lock.apply_settings()
        return read(folder)


def _write(folder: Folder, door: Service, present: Mapping[str, float], edited: Mapping[str, float]) -> None:
    if changes := {name: value for name, value in edited.items() if value != present[name]}:
        document = tomlkit.parse(folder.settings.read_text("utf-8-sig"))
        for name, value in changes.items():
            document.setdefault(SECTIONS[name], {})[name] = value
        try:
            Settings.model_validate(document.unwrap())
        except ValidationError as error:
            raise Invalid(error, nested=True) from None
        door.log.note(
            Kind.SETTINGS_CHANGED, ", ".join(f"{SECTIONS[name]}.{name} = {changes[name]:g}" for name in changes)
        )
        write_private(folder.settings, tomlkit.dumps(document).encode())
