"""The simulated devices behind the stand-in libraries: a GPIO chip, a camera, the clocks and a keyboard."""

import errno
import os
import struct
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Literal

import cv2
import numpy as np

from firmware_bridge.base import Image
from firmware_bridge.clock import Reading
from firmware_bridge.discovery import Attached
from firmware_bridge.keypad import ENTER, EV_KEY, EV_SYN, SHIFT, US

EMPTY_SCENE = 110  # the grey of a wall
HAND_SECONDS_A_KEY, READER_SECONDS_A_KEY = 0.3, 0.016
FRAME_PAUSE_SECONDS = 0.05


class Handle:
    """A process's open device. Events go down it, and it ends when the process closes it or dies."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @property
    def held(self) -> bool:
        # The holder never writes, so a readable connection means that it has gone.
        return not self._connection.closed and not self._connection.poll()

    def push(self, event: bytes) -> None:
        os.set_blocking(self._connection.fileno(), False)
        with suppress(OSError):  # like the kernel, drop what nobody reads
            os.write(self._connection.fileno(), event)

    def close(self) -> None:
        self._connection.close()


def _error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


@dataclass
class LineClaim:
    """A process's request for one GPIO line, with the settings that it asked for."""

    handle: Handle
    output: bool
    active_low: bool
    pull_up: bool
    pull_down: bool
    rising: bool
    falling: bool
    buffered: int
    """How many edges the kernel keeps for the request. Beyond that, it drops the oldest."""
    debounce: float
    value: bool


class Chip:
    """A simulated GPIO chip.

    Each input is a switch to ground, and each output keeps its level when its process dies.
    """

    def __init__(self) -> None:
        self.history: list[tuple[float, int, bool]] = []
        """Time, line and level of every change that was driven."""
        self.levels: dict[int, bool] = {}
        self._grounded: set[int] = set()
        self._quiet_at = 0.0
        self._claims: dict[int, LineClaim] = {}
        self.mutex = threading.RLock()

    def held(self, line: int) -> bool:
        with self.mutex:
            return line in self._claims and self._claims[line].handle.held

    def freed_level(self, line: int) -> bool | None:
        """The level that a freed line takes under strict_gpiod, as an input with its last bias. None if it floats."""
        with self.mutex:
            claim = self._claims[line]
            return claim.pull_up if claim.pull_up or claim.pull_down else None

    def request(self, handle: Handle, lines: dict[int, dict]) -> None:
        with self.mutex:
            if any(self.held(line) for line in lines):
                raise _error(errno.EBUSY)
            for line, settings in lines.items():
                claim = self._claims[line] = LineClaim(handle, **settings)
                if claim.output:
                    self.write(line, claim.value)
                else:
                    self.levels.pop(line, None)

    def write(self, line: int, value: bool) -> None:
        with self.mutex:
            if not self._claims[line].output:
                raise _error(errno.EPERM)
            level = value != self._claims[line].active_low
            if self.levels.get(line) != level:
                self.history.append((time.monotonic(), line, level))
                self.levels[line] = level

    def read(self, line: int) -> bool:
        with self.mutex:
            claim = self._claims[line]
            level = self.levels[line] if claim.output else claim.pull_up and line not in self._grounded
            return level != claim.active_low

    def switch(self, line: int, closed: bool) -> None:
        """Move a switch, and leave it to settle."""
        with self.mutex:
            watched = self.held(line) and not self._claims[line].output
            before = watched and self.read(line)
            (self._grounded.add if closed else self._grounded.discard)(line)
            if watched and self.read(line) != before and self._reports(line, not before):
                self._claims[line].handle.push(struct.pack("QH?", time.monotonic_ns(), line, not before))

    def pulses(self, lines: Sequence[int], width: float, interval: float) -> None:
        """Ground each of these lines in turn, as a Wiegand reader does. The timestamps are spaced; the call is not."""
        with self.mutex:
            began = max(time.monotonic(), self._quiet_at)
            self._quiet_at = began + len(lines) * interval + FRAME_PAUSE_SECONDS
            edges = [
                (line, struct.pack("QH?", int((began + place * interval + after) * 1e9), line, rising))
                for place, line in enumerate(lines)
                if self.held(line) and width >= self._claims[line].debounce
                for after, rising in ((0, self._claims[line].active_low), (width, not self._claims[line].active_low))
                if self._reports(line, rising)
            ]
            if edges:
                claim = self._claims[edges[0][0]]
                claim.handle.push(b"".join(edge for _, edge in edges[-claim.buffered :]))

    def _reports(self, line: int, rising: bool) -> bool:
        return self._claims[line].rising if rising else self._claims[line].falling

    def glitch(self, line: int, seconds: float) -> None:
        """A pulse said to last this long. It is seen only if it outlasts the debounce period that was asked for."""
        with self.mutex:
            if self.held(line) and seconds >= self._claims[line].debounce:
                closed = line in self._grounded
                self.switch(line, not closed)
                self.switch(line, closed)


