"""Pi cameras through picamera2, and USB webcams through OpenCV.

Both libraries can block for good while opening, capturing or closing. So a thread owns the device, and callers wait for
that thread with a time-out.
"""

import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from firmware_bridge.base import HardwareError, Image

OPEN_SECONDS = 15.0
CLOSE_SECONDS = 3.0
STALL_SECONDS = 2.0
REOPEN_SECONDS = 1.0
V4L2_BUFFERS = 4

Capture = Callable[[], Image]


class _ThreadedCamera(ABC):
    """The base of both cameras. A thread owns the device, so that a caller never waits beyond its time-out."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self._requests: queue.SimpleQueue[Future[Image] | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._tried = threading.Event()
        self._fault: str | None = "The camera has not started: check its cable"
        self._thread: threading.Thread | None = None

    @abstractmethod
    def _stream(self) -> AbstractContextManager[Capture]:
        """Keep the device streaming, and give the function that takes a fresh frame from it."""

    def open(self) -> None:
        self._closing.clear()
        if not (self._thread and self._thread.is_alive()):
            self._tried.clear()
            self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
            self._thread.start()
        self._tried.wait(OPEN_SECONDS)
        if fault := self._fault:
            raise HardwareError(fault)

    def close(self) -> None:
        self._closing.set()
        self._requests.put(None)
        if self._thread:
            self._thread.join(CLOSE_SECONDS)
        self._fault = "The camera is closed: restart the door"

    def frame(self, timeout: float) -> Image:
        if fault := self._fault:
            raise HardwareError(fault)
        request: Future[Image] = Future()
        self._requests.put(request)
        try:
            return request.result(timeout)
        except TimeoutError:
            request.cancel()
            raise HardwareError(f"The camera gave no frame in {timeout:.2g} s: check its cable") from None

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                with self._stream() as capture:
                    self._fault = None
                    self._tried.set()
                    self._serve(capture)
            except Exception as error:  # libcamera's bindings raise all sorts, and the cure is always to reopen
                self._fault = _explain(error)
                self._tried.set()
                self._closing.wait(REOPEN_SECONDS)

    def _serve(self, capture: Capture) -> None:
        while not self._closing.is_set():
            request = self._requests.get()
            if request and request.set_running_or_notify_cancel():
                try:
                    request.set_result(capture())
                except Exception as error:
                    self._fault = _explain(error)  # before closing the device, which may hang too
                    request.set_exception(HardwareError(self._fault))
                    raise
            del request  # it holds a picture of someone


def _explain(error: Exception) -> str:
    if isinstance(error, HardwareError):
        return str(error)
    cause = " ".join(str(error).split()) or type(error).__name__
    return f"The camera failed ({cause}): check its cable, and that no other program is using it"


class PiCamera(_ThreadedCamera):
    """A `Camera` on the ribbon connector. It streams all the time, so exposure has settled when a frame is wanted."""

    def __init__(self, index: int = 0, size: tuple[int, int] = (640, 480)) -> None:
        super().__init__(size)
        self._index = index

    @contextmanager
    def _stream(self) -> Iterator[Capture]:
        try:
            from picamera2 import Picamera2
        except ImportError as error:
            raise HardwareError(
                "picamera2 is missing: install python3-picamera2 with apt, and use a venv with system packages"
            ) from error

        def capture() -> Image:
            with camera.captured_request(flush=True, wait=STALL_SECONDS) as request:
                return request.make_array("main")

        if self._index >= len(Picamera2.global_camera_info()):
            raise HardwareError(f"There is no camera {self._index}: check its ribbon with rpicam-hello --list-cameras")
        camera = Picamera2(self._index)
        try:
            # libcamera names formats from the other end: BGR888 is R, G, B in memory.
            camera.configure(camera.create_video_configuration(main={"size": self._size, "format": "BGR888"}))
            if "AfMode" in camera.camera_controls:
                camera.set_controls({"AfMode": 2})  # continuous
            camera.start()
            yield capture
        finally:
            camera.cancel_all_and_flush()  # or close() would queue behind a capture that timed out
            camera.close()


class Webcam(_ThreadedCamera):
    """A `Camera` on USB. A path under /dev/v4l/by-id stays the same when it is plugged in again."""

    def __init__(self, device: str = "/dev/video0", size: tuple[int, int] = (640, 480)) -> None:
        super().__init__(size)
        self._device = device

    @contextmanager
    def _stream(self) -> Iterator[Capture]:
        import cv2

        def capture() -> Image:
            # The driver filled its buffers after the last read and then stopped, so they may be hours old.
            if all(video.grab() for _ in range(V4L2_BUFFERS)):
                ok, frame = video.read()
                if ok:
                    return np.ascontiguousarray(frame[..., ::-1], np.uint8)
            raise HardwareError(f"The webcam {self._device} has stopped: check its cable")

        video = cv2.VideoCapture(self._device, cv2.CAP_V4L2)
        try:
            if not video.isOpened():
                raise HardwareError(
                    f"The webcam {self._device} cannot be opened: plug it in, and add this user to the video group"
                )
            video.set(cv2.CAP_PROP_FRAME_WIDTH, self._size[0])
            video.set(cv2.CAP_PROP_FRAME_HEIGHT, self._size[1])
            video.set(cv2.CAP_PROP_BUFFERSIZE, V4L2_BUFFERS)
            capture()  # streaming, and with it automatic exposure, starts at the first read
            yield capture
        finally:
            video.release()
