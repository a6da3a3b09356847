"""Reads a camera on a thread of its own, so that a call that hangs holds up nothing else."""

import queue
from collections.abc import Callable
from concurrent.futures import Future

from device.schema.samples import Sample
from device.sensors.reader import Report
from firmware_bridge.base import Camera, HardwareError

FRAME_SECONDS = 2.0
CAMERA_CHECK_SECONDS, DEAD_CAMERA_CHECK_SECONDS = 60.0, 5.0


class CameraThread:
    """Takes frames on request. When idle it takes one now and then, and drops it, to learn whether the camera works."""

    def __init__(self, camera: Camera, report: Report) -> None:
        self._camera = camera
        self._report = report
        self._requests: queue.SimpleQueue[Future[Sample | None] | None] = queue.SimpleQueue()
        self.fault: str | None = None

    def grab(self) -> Future[Sample | None]:
        """Gives None if the camera is out of order."""
        future: Future[Sample | None] = Future()
        self._requests.put(future)
        return future

    def stop(self) -> None:
        self._requests.put(None)

    def run(self) -> None:
        try:
            self._attempt(self._camera.open)
            while request := self._next_request():
                request.set_result(self._attempt(lambda: Sample(self._camera.frame(FRAME_SECONDS))))
                del request  # It holds the frame.
        finally:
            self._camera.close()

    def _next_request(self) -> Future[Sample | None] | None:
        try:
            return self._requests.get(timeout=DEAD_CAMERA_CHECK_SECONDS if self.fault else CAMERA_CHECK_SECONDS)
        except queue.Empty:
            return Future()

    def _attempt(self, action: Callable[[], Sample | None]) -> Sample | None:
        result = None
        try:
            result = action()
            self.fault = None
        except HardwareError as error:
            self.fault = str(error)
        self._report(self.fault)
        return result
