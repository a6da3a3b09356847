"""A stand-in for python-evdev, which reads the rig's keypad."""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import doorvault_rig

_EVENT = struct.Struct("dHHi")


@dataclass
class InputEvent:
    """Stands in for `evdev.InputEvent`."""

    _at: float
    type: int
    code: int
    value: int

    def timestamp(self) -> float:
        return self._at


class InputDevice:
    """Stands in for `evdev.InputDevice`."""

    def __init__(self, dev: str) -> None:
        self._board = "fob_reader" if "fob-reader" in dev else "keyboard"
        self._connection, self._reader = doorvault_rig.open_device(self._board, "open", dev)
        self.fd = self._connection.fileno()
        os.set_blocking(self.fd, False)

    def grab(self) -> None:
        doorvault_rig.call(self._board, "grab", self._reader)

    def read(self) -> Iterator[InputEvent]:
        """Up to 64 events; `BlockingIOError`, once iterated, if there are none."""
        for fields in _EVENT.iter_unpack(doorvault_rig.read_events(self._connection, 64 * _EVENT.size)):
            yield InputEvent(*fields)

    def close(self) -> None:
        self._connection.close()
        self.fd = -1
