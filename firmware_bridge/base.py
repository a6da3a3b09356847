"""What the door needs from its hardware, whatever the make.

Readers, cameras and keypads reconnect by themselves. While one is out of order its calls raise `HardwareError`; keep
calling, and it works again when it is back. That holds after a failed `open()` too, so always `close()`.
"""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Literal, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]


class HardwareError(Exception):
    """A device is out of order. The message is one line, and names the cause and the remedy."""


class BadCapture(HardwareError):
    """A touch gave no image, although the reader still works. Ask the person to touch again."""


class Cue(Enum):
    """A signal to the person at the door, such as "touch again" or "come in"."""

    IDLE = auto()
    WAIT = auto()
    LOOK = auto()
    TOUCH_AGAIN = auto()
    GRANTED = auto()
    REFUSED = auto()
    TOO_SOON = auto()
    FAULT = auto()


class FingerReader(Protocol):
    """A fingerprint sensor. Use it from one thread that may block: finding a lost sensor takes seconds."""

    dpi: int
    shape: tuple[int, int]
    """Rows and columns of a whole image. Some sensors reveal it only with their first, so read it after a yield."""

    def open(self) -> None: ...

    def close(self) -> None: ...

    def touched(self) -> bool:
        """Poll once, and capture an image if a finger is there. Poll until False to wait for the lift."""

    def rows(self) -> Iterator[Image]:
        """Download the captured image, yielding the top part received so far; the last yield is the whole image.

        The caller may stop early. A serial sensor sends the rest regardless, and until it has, `touched()` stays True
        and the newest cue waits: so signal before downloading.
        """

    def signal(self, cue: Cue) -> None:
        """Show a cue on the sensor's light, if it has one. Never raises."""


class NoReader:
    """The `FingerReader` of a door that has none. It always works, and is never touched."""

    dpi = 500
    shape = (0, 0)

    def open(self) -> None:
        """There is nothing to open."""

    def close(self) -> None:
        """There is nothing to close."""

    def touched(self) -> bool:
        return False

    def rows(self) -> Iterator[Image]:
        return iter(())

    def signal(self, cue: Cue) -> None:
        """There is no light."""


class Camera(Protocol):
    """A camera that gives a fresh frame on request."""

    def open(self) -> None: ...

    def close(self) -> None: ...

    def frame(self, timeout: float) -> Image:
        """Return an RGB frame taken after this call began, or raise `HardwareError` within `timeout` seconds."""


@dataclass(frozen=True, repr=False)
class KeyEntry:
    """A code or a fob, as a keypad or a reader sent it."""

    text: str
    """The digits and capital letters on the keys of a US keyboard that were pressed."""
    at_machine_speed: bool
    written: str = field(default="", compare=False)
    """What a reader meant by those keys: with its punctuation, and in its own keyboard layout."""
    card: int | None = None
    """The number in a Wiegand frame. Such an entry has no text."""


class Keypad(Protocol):
    """A keypad or a fob reader."""

    def open(self) -> None: ...

    def close(self) -> None: ...

    def fileno(self) -> int | None:
        """Readable when keys are waiting. None while unplugged, and it may differ afterwards."""

    def deadline(self) -> float | None:
        """The monotonic time at which silence will complete an entry, so that `entries()` is due."""

    def entries(self) -> list[KeyEntry]:
        """Return the entries completed since the last call. Never blocks."""


class Output(StrEnum):
    """An output pin. True means that the lock is released, the buzzer sounds or the light is on."""

    LOCK = auto()
    BUZZER = auto()
    LIGHT = auto()


class Input(StrEnum):
    """An input pin. True means that a button is pressed, the door or case is open, or there is a fire or a touch."""

    EXIT = auto()
    DOOR = auto()
    TAMPER = auto()
    FIRE = auto()
    TOUCH = auto()
    DOORBELL = auto()


@dataclass(frozen=True)
class Line:
    """How one signal is wired. `number` is the GPIO (BCM) number, not the position on the header."""

    number: int
    active_low: bool = False
    bias: Literal["pull-up", "pull-down", "none"] = "none"


class Pins(Protocol):
    """The door's wires, as logical values. Safe to share between threads."""

    def open(self) -> None:
        """Take the lines, with every output False from the first instant."""

    def close(self) -> None:
        """Set every output False and give the lines back."""

    def set(self, output: Output, value: bool) -> None:
        """Does nothing if the output is not wired."""

    def get(self, name: Input) -> bool:
        """The debounced value; False if the input is not wired."""

    def fileno(self) -> int:
        """Readable when `changes()` has something."""

    def changes(self) -> list[tuple[Input, bool]]:
        """Return the debounced changes since the last call, oldest first. Never blocks."""


class NoPins:
    """The `Pins` of a machine that has no line to work, such as a hub. It needs no GPIO chip."""

    _never_readable = -1

    def open(self) -> None:
        self._never_readable = os.eventfd(0, os.EFD_CLOEXEC)

    def close(self) -> None:
        if self._never_readable >= 0:
            os.close(self._never_readable)
        self._never_readable = -1

    def set(self, output: Output, value: bool) -> None:
        """No output is wired."""

    def get(self, name: Input) -> bool:
        return False

    def fileno(self) -> int:
        return self._never_readable

    def changes(self) -> list[tuple[Input, bool]]:
        return []


Device = TypeVar("Device", bound=FingerReader | Camera | Keypad | Pins)


@contextmanager
def opened(device: Device) -> Iterator[Device]:
    """Opens a device for the length of a block. It is closed even if it fails to open."""
    with closing(device):
        device.open()
        yield device
