"""Keypads and fob readers that pose as USB keyboards, through evdev."""

import errno
import time
from typing import Any

from firmware_bridge.base import HardwareError, KeyEntry

MAX_ENTRY = 64
STALE_SECONDS = 5.0
RECONNECT_SECONDS = 1.0
READER_SECONDS_A_KEY = 0.05
"""A fob reader sends its keys faster than this on average. Twenty keys a second is beyond anyone at a keypad."""
READER_FEWEST_KEYS = 5
"""The fewest keys that count as a fob. A hand that is laid on the keypad can press a few keys at once."""

# From linux/input-event-codes.h, where each row of keys is numbered from left to right.
EV_SYN, EV_KEY = 0, 1
SYN_DROPPED = 3
PRESSED = 1
ROWS = {2: "1234567890", 16: "QWERTYUIOP", 30: "ASDFGHJKL", 44: "ZXCVBNM", 71: "789", 75: "456", 79: "1230"}
CHARACTERS = {first + offset: character for first, row in ROWS.items() for offset, character in enumerate(row)}
ENTER = (28, 96)  # main and number pad
CLEAR = (1, 55)  # Esc, and the number pad's *
BACKSPACE = 14

FAULTS = {
    errno.EACCES: "may not be opened: add this user to the input group",
    errno.EBUSY: "is in use: stop the other program that has grabbed it",
}


class KeyDecoder:
    """Turns input events into entries, without I/O."""

    def __init__(self) -> None:
        # None once the entry is invalid, so that its remaining keys cannot be taken for a code.
        self._text: str | None = ""
        self._began_at = self._typed_at = 0.0

    def feed(self, kind: int, code: int, value: int, at: float) -> KeyEntry | None:
        """Take one event, and return the entry that it completes."""
        if (kind, code) == (EV_SYN, SYN_DROPPED):
            self._text, self._typed_at = None, at
        if (kind, value) != (EV_KEY, PRESSED):
            return None
        if code in CLEAR or abs(at - self._typed_at) > STALE_SECONDS:
            self._text = ""
        last_key, self._typed_at = self._typed_at, at
        if code in ENTER:
            entry, self._text = self._text, ""
            if not entry:
                return None
            fast = len(entry) >= READER_FEWEST_KEYS and last_key - self._began_at < READER_SECONDS_A_KEY * len(entry)
            return KeyEntry(entry, fast)
        if self._text == "":
            self._began_at = at
        if self._text is not None:
            text = self._text[:-1] if code == BACKSPACE else self._text + CHARACTERS.get(code, "")
            self._text = text if len(text) <= MAX_ENTRY else None
        return None


class UsbKeypad:
    """A `Keypad`. A path under /dev/input/by-id stays the same when it is plugged in again."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._device: Any = None
        self._typing = KeyDecoder()
        self._fault = ""
        self._retry_at = 0.0

    def open(self) -> None:
        try:
            import evdev
        except ImportError as error:
            raise HardwareError("The keypad needs evdev: install python3-evdev with apt") from error
        self.close()
        try:
            self._device = evdev.InputDevice(self._path)
            self._device.grab()  # or whoever is outside would be typing at the Pi's login prompt
        except OSError as error:
            raise self._failed(error) from error

    def close(self) -> None:
        if self._device is not None:
            self._device.close()
        self._device, self._typing = None, KeyDecoder()

    def fileno(self) -> int | None:
        return None if self._device is None else self._device.fd

    def entries(self) -> list[KeyEntry]:
        if self._device is None:
            if time.monotonic() < self._retry_at:
                raise HardwareError(self._fault)
            self.open()
        try:
            events = list(self._device.read())
        except BlockingIOError:
            return []
        except OSError as error:
            raise self._failed(error) from error
        typed = [self._typing.feed(event.type, event.code, event.value, event.timestamp()) for event in events]
        return [entry for entry in typed if entry]

    def _failed(self, error: OSError) -> HardwareError:
        self.close()
        fault = FAULTS.get(error.errno or 0, "is not there: plug it in, or correct its path in the settings")
        self._fault, self._retry_at = f"The keypad {self._path} {fault}", time.monotonic() + RECONNECT_SECONDS
        return HardwareError(self._fault)
