"""A Wiegand card reader or keypad on two GPIO lines.

A pulse on D0 is a 0, a pulse on D1 is a 1, and silence ends a frame. A pulse lasts under 100 µs, far too short for
Python to watch. So the kernel records each edge with its time, and frames are told apart by those times afterwards.
"""

import time
from typing import TYPE_CHECKING

from firmware_bridge.base import HardwareError, KeyEntry
from firmware_bridge.gpio import explained, request_lines
from firmware_bridge.keypad import CHARACTERS, CLEAR, ENTER, EV_KEY, PRESSED, RECONNECT_SECONDS, KeyDecoder
from firmware_bridge.wiegand import NUMBER_BITS, Card

if TYPE_CHECKING:
    import gpiod

FRAME_GAP_SECONDS = 0.025
BUFFERED_EDGES = 1024
"""The kernel's limit. Its default for two lines, 32, would lose the start of a 34-bit card."""
STUCK_SECONDS = 3.0
DIGIT_CODES = {int(character): code for code, character in CHARACTERS.items() if character.isdigit()}
KEY_CODES = DIGIT_CODES | {10: CLEAR[0], 11: ENTER[0]}
"""The keyboard's key for each key of a Wiegand keypad, on which 10 is * and 11 is #."""


class WiegandDecoder:
    """Turns timed pulses into entries, without I/O. A frame of the wrong length or parity is noise, and is dropped."""

    def __init__(self, keys: bool) -> None:
        self._takes_keys = keys
        self._typing = KeyDecoder()
        self._length = self._frame = 0
        self._pulsed_at = 0.0

    @property
    def frame_ends(self) -> float | None:
        """When the frame that is arriving will be whole, unless another pulse comes."""
        return self._pulsed_at + FRAME_GAP_SECONDS if self._length else None

    def pulse(self, bit: int, at: float) -> KeyEntry | None:
        """Take one pulse, and return the entry that the silence before it completed."""
        entry = self.silence(at)
        self._length, self._pulsed_at = self._length + 1, at
        self._frame = (self._frame << 1 | bit) % 2 ** max(NUMBER_BITS)
        return entry

    def silence(self, until: float) -> KeyEntry | None:
        if (ends := self.frame_ends) is None or until < ends:
            return None
        length, frame, self._length, self._frame = self._length, self._frame, 0, 0
        if card := Card.from_frame(length, frame):
            self._typing = KeyDecoder()  # What a passer-by typed must not spoil the PIN that follows.
            return KeyEntry("", at_machine_speed=True, card=card.data)
        is_key = length == 4 or (length == 8 and frame >> 4 == ~frame & 0xF)
        if self._takes_keys and is_key and (code := KEY_CODES.get(frame & 0xF)):
            typed = self._typing.feed(EV_KEY, code, PRESSED, self._pulsed_at)
            return typed and KeyEntry(typed.text, at_machine_speed=False)
        return None


class WiegandReader:
    """A `Keypad`. Its lines idle high, or low if the level shifter is `inverted`."""

    def __init__(self, d0: int, d1: int, *, keys: bool, inverted: bool = False, chip: str | None = None) -> None:
        self._bits = {d0: 0, d1: 1}
        self._keys, self._inverted, self._chip = keys, inverted, chip
        self._request: gpiod.LineRequest | None = None
        self._decoder = WiegandDecoder(keys)
        self._idle_at = self._retry_at = 0.0
        self._fault = ""

    def open(self) -> None:
        self.close()
        self._request = request_lines(self._chip, self._line_settings, BUFFERED_EDGES)
        self._idle_at = time.monotonic()

    def close(self) -> None:
        if self._request is not None:
            self._request.release()
        self._request, self._decoder = None, WiegandDecoder(self._keys)

    def fileno(self) -> int | None:
        return None if self._request is None else self._request.fd

    def deadline(self) -> float | None:
        return self._decoder.frame_ends

    def entries(self) -> list[KeyEntry]:
        if self._request is None and time.monotonic() < self._retry_at:
            raise HardwareError(self._fault)
        try:
            if self._request is None:
                self.open()
            with explained():
                entries, stuck = self._read(), self._stuck_line()
        except HardwareError as error:
            self.close()
            self._fault, self._retry_at = str(error), time.monotonic() + RECONNECT_SECONDS
            raise
        if stuck is not None and not entries:
            raise HardwareError(
                f"The Wiegand line on GPIO {stuck} never idles: check the reader's power, its wires and `inverted`"
            )
        return entries

    def _line_settings(self) -> "dict[int, gpiod.LineSettings]":
        import gpiod
        from gpiod.line import Bias, Direction, Edge

        # The kernel reports edges after applying active_low, so a rising edge is the start of a pulse.
        settings = gpiod.LineSettings(
            direction=Direction.INPUT, edge_detection=Edge.RISING, active_low=not self._inverted, bias=Bias.PULL_UP
        )
        return dict.fromkeys(self._bits, settings)

    def _read(self) -> list[KeyEntry]:
        assert self._request
        # The time is taken first: every edge before it is then in the kernel's buffer, however late this thread runs.
        now, entries = time.monotonic(), []
        for _ in range(BUFFERED_EDGES):
            if not self._request.wait_edge_events(0):
                entries.append(self._decoder.silence(now))
                break
            for edge in self._request.read_edge_events():
                entries.append(self._decoder.pulse(self._bits[edge.line_offset], edge.timestamp_ns / 1e9))
        return [entry for entry in entries if entry]

    def _stuck_line(self) -> int | None:
        from gpiod.line import Value

        assert self._request
        active = [line for line in self._bits if self._request.get_value(line) is Value.ACTIVE]
        if not active:
            self._idle_at = time.monotonic()
        return active[0] if time.monotonic() - self._idle_at > STUCK_SECONDS and active else None
