"""The driver for 0xEF01 modules. It only takes images: nothing is enrolled, matched or stored on the module."""

import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from firmware_bridge.base import BadCapture, Cue, HardwareError, Image
from firmware_bridge.ef01.frames import BAUD_STEP, Code, Command, Register
from firmware_bridge.ef01.link import FAST_BAUD, Link
from firmware_bridge.ef01.upload import ImageAssembler, Shape, unpack

USUAL_SHAPES = [(288, 256), (192, 192)]
PACKET_128 = 2  # the factory size; 32-byte packets take a quarter longer, and 256 would save only 4%
UPLOAD_TRIES = 3
ROWS_A_YIELD = 4  # A row takes 12 ms at 115200 baud, and a look at the image waits for the next yield.
RECONNECT_SECONDS = 1.0
SLOW_POLL_SECONDS = 1.0
DRAIN_SECONDS = 0.1
SETTLE_SECONDS = 0.15  # from a finger's first contact until it lies flat
SETTLE_TRIES = 3

BREATHE, FLASH, STEADY = 1, 2, 3
RED, BLUE, PURPLE = 1, 2, 3  # the only colours of early R503 rings
RING = {  # mode, speed, colour, count (0 is endless)
    Cue.IDLE: bytes([BREATHE, 250, BLUE, 0]),
    Cue.WAIT: bytes([STEADY, 0, PURPLE, 0]),
    Cue.LOOK: bytes([FLASH, 40, PURPLE, 0]),
    Cue.TOUCH_AGAIN: bytes([FLASH, 40, BLUE, 0]),
    Cue.GRANTED: bytes([STEADY, 0, BLUE, 0]),
    Cue.REFUSED: bytes([STEADY, 0, RED, 0]),
    Cue.TOO_SOON: bytes([BREATHE, 100, RED, 0]),
    Cue.FAULT: bytes([FLASH, 120, RED, 0]),
}


