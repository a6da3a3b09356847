"""Keypads and fob readers that pose as USB keyboards, through evdev."""

import errno
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from firmware_bridge.base import HardwareError, KeyEntry

MAX_ENTRY = 64
STALE_SECONDS = 5.0
RECONNECT_SECONDS = 1.0
READER_SECONDS_A_KEY = 0.05
"""A fob reader sends its keys faster than this on average. Twenty keys a second is beyond anyone at a keypad."""
READER_FEWEST_KEYS = 5
"""The fewest keys that count as a fob. A hand that is laid on the keypad can press a few keys at once."""
READER_PAUSE_SECONDS = 0.25
"""A longer pause is no part of one fob's number. It ends the number of a reader that sends no Enter."""

# From linux/input-event-codes.h, where each row of keys is numbered from left to right.
EV_SYN, EV_KEY = 0, 1
SYN_DROPPED = 3
RELEASED, PRESSED = 0, 1
ROWS = {2: "1234567890", 16: "QWERTYUIOP", 30: "ASDFGHJKL", 44: "ZXCVBNM", 71: "789", 75: "456", 79: "1230"}
CHARACTERS = {first + offset: character for first, row in ROWS.items() for offset, character in enumerate(row)}
ENTER = (28, 96, 15)  # main, number pad, and the Tab that some readers send instead
CLEAR = (1, 55)  # Esc, and the number pad's *
BACKSPACE = 14
SHIFT = (42, 54)
TOP_ROW = range(2, 12)

# What each key writes, without Shift and with it. Letters are taken as capitals either way.
US = {
    **{code: character * 2 for code, character in CHARACTERS.items()},
    **dict(zip(TOP_ROW, ("1!", "2@", "3#", "4$", "5%", "6^", "7&", "8*", "9(", "0)"), strict=True)),
    **{12: "-_", 13: "=+", 39: ";:", 51: ",<", 52: ".>", 53: "/?", 57: "  ", 74: "--", 83: "..", 98: "//"},
}
AZERTY = US | {
    **dict(zip(TOP_ROW, ("&1", "?2", '"3', "'4", "(5", "-6", "?7", "_8", "?9", "?0"), strict=True)),  # ? for an accent
    **{12: "))", 16: "AA", 17: "ZZ", 30: "QQ", 44: "WW", 39: "MM", 40: "?%", 50: ",?", 51: ";.", 52: ":/", 53: "!?"},
}

FAULTS = {
    errno.EACCES: "may not be opened: add this user to the input group",
    errno.EBUSY: "is in use: stop the other program that has grabbed it",
}


class KeyPress(NamedTuple):
    """One key that went down."""

    code: int
    shifted: bool
    at: float


class KeyDecoder:
    """Turns input events into entries, without I/O."""

    def __init__(self) -> None:
        self._keys: list[KeyPress] = []
        self._burst = 0
        """Where in `_keys` the keys since the last pause begin."""
        self._spoilt = False
        """Keys were lost, or there were too many, so the rest of this entry must not be taken for a code."""
        self._burst_spoilt = False
        self._shifts: set[int] = set()
        self._typed_at = 0.0

    @property
    def holds_a_fob(self) -> bool:
        """Whether the keys since the last pause came at a reader's speed. Whatever was typed before does not matter."""
        burst = self._keys[self._burst :]
        count = len(_text(burst))
        return (
            count >= READER_FEWEST_KEYS
            and burst[-1].at - burst[0].at < READER_SECONDS_A_KEY * len(burst)
            and not self._burst_spoilt
        )

    def feed(self, kind: int, code: int, value: int, at: float) -> KeyEntry | None:
        """Take one event, and return the entry that it, or the pause before it, completes."""
        if (kind, code) == (EV_SYN, SYN_DROPPED):
            self._spoil()
            self._shifts, self._typed_at = set(), at
        elif kind == EV_KEY and code in SHIFT:
            (self._shifts.discard if value == RELEASED else self._shifts.add)(code)
        elif (kind, value) == (EV_KEY, PRESSED):
            pause, self._typed_at = abs(at - self._typed_at), at
            earlier = self.pause() if pause > READER_PAUSE_SECONDS else None
            if code in CLEAR or pause > STALE_SECONDS:
                self._clear()
            if code in ENTER:
                return earlier or self._enter()
            self._press(KeyPress(code, bool(self._shifts), at))
            return earlier
        return None

    def pause(self) -> KeyEntry | None:
        """No key has come for a while. Return the fob that came before, if one did."""
        if self.holds_a_fob:
            return self._enter()
        self._burst, self._burst_spoilt = len(self._keys), False
        return None

    def _press(self, key: KeyPress) -> None:
        if key.code == BACKSPACE:
            del self._keys[-1:]
            self._burst = min(self._burst, len(self._keys))
        elif key.code in AZERTY:
            self._keys.append(key)
        if len(_text(self._keys)) > MAX_ENTRY or len(self._keys) > 2 * MAX_ENTRY:
            if self._burst:
                self._keys, self._burst, self._spoilt = self._keys[self._burst :], 0, True
            else:
                self._spoil()

    def _enter(self) -> KeyEntry | None:
        fast = self.holds_a_fob
        keys = self._keys[self._burst :] if fast else [] if self._spoilt else self._keys
        self._clear()
        return KeyEntry(_text(keys), fast, _written(keys)) if _text(keys) else None

    def _spoil(self) -> None:
        self._clear()
        self._spoilt = self._burst_spoilt = True

    def _clear(self) -> None:
        self._keys, self._burst, self._spoilt, self._burst_spoilt = [], 0, False, False


def _text(keys: Sequence[KeyPress]) -> str:
    return "".join(CHARACTERS.get(key.code, "") for key in keys)


def _written(keys: Sequence[KeyPress]) -> str:
    """A reader that is set to AZERTY holds Shift for its digits. If it uses the number pad, its A comes as a Q."""
    top_row = [key.shifted for key in keys if key.code in TOP_ROW]
    letters = set(_text(keys)) - set("0123456789")
    azerty = sum(top_row) > len(top_row) / 2 if top_row else "Q" in letters and letters <= set("QBCDEF")
    return "".join((AZERTY if azerty else US).get(key.code, "??")[key.shifted] for key in keys)


class UsbKeypad:
    """A `Keypad`. A path under /dev/input/by-id stays the same when it is plugged in again."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._device: Any = None
        self._typing = KeyDecoder()
        self._fault = ""
        self._retry_at = self._read_at = 0.0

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

    def deadline(self) -> float | None:
        return self._read_at + READER_PAUSE_SECONDS if self._typing.holds_a_fob else None

    def entries(self) -> list[KeyEntry]:
        if self._device is None:
            if time.monotonic() < self._retry_at:
                raise HardwareError(self._fault)
            self.open()
        now = time.monotonic()
        try:
            events = list(self._device.read())
        except BlockingIOError:
            entry = self._typing.pause() if now >= self._read_at + READER_PAUSE_SECONDS else None
            return [entry] if entry else []
        except OSError as error:
            raise self._failed(error) from error
        self._read_at = time.monotonic()
        typed = [self._typing.feed(event.type, event.code, event.value, event.timestamp()) for event in events]
        return [entry for entry in typed if entry]

    def _failed(self, error: OSError) -> HardwareError:
        self.close()
        fault = FAULTS.get(error.errno or 0, "is not there: plug it in, or correct its path in the settings")
        self._fault, self._retry_at = f"The keypad {self._path} {fault}", time.monotonic() + RECONNECT_SECONDS
        return HardwareError(self._fault)
