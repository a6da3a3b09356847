"""A camera in a child process, which is killed if it misses a deadline. A stuck camera therefore holds up nothing."""

import socket
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np

from device import settings
from device.rpc.codec import Disconnected, read_exactly
from device.sensors.camera_main import HEADER
from firmware_bridge.base import HardwareError, Image

OPEN_SECONDS = 30.0
KILL_SECONDS = 1.0
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
"""Seconds before a camera that has failed is opened again. The pause doubles with each failure in a row."""


class CameraProcess:
    """A `Camera` whose frames are turned upright. Use it from one thread: the kernel kills the child when that ends."""

    def __init__(self, camera: settings.Camera) -> None:
        self._camera = camera
        self._connection: socket.socket | None = None
        self._open_by: float | None = None
        """The deadline for a process that has not yet opened the camera."""
        self._fault = "The camera has not started: check its cable"
        self._pause = FIRST_PAUSE
        self._retry_at = 0.0
        self.process: subprocess.Popen[bytes] | None = None

    def open(self) -> None:
        self._retry_at = 0.0
        self._opened(time.monotonic() + OPEN_SECONDS)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
        if self.process:
            self.process.kill()
            with suppress(subprocess.TimeoutExpired):  # A process that is stuck in a driver cannot die yet.
                self.process.wait(KILL_SECONDS)

    def frame(self, timeout: float) -> Image:
        connection = self._opened(time.monotonic() + timeout)
        with suppress(OSError):  # If the process has gone, the read below says so.
            connection.send(b"?", socket.MSG_NOSIGNAL)
        frame = self._answer(connection, timeout, f"The camera gave no frame in {timeout:.2g} s: check its cable")
        self._pause = FIRST_PAUSE
        return np.ascontiguousarray(np.rot90(frame, -self._camera.rotation // 90))

    def _opened(self, deadline: float) -> socket.socket:
        """The connection to an open camera. A process that is still opening it at the deadline is left to go on."""
        connection = self._connection or self._start()
        if self._open_by is not None:
            connection.settimeout(max(min(deadline, self._open_by) - time.monotonic(), 0.001))
            try:
                connection.recv(1, socket.MSG_PEEK)
            except TimeoutError:
                if time.monotonic() < self._open_by:
                    raise HardwareError(self._fault) from None
            self._answer(connection, KILL_SECONDS, f"The camera did not start in {OPEN_SECONDS:g} s: check its cable")
            self._open_by = None
        return connection

    def _start(self) -> socket.socket:
        if time.monotonic() < self._retry_at or (self.process and self.process.poll() is None):
            raise HardwareError(self._fault)
        camera = self._camera
        try:
            self._connection, theirs = socket.socketpair()
            with theirs:
                place = camera.device if camera.kind == "usb" else camera.index
                arguments = map(str, (theirs.fileno(), camera.kind, place, camera.width, camera.height))
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "device.sensors.camera_main", *arguments],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                )
        except (OSError, ValueError) as error:
            raise self._failed(f"The camera's process cannot be started ({error}): restart the door") from error
        self._open_by = time.monotonic() + OPEN_SECONDS
        return self._connection

    def _answer(self, connection: socket.socket, seconds: float, if_late: str) -> Image:
        deadline = time.monotonic() + seconds
        try:
            rows, columns, fault_bytes = HEADER.unpack(read_exactly(connection, HEADER.size, deadline))
            body = read_exactly(connection, fault_bytes or rows * columns * 3, deadline)
        except TimeoutError:
            raise self._failed(if_late) from None
        except (OSError, Disconnected):
            raise self._failed("The camera's process has died: see `journalctl -u doorvault`") from None
        if fault_bytes:
            raise self._failed(body.decode())
        return np.frombuffer(body, np.uint8).reshape(rows, columns, 3)

    def _failed(self, fault: str) -> HardwareError:
        self.close()
        self._fault, self._retry_at = fault, time.monotonic() + self._pause
        self._pause = min(2 * self._pause, LONGEST_PAUSE)
        return HardwareError(fault)
