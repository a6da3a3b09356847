"""Sends commands to a 0xEF01 module and receives its uploads, over a serial port."""

import errno
import termios
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import serial

from firmware_bridge.base import HardwareError
from firmware_bridge.ef01.frames import BAUD_STEP, BOOT_BYTE, Command, Frame, Kind, Noise, Parser

FACTORY_BAUD = 57600
FAST_BAUD = 115200  # the most that the manuals allow
REPLY_SECONDS = 1.5  # a ZFM-20 may take 1 s to capture
PROBE_SECONDS = 0.25
QUIET_SECONDS = 1.0  # an upload that pauses for this long is over
READ_SECONDS = 0.05
WRITE_SECONDS = 10.0  # pyserial also counts any time for which this thread is held up, even if the bytes have gone
MAX_UPLOAD_BYTES = 400_000  # on the wire; ten times a 256×288 image

OPEN_FAULTS = {
    errno.ENOENT: "does not exist: plug the sensor in, or correct the port in the settings",
    errno.EACCES: "may not be opened: add this user to the dialout group",
    errno.EAGAIN: "is in use: stop the other program that has it open",
}


class Link:
    """An open serial port to a module. After any `HardwareError` it must be closed."""

    def __init__(self, port: str) -> None:
        self._port = port
        try:
            self._serial = serial.Serial(
                port, FAST_BAUD, timeout=READ_SECONDS, write_timeout=WRITE_SECONDS, exclusive=True
            )
        except OSError as error:
            fault = OPEN_FAULTS.get(error.errno or 0, "is not a working serial port: correct it in the settings")
            raise HardwareError(f"The fingerprint sensor's port {port} {fault}") from error
        self._parser = Parser()
        self._received: deque[Frame | Noise] = deque()
        self._heard_at = 0.0
        self._since_command = 0
        self.uploading = False
        """The module is sending an image, and is deaf to commands until it has finished."""
        self.rebooted = False
        """Set when the module announces a restart."""

    @property
    def baud(self) -> int:
        return self._serial.baudrate

    def close(self) -> None:
        self._serial.close()

    def find(self, password: bytes, likely: int) -> int:
        """Try every baud rate until the module answers VfyPwd, which all models know. Return its confirmation code."""
        usual = list(dict.fromkeys([likely, FAST_BAUD, FACTORY_BAUD]))
        unusual = [BAUD_STEP * n for n in (1, 2, 4, 3, 5, 7, 8, 9, 10, 11)]
        # The usual rates are tried again at the end, in case the module was still booting.
        for baud in usual + usual + unusual + usual:
            with self._guard():
                self._serial.baudrate = baud
            # Asked twice, because the first answer could be a late one to the previous rate.
            if self.ask(Command.VFY_PWD, password, PROBE_SECONDS) and (reply := self.ask(Command.VFY_PWD, password)):
                return reply[0]
        raise HardwareError(
            f"The fingerprint sensor on {self._port} does not answer at any baud rate: "
            "check its power, that TX and RX are crossed, and that the serial console is off"
            + (". On a Pi 5 that port is the debug socket: use /dev/ttyAMA0" if self._port == "/dev/serial0" else "")
        )

    def ask(self, command: Command, arguments: bytes = b"", timeout: float = REPLY_SECONDS) -> bytes | None:
        """Send a command. Return the acknowledgement's payload, or None if none came."""
        self.discard_upload()
        with self._guard():
            self.rebooted |= self._serial.read(self._serial.in_waiting).endswith(BOOT_BYTE)
            self._serial.write(Frame(Kind.COMMAND, bytes([command]) + arguments).encode())
        self._parser, self._since_command = Parser(), 0
        self._received.clear()
        deadline = time.monotonic() + timeout
        while True:
            overdue = time.monotonic() > deadline  # judged before reading, in case this thread was held up
            self._read()
            while self._received:
                item = self._received.popleft()
                if isinstance(item, Frame) and item.kind is Kind.ACK:
                    self.uploading = command is Command.UP_IMAGE and item.payload[0] == 0
                    return item.payload
                if isinstance(item, Frame) and item.kind is Kind.DATA:
                    # An upload whose start we missed, perhaps asked for by a process that has since died.
                    self.uploading = True
                    self.discard_upload()
                    return None
            if overdue:
                return None

    def packets(self) -> list[Frame | Noise]:
        """Wait briefly for more of the upload. Clears `uploading` at its last packet, or after silence."""
        quiet = time.monotonic() - self._heard_at > QUIET_SECONDS
        if not self._received and not self._read() and quiet:
            self._received += self._parser.flush()
            self.uploading = False
        items = list(self._received)
        self._received.clear()
        for index, item in enumerate(items):
            if isinstance(item, Frame) and item.kind is Kind.LAST_DATA:
                self.uploading = False
                return items[: index + 1]
        return items

    def discard_upload(self, within: float = float("inf")) -> None:
        deadline = time.monotonic() + within
        while self.uploading and time.monotonic() < deadline:
            self.packets()

    def _read(self) -> bool:
        with self._guard():
            data = self._serial.read(1)
            data += self._serial.read(self._serial.in_waiting)
        if data:
            self._heard_at = time.monotonic()
            self._received += self._parser.feed(data)
            self._since_command += len(data)
        if self._since_command > MAX_UPLOAD_BYTES:
            raise HardwareError(f"The device on {self._port} never stops sending: check that it is the sensor")
        return bool(data)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error) as error:
            raise HardwareError(f"The fingerprint sensor on {self._port} was unplugged: check its cable") from error