class Ef01Reader:
    """A `FingerReader` on a serial port.

    `touch` reads the module's touch pin, if that is wired; the module is then left alone while nobody is there.
    `shape` (rows, columns) is needed only for a module that is neither 256×288 nor 192×192 and does not state its size.
    """

    def __init__(
        self,
        port: str,
        *,
        password: int = 0,
        dpi: int = 500,
        touch: Callable[[], bool] | None = None,
        shape: Shape | None = None,
    ) -> None:
        self.port = port
        self.dpi = dpi
        self.shape = shape or USUAL_SHAPES[0]
        self.baud = FAST_BAUD
        """The rate at which the module last answered."""
        self._password = password.to_bytes(4)
        self._touch = touch
        self._stated_shape = shape
        self._shape_known = shape is not None
        self._link: Link | None = None
        self._fault = ""
        self._retry_at = 0.0
        self._tuned = False
        self._has_ring = False
        self._judges_quality = False
        self._cue = Cue.IDLE
        self._shown: Cue | None = None
        self._present = False
        self._captured = False
        self._pin_dead = False
        self._polled_at = float("-inf")

    def open(self) -> None:
        self._retry_at = 0.0
        with self._connected():
            pass

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None
        self._present = self._captured = False

    def touched(self) -> bool:
        with self._connected() as link:
            link.discard_upload(within=DRAIN_SECONDS)
            if link.uploading:
                return True  # The module cannot be asked yet, so do not report a lift that has not been seen.
            self._show(link)
            pin = self._touch() if self._touch else True
            due = time.monotonic() - self._polled_at >= SLOW_POLL_SECONDS
            # Rain can set off the touch pin, so only a capture counts as a touch. The slow poll is in case the pin is
            # dead.
            if pin or due or self._present or self._pin_dead:
                self._capture(link)
            self._pin_dead = not pin and (self._pin_dead or self._captured)
            return self._present

    def rows(self) -> Iterator[Image]:
        with self._connected() as link:
            if not self._captured:
                self._capture(link)
            if self._captured:
                self._capture_settled(link)
            if not self._captured:
                raise BadCapture("The finger left before the sensor had an image: touch again")
            self._captured = False
            yield from self._download(link)

    def signal(self, cue: Cue) -> None:
        self._cue = cue
        if self._link and not self._link.uploading:
            with suppress(HardwareError), self._connected() as link:  # the next poll reports a fault
                self._show(link)

    def _capture_settled(self, link: Link) -> None:
        """GenImg succeeds on the first instant of contact, with a small patch of the print, so capture again.

        GetImageEx refuses a poor image. The last try does without it, as a dry finger may still be good enough.
        """
        for tries_left in reversed(range(SETTLE_TRIES)):
            time.sleep(max(0.0, self._polled_at + SETTLE_SECONDS - time.monotonic()))
            self._capture(link, self._capture_if_good(link) if self._judges_quality and tries_left else None)
            if self._captured or not self._present:
                return

    def _capture_if_good(self, link: Link) -> int | None:
        """The confirmation code of GetImageEx, or None if this module turns out not to know that command."""
        reply = link.ask(Command.GET_IMAGE_EX)
        if reply and reply[0] in (Code.OK, Code.NO_FINGER, Code.CAPTURE_FAILED, Code.POOR_IMAGE):
            return Code.CAPTURE_FAILED if reply[0] == Code.POOR_IMAGE else reply[0]
        self._judges_quality = False
        return None

    def _capture(self, link: Link, code: int | None = None) -> None:
        """Captures with GenImg, unless `code` is the result of a capture that has just been made."""
        code = self._command(link, Command.GEN_IMG) if code is None else code
        self._polled_at = time.monotonic()
        if code not in (Code.OK, Code.NO_FINGER, Code.CAPTURE_FAILED):
            raise HardwareError(
                f"The fingerprint sensor reports fault {code:#04x}: cut its power for 2 s, and replace it if that fails"
            )
        self._captured = code == Code.OK
        if code != Code.CAPTURE_FAILED:
            self._present = self._captured

    def _download(self, link: Link) -> Iterator[Image]:
        assembly = ImageAssembler([self.shape, *USUAL_SHAPES])
        yielded = 0
        stray_sizes = []
        for _ in range(UPLOAD_TRIES):
            if self._command(link, Command.UP_IMAGE) != Code.OK:
                continue
            while link.uploading:
                for item in link.packets():
                    assembly.add(item)
                height = 2 * len(assembly.top) // self.shape[1]
                # Rows cut at a guessed width would be nonsense, so an unknown module's first image comes whole.
                if self._shape_known and yielded + ROWS_A_YIELD <= height < self.shape[0]:
                    yielded = height
                    yield unpack(bytes(assembly.top), self.shape[1])
            if (image := assembly.finish()) is not None:
                self.shape, self._shape_known = (image.shape[0], image.shape[1]), True
                yield image
                return
            stray_sizes.append(assembly.stray_size)
        always_the_same = stray_sizes and stray_sizes.count(stray_sizes[0]) == UPLOAD_TRIES
        if always_the_same and stray_sizes[0] and (self._stated_shape or not self._shape_known):
            raise HardwareError(
                f"The fingerprint sensor sends {2 * stray_sizes[0]} pixels, which is no known size: "
                "state its width and height in the settings"
            )
        raise BadCapture("The fingerprint image did not arrive whole: touch again; if it recurs, shorten the cable")

    def _show(self, link: Link) -> None:
        if link.rebooted:
            link.rebooted, self._shown = False, None
        if self._has_ring and self._shown is not self._cue:
            self._command(link, Command.AURA_LED, RING[self._cue])
            self._shown = self._cue

    def _command(self, link: Link, command: Command, arguments: bytes = b"") -> int:
        """Return the confirmation code, trying again where a restart of the module or noise got in the way."""
        for _ in range(3):
            reply = link.ask(command, arguments)
            if reply is None or reply[0] == Code.PASSWORD_NEEDED:
                self._greet(link)
                self._shown = None
            elif reply[0] != Code.BAD_PACKET:
                return reply[0]
        raise HardwareError(f"Commands do not reach the fingerprint sensor on {self.port}: check its cable and power")

    @contextmanager
    def _connected(self) -> Iterator[Link]:
        """The link, opened if need be. A fault closes it, and is repeated until the next attempt is due."""
        if self._link is None and time.monotonic() < self._retry_at:
            raise HardwareError(self._fault)
        try:
            if self._link is None:
                self._link = Link(self.port)
                self._set_up(self._link)
            yield self._link
        except BadCapture:
            raise
        except HardwareError as error:
            self.close()
            self._fault, self._retry_at = str(error), time.monotonic() + RECONNECT_SECONDS
            raise

    def _set_up(self, link: Link) -> None:
        self._greet(link)
        if not self._tuned:
            # These settings are written to flash, so try only once, even if the module ignores them.
            self._tuned = True
            self._tune(link)
        info = link.ask(Command.READ_PROD_INFO)
        if not self._stated_shape and info and info[0] == Code.OK and len(info) >= 43:
            width, height = struct.unpack_from(">HH", info, 39)
            if width and height and width % 2 == 0:
                self.shape, self._shape_known = (height, width), True
        self._has_ring = link.ask(Command.AURA_LED, RING[self._cue]) == bytes([Code.OK])
        self._judges_quality = self._has_ring  # The older modules' manuals have neither command.
        self._shown = self._cue

    def _greet(self, link: Link) -> None:
        if link.find(self._password, likely=self.baud) == Code.WRONG_PASSWORD:
            raise HardwareError(f"The fingerprint sensor on {self.port} refuses the password: correct the settings")
        self.baud = link.baud

    def _tune(self, link: Link) -> None:
        packet_code = baud_code = None
        if (reply := link.ask(Command.READ_SYS_PARA)) and reply[0] == Code.OK and len(reply) >= 17:
            packet_code, baud_code = struct.unpack_from(">HH", reply, 13)
        if packet_code is not None and packet_code < PACKET_128:
            link.ask(Command.SET_SYS_PARA, bytes([Register.PACKET_SIZE, PACKET_128]))
        if link.baud != FAST_BAUD and baud_code != FAST_BAUD // BAUD_STEP:
            link.ask(Command.SET_SYS_PARA, bytes([Register.BAUD, FAST_BAUD // BAUD_STEP]))
            self._greet(link)  # modules switch at once, at their next power-up, or never
