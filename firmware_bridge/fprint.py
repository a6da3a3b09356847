"""USB fingerprint readers that give images, through libfprint.

A reader is switched off between captures and takes a while to wake. So one capture is left waiting for a finger, for as
long as libfprint's estimate of the reader's heat allows.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from firmware_bridge.base import BadCapture, Cue, HardwareError, Image
from firmware_bridge.heat import HeatEstimate

POLL_SECONDS = 0.05
SETTLE_SECONDS = 5.0  # the most that cancelling may take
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
        self._heat = HeatEstimate(time.monotonic())
        self._capture_at = self._cancel_at = 0.0
        self._fault = ""
        self._retry_at = 0.0

    def open(self) -> None:
        fprint, _, glib = _libraries()
        self.close()
        self._context = fprint.Context()
        self._heat, self._capture_at = HeatEstimate(time.monotonic()), 0.0  # libfprint starts afresh too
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
        self._wait_for_finger()
        if self._result is None:
            return False
        self._capture_at = self._heat.end_capture(time.monotonic())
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

    def _wait_for_finger(self) -> None:
        """Begins a capture if one is due, and runs it briefly. One that has a finger is never cancelled."""
        fprint, gio, _ = _libraries()
        if self._pending is None:
            if time.monotonic() < self._capture_at:
                return
            self._pending, self._cancel_at = gio.Cancellable(), self._heat.begin_capture(time.monotonic())
            self._device.capture(True, self._pending, self._finished)
        self._pump(POLL_SECONDS)
        no_finger = self._result is None and self._device.get_finger_status() == fprint.FingerStatusFlags.NEEDED
        if no_finger and time.monotonic() >= self._cancel_at:
            self._pending.cancel()
            self._pump(SETTLE_SECONDS)

    def _finished(self, device: Any, result: Any) -> None:
        if device is self._device:
            self._result = result

    def _pump(self, seconds: float) -> None:
        """libfprint works only while GLib's loop runs: run it until the capture ends, if nothing sooner."""
        _, _, glib = _libraries()
        context = glib.MainContext.default()
        timer = glib.timeout_source_new(round(1000 * seconds))
        timer.set_callback(lambda *_: glib.SOURCE_REMOVE)
        timer.attach(context)
        while self._result is None and not timer.is_destroyed():
            context.iteration(True)
        timer.destroy()

    def _failed(self, fault: str) -> HardwareError:
        self.close()
        self._fault, self._retry_at = fault, time.monotonic() + RECONNECT_SECONDS
        return HardwareError(fault)
