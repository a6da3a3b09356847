"""Reads a camera on a thread of its own, so that nothing else waits for a frame."""

import functools
import queue
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from device.schema.samples import Sample
from device.sensors.reader import Report
from device.traits.face import models
from device.traits.face.colour import is_blank, is_grey
from firmware_bridge.base import Camera, HardwareError

FRAME_SECONDS = 2.0
CAMERA_CHECK_SECONDS, DEAD_CAMERA_CHECK_SECONDS = 60.0, 1.0


class CameraThread:
    """Takes frames on request. When idle it takes one now and then, and drops it, to learn whether the camera works."""

    def __init__(self, camera: Camera, report: Report) -> None:
        self._camera = camera
        self._report = report
        self._requests: queue.SimpleQueue[Future[Sample | None] | None] = queue.SimpleQueue()
        self.fault: str | None = None
        self.grey = False
        """Whether the latest frame that showed anything had no colour."""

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
            if not self.fault:
                self._attempt(self._take)  # to learn whether it sees colour
            while request := self._next_request():
                request.set_result(self._attempt(self._take))
                del request  # It holds the frame.
        finally:
            self._camera.close()

    def _take(self) -> Sample:
        frame = self._camera.frame(FRAME_SECONDS)
        if not is_blank(frame):
            self.grey = is_grey(frame)
        return Sample(frame, live=True)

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


def liveness_obstacle(models_dir: Path, grey: bool) -> str | None:
    """Why a camera's faces cannot be checked for liveness, if they cannot. `grey` says that it sees no colour."""
    try:
        stat = (models_dir / models.LIVENESS.name).stat()
        has_model = _has_liveness_model(models_dir, stat.st_ctime_ns, stat.st_size)
    except OSError:
        has_model = False
    if not has_model:
        return f"a photograph counts as the face, as the liveness model is missing or damaged: {models.REMEDY}"
    return "a photograph counts as the face, as the camera sees no colour: use a colour camera" if grey else None


@functools.lru_cache(maxsize=1)
def _has_liveness_model(models_dir: Path, *file_version: int) -> bool:
    """The console asks every few seconds, so the file is hashed again only when it has changed."""
    return models.intact(models_dir, models.LIVENESS)
