"""USB fingerprint readers that give images, through libfprint.

libfprint estimates a reader's heat from how long it has been armed, and refuses to capture after three minutes on end.
It warms three times as fast as it cools and stops at 0.731, so it never objects while the share d of time spent armed
keeps 3d / (1 + 2d) below that: d < 0.475. A door waits all day, so the reader looks for a finger in short turns.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from firmware_bridge.base import BadCapture, Cue, HardwareError, Image

POLL_SECONDS = 0.05
LOOK_SECONDS = 0.2
SETTLE_SECONDS = 5.0  # the most that arming or cancelling may take
REST_RATIO = 1.5  # d = 0.4
MAX_REST_SECONDS = 2.0
RECONNECT_SECONDS = 1.0
MM_AN_INCH = 25.4


def _libraries() -> tuple[Any, Any, Any]:
    try:
        import gi

        gi.require_version("FPrint", "2.0")
        from gi.repository import FPrint, Gio, GLib
    except (ImportError, ValueError) as error:
        raise HardwareError(
            "libfprint is missing: install gir1.2-fprint-2.0 and python3-gi with apt, "
            "and use a venv with system packages"
        ) from error
    return FPrint, Gio, GLib


class UsbReader:
    """A `FingerReader` for the first image reader that libfprint finds. `dpi` applies if the reader states none.

    libfprint hands an image over when the finger lifts, so `touched()` is True once for each touch.
    """

    def __init__(self, *, dpi: int = 500) -> None:
        self.dpi = dpi
        self.shape = (0, 0)
        self._context: Any = None
        self._device: Any = None
        self._pending: Any = None  # cancels the capture under way
        self._result: Any = None
        self._image: Image | None = None
        self._touched = False
        self._look_at = 0.0
        self._fault = ""
        self._retry_at = 0.0

    def open(self) -> None:
        fprint, _, glib = _libraries()
        self.close()
        self._context = fprint.Context()
        devices = self._context.get_devices()
        imaging = [device for device in devices if device.has_feature(fprint.DeviceFeature.CAPTURE)]
        if devices and not imaging:
            raise self._failed(f"The {devices[0].get_name()} gives no images: use a reader that does")
        if not imaging:
            raise self._failed("No USB fingerprint reader was found: plug in one that libfprint supports")
        try:
            imaging[0].open_sync()
        except glib.Error as error:
            raise self._failed(
                f"The USB fingerprint reader cannot be opened ({error.message}): check its udev rule, and stop fprintd"
            ) from error
        self._device = imaging[0]

    def close(self) -> None:
        if self._device is not None:
            _, _, glib = _libraries()
            if self._pending is not None:
                self._pending.cancel()
                self._pump(SETTLE_SECONDS)
            with suppress(glib.Error):  # it may be unplugged
                self._device.close_sync()
        self._context = self._device = self._pending = self._result = self._image = None

    def touched(self) -> bool:
        self._image = None
        self._touched = not self._touched and self._poll()  # the finger has lifted: say so before the next touch
        return self._touched

    def rows(self) -> Iterator[Image]:
        image, self._image = self._image, None
        if image is None:
            raise BadCapture("The reader saw no fingerprint: touch again")
        yield image

    def signal(self, cue: Cue) -> None:
        """libfprint gives no control of a reader's light."""

    def _poll(self) -> bool:
        fprint, gio, glib = _libraries()
        if self._device is None:
            if time.monotonic() < self._retry_at:
                raise HardwareError(self._fault)
            self.open()
        if self._pending is not None:
            self._pump(POLL_SECONDS)
        elif time.monotonic() >= self._look_at:
            self._look()
        if self._result is None:
            return False
        result, self._result, self._pending = self._result, None, None
        try:
            image = self._device.capture_finish(result)
        except glib.Error as error:
            if error.matches(gio.io_error_quark(), gio.IOErrorEnum.CANCELLED):
                return False
            if error.matches(fprint.DeviceError.quark(), fprint.DeviceError.TOO_HOT):
                # The reader is not reopened, because libfprint would then lose its estimate of the heat.
                raise HardwareError("The USB fingerprint reader is cooling down: clear its window, and wait") from error
            if error.domain == glib.quark_to_string(fprint.DeviceRetry.quark()):
                return True  # There was a touch, but it gave no image. rows() reports that.
            raise self._failed(f"The USB fingerprint reader failed ({error.message}): check its cable") from error
        self.shape = (image.get_height(), image.get_width())
        self.dpi = round(image.get_ppmm() * MM_AN_INCH) or self.dpi
        self._image = np.frombuffer(image.get_data(), np.uint8).reshape(self.shape).copy()
        return True

    def _look(self) -> None:
        """Arm the reader for one turn. If a finger comes, leave the capture running; if not, cancel it and rest."""
        fprint, gio, _ = _libraries()
        present, needed = fprint.FingerStatusFlags.PRESENT, fprint.FingerStatusFlags.NEEDED
        began = time.monotonic()
        self._pending = gio.Cancellable()
        self._device.capture(True, self._pending, self._finished)
        self._pump(SETTLE_SECONDS, until=lambda: self._device.get_finger_status() & (needed | present))
        self._pump(LOOK_SECONDS, until=lambda: not self._device.get_finger_status() & needed)
        if self._result is None and self._device.get_finger_status() == needed:
            self._pending.cancel()
            self._pump(SETTLE_SECONDS)
            now = time.monotonic()
            self._look_at = now + min(REST_RATIO * (now - began), MAX_REST_SECONDS)

    def _finished(self, device: Any, result: Any) -> None:
        if device is self._device:
            self._result = result

    def _pump(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """libfprint works only while GLib's loop runs: run it until the capture ends, if nothing sooner."""
        _, _, glib = _libraries()
        context = glib.MainContext.default()
        timer = glib.timeout_source_new(round(1000 * seconds))
        timer.set_callback(lambda *_: glib.SOURCE_REMOVE)
        timer.attach(context)
        while self._result is None and not timer.is_destroyed() and not until():
            context.iteration(True)
        timer.destroy()

    def _failed(self, fault: str) -> HardwareError:
        self.close()
        self._fault, self._retry_at = fault, time.monotonic() + RECONNECT_SECONDS
        return HardwareError(fault)
