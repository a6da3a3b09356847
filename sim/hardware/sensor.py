"""A fingerprint module on a pseudo-terminal, for any serial client to open."""

import array
import fcntl
import os
import select
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path

import numpy as np

from firmware_bridge.base import Cue, Image
from firmware_bridge.ef01.frames import BOOT_BYTE, Frame, Kind, Parser
from firmware_bridge.ef01.reader import RING
from sim.hardware.models import Model
from sim.hardware.module import Fault, Module
from sim.hardware.window import pack, press

TCGETS2 = 0x802C542A  # Linux; unlike tcgetattr, it gives rates such as 28800
BITS_A_BYTE = 10  # 8N1
TICK = 0.02
CONTACT_RADIUS = 40  # pixels


class VirtualSensor:
    """A simulated fingerprint module on a pseudo-terminal.

    `port` becomes a symlink to the pty, and stays the same after replugging, as a name in /dev/serial/by-id does. With
    `paced`, it sends at the module's baud rate, and otherwise as fast as the client reads. Either way, the module
    understands a client only at its own rate.
    """

    def __init__(self, port: Path, model: Model, *, paced: bool = False, seed: int = 0) -> None:
        self.port = port
        self.paced = paced
        self.module = Module(model)
        self.silent = False
        """While set, the module hears and says nothing, as with a broken wire."""
        self.uploaded = 0.0
        """The fraction sent of the present touch's latest upload."""
        self.cues: list[Cue] = []
        """Every cue that the ring has shown."""
        self._latest: bytes | None = None
        self._film: bytes | None = None
        self._rng = np.random.default_rng(seed)
        self._mutex = threading.Lock()
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()
        self.plug()

    @property
    def cue(self) -> Cue | None:
        """What the ring shows now."""
        return next((cue for cue, pattern in RING.items() if pattern == self.module.ring), None)

    def touch(self, image: Image, *, roughen: bool = True) -> Image:
        """Put a finger down until `lift()`. Returns what the window sees, which without `roughen` never varies."""
        seen = press(image, self.module.model.shape, self._rng if roughen else None)
        self.lift()
        with self._mutex:
            self.module.finger = self._latest = pack(seen)
            self.module.first_contact = pack(_first_contact(seen))
            self.uploaded = 0.0
        return seen

    def cover(self, image: Image | None) -> None:
        """Between touches the window sees this, and so never reports that the finger has gone. None wipes it."""
        self._film = self._latest = None if image is None else pack(press(image, self.module.model.shape, self._rng))
        self.uploaded = 0.0
        self.lift()

    def lift(self) -> None:
        with self._mutex:
            self.module.lift_unseen |= self.module.finger_read and self._film is None
            self.module.finger, self.module.finger_read = self._film, False
            self.module.first_contact = None

    def inject(self, fault: Fault, times: int = 1) -> None:
        with self._mutex:
            self.module.faults[fault] += times

    def power_cycle(self) -> None:
        """Restart the module while its port stays open."""
        self._stop()
        self._start()

    def plug(self) -> None:
        if self._thread is None:
            # We hold the client's end open too, or ours would fail whenever no client did.
            self._master, self._slave = os.openpty()
            tty.setraw(self._slave)
            os.set_blocking(self._master, False)
            self.port.symlink_to(os.ttyname(self._slave))
            self._start()

    def unplug(self) -> None:
        if self._thread is not None:
            self._stop()
            self.port.unlink()
            os.close(self._master)
            os.close(self._slave)

    def _start(self) -> None:
        self._stopping.clear()
        self.module.power_up()
        if self.module.model.boot_byte:
            with suppress(BlockingIOError):
                os.write(self._master, BOOT_BYTE)
        self._thread = threading.Thread(target=self._run, name="virtual sensor", daemon=True)
        self._thread.start()

    def _stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()
        self._thread = None

    def _run(self) -> None:
        parser = Parser()
        while not self._stopping.is_set():
            select.select([self._master], [], [], TICK)
            data = self._receive()
            if self.silent or self._client_baud() != self.module.baud:
                continue
            for item in parser.feed(data):
                if isinstance(item, Frame) and item.kind is Kind.COMMAND:
                    self._answer(item.payload)

    def _answer(self, command: bytes) -> None:
        with self._mutex:
            baud, image, shown = self.module.baud, self.module.image, self.module.ring
            packets = self.module.answer(command, time.monotonic())
            if self.module.ring != shown and self.cue:
                self.cues.append(self.cue)
        due = time.monotonic()
        for index, packet in enumerate(packets):
            if self.paced:
                due += len(packet) * BITS_A_BYTE / baud
                self._stopping.wait(max(0.0, due - time.monotonic()))
            if index and index == len(packets) - 1:
                self._receive()  # a module does not listen while it uploads
            if self.silent or self._stopping.is_set():
                return
            with self._mutex:
                if index and image is self._latest:  # An earlier touch may still be crossing, or be sent again.
                    self.uploaded = index / (len(packets) - 1)
            garbled = index and self._client_baud() != baud
            self._send(bytes(len(packet)) if garbled else packet)

    def _receive(self) -> bytes:
        try:
            return os.read(self._master, 4096)
        except BlockingIOError:
            return b""

    def _send(self, data: bytes) -> None:
        while data and not self._stopping.is_set():
            try:
                data = data[os.write(self._master, data) :]
            except BlockingIOError:
                select.select([], [self._master], [], TICK)

    def _client_baud(self) -> int:
        termios2 = array.array("I", [0] * 11)
        fcntl.ioctl(self._slave, TCGETS2, termios2)
        return termios2[10]  # c_ospeed


def _first_contact(seen: Image) -> Image:
    """The middle of a print, which is all that touches the glass at first."""
    rows, columns = seen.shape
    y, x = np.ogrid[:rows, :columns]
    return np.where(np.hypot(y - rows / 2, x - columns / 2) < CONTACT_RADIUS, seen, 255).astype(np.uint8)