class Scene:
    """A simulated camera, and the picture or clip in front of it."""

    def __init__(self) -> None:
        self.picture: Image | None = None
        self.clip: tuple[Image, float, float] | None = None
        """Frames, their rate, and when the first is due. The last one stays."""
        self.state: Literal["working", "hung", "frozen", "busy", "dead"] = "working"
        """A hung camera gives no frame, a frozen one also stops its whole process, and a busy one is another's."""
        self.rotation = 0
        """How the camera is mounted: the clockwise turn, in degrees, that would make its frames upright."""
        self.sensor_share = 0.0
        """The share of the sensor's width that the chosen mode sees."""
        self.autofocus = True
        self.controls: dict[str, object] = {}
        self.opens = 0
        self.frames = 0
        self.mutex = threading.RLock()

    def present(self) -> bool:
        return self.state != "dead"

    def open(self) -> bool:
        """Reopening cures a hang. Returns whether the lens can focus."""
        if self.state in ("hung", "frozen"):
            self.state = "working"
        self.opens += 1
        if self.state == "busy":
            raise _error(errno.EBUSY)
        return self.autofocus

    def freezes(self) -> bool:
        return self.state == "frozen"

    def use_sensor(self, share: float) -> None:
        self.sensor_share = share

    def control(self, controls: dict[str, object]) -> None:
        self.controls |= controls

    def expose(self, width: int, height: int) -> Image | None:
        """The picture in the middle of an RGB frame, shrunk to fit, as a clip is enlarged; None if no frame comes."""
        if self.state != "working":
            return None
        self.frames += 1
        if self.rotation % 180:
            width, height = height, width
        frame = np.full((height, width, 3), EMPTY_SCENE, np.uint8)
        picture, largest = self.picture, 1.0
        if self.clip:
            frames, fps, began = self.clip
            picture, largest = frames[min(int((time.monotonic() - began) * fps), len(frames) - 1)], float("inf")
        if picture is not None:
            scale = min(largest, height / picture.shape[0], width / picture.shape[1])
            rows, columns = round(picture.shape[0] * scale), round(picture.shape[1] * scale)
            top, left = (height - rows) // 2, (width - columns) // 2
            fitted = cv2.resize(picture, (columns, rows), interpolation=cv2.INTER_AREA)
            frame[top : top + rows, left : left + columns] = np.atleast_3d(fitted)
            # A colour picture that spans the frame is a whole scene. Bars of wall would look like a print's border.
            if fitted.ndim == 3 and (rows == height or columns == width):
                frame = np.pad(fitted, ((top, height - rows - top), (left, width - columns - left), (0, 0)), "edge")
        return np.rot90(frame, self.rotation // 90)


class Machine:
    """The simulated computer, as set-up sees it when it looks for hardware."""

    def __init__(self, attached: Attached) -> None:
        self.attached = attached
        self.mutex = threading.RLock()

    def look(self) -> Attached:
        return self.attached


class Clocks:
    """The simulated system clocks. At first they are right, and synchronised with the network."""

    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self.boot(time.time(), synchronised=True)

    def boot(self, wall: float, *, synchronised: bool = False, rtc: float | None = None) -> None:
        """Restart the clocks, as after a power cut."""
        with self.mutex:
            self._boot, self._booted = str(uuid.uuid4()), time.monotonic()
            self._wall, self._rtc, self.synchronised = wall, rtc, synchronised

    def set(self, wall: float) -> None:
        with self.mutex:
            self._wall = wall - (time.monotonic() - self._booted)

    def skip_to(self, wall: float) -> None:
        """Sets the time. If it is later, the machine has been running all the while."""
        with self.mutex:
            self._booted -= max(0.0, wall - self.read().wall)
            self.set(wall)

    def read(self) -> Reading:
        uptime = time.monotonic() - self._booted
        rtcs = () if self._rtc is None else (self._rtc + uptime,)
        return Reading(self._wall + uptime, self.synchronised, rtcs, self._boot, uptime)


class Keyboard:
    """A simulated USB keypad or fob reader."""

    def __init__(self, name: str) -> None:
        self.path = f"/dev/input/by-id/usb-virtual-{name}-event-kbd"
        self._plugged = True
        self._readers: list[Handle] = []
        self._grabber: Handle | None = None
        self.mutex = threading.RLock()

    @property
    def grabbed(self) -> bool:
        with self.mutex:
            return self._grabber is not None and self._grabber.held

    def open(self, handle: Handle, path: str) -> int:
        with self.mutex:
            if path != self.path or not self._plugged:
                raise _error(errno.ENOENT)
            self._readers.append(handle)
            return len(self._readers) - 1

    def grab(self, reader: int) -> None:
        with self.mutex:
            if self.grabbed:
                raise _error(errno.EBUSY)
            self._grabber = self._readers[reader]

    def type(self, text: str, seconds_a_key: float = HAND_SECONDS_A_KEY, layout: Mapping[int, str] = US) -> None:
        """Press and release a key for each character. The timestamps are spaced; the call is not."""
        keys = {"\n": [ENTER[0]]}
        for code, characters in sorted(layout.items()):
            keys = {characters[1]: [SHIFT[0], code], characters[0]: [code]} | keys
        now = time.time()
        events = b"".join(
            struct.pack("dHHi", now - (len(text) - place) * seconds_a_key, *event)
            for place, character in enumerate(text.upper(), 1)
            for value in (1, 0)
            for code in keys[character]
            for event in ((EV_KEY, code, value), (EV_SYN, 0, 0))
        )
        with self.mutex:
            for reader in self._readers:
                if reader.held and (reader is self._grabber or not self.grabbed):
                    reader.push(events)

    def unplug(self) -> None:
        with self.mutex:
            self._plugged = False
            for reader in self._readers:
                reader.close()

    def plug(self) -> None:
        self._plugged = True
