"""A stand-in for picamera2, which reads the rig's camera."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import doorvault_rig
import numpy as np

FRAME_SECONDS = 1 / 30
CHANNELS = {"BGR888": [0, 1, 2], "RGB888": [2, 1, 0]}  # the names run against the order in memory


class CompletedRequest:
    """Stands in for picamera2's `CompletedRequest`, which holds one frame."""

    def __init__(self, main: np.ndarray) -> None:
        self._streams = {"main": main}

    def make_array(self, name: str) -> np.ndarray:
        return self._streams[name].copy()


class Picamera2:
    """Stands in for `picamera2.Picamera2`."""

    @staticmethod
    def global_camera_info() -> list[dict[str, Any]]:
        return [{"Model": "virtual", "Id": "rig", "Num": 0}] if doorvault_rig.call("camera", "present") else []

    def __init__(self, camera_num: int = 0) -> None:
        if camera_num >= len(self.global_camera_info()):
            raise RuntimeError(f"No camera number {camera_num} found")
        self.camera_controls = {"AfMode": (0, 2, 0)} if doorvault_rig.call("camera", "open") else {}
        self._main: dict[str, Any] = {}
        self._queued: np.ndarray | None = None
        self._started = False
        self._no_jobs = threading.Event()
        self._no_jobs.set()

    def create_video_configuration(self, main: dict[str, Any]) -> dict[str, Any]:
        return {"main": main}

    def configure(self, camera_config: dict[str, Any]) -> None:
        self._main = camera_config["main"]

    def set_controls(self, controls: dict[str, Any]) -> None:
        if unknown := controls.keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {unknown.pop()} is not advertised by libcamera")
        doorvault_rig.call("camera", "control", controls)

    def start(self) -> None:
        self._started = True

    @contextmanager
    def captured_request(self, wait: float | None = None, flush: bool | None = None) -> Iterator[CompletedRequest]:
        """Without `flush` the frame predates the call, and without `wait` a stalled camera blocks for good."""
        deadline = time.monotonic() + (wait or float("inf"))
        self._no_jobs.clear()
        stale, self._queued = self._queued, None
        while self._queued is None:
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(FRAME_SECONDS)
            if self._started:
                self._queued = doorvault_rig.call("camera", "expose", *self._main["size"])
        self._no_jobs.set()
        frame = self._queued if flush or stale is None else stale
        yield CompletedRequest(frame[..., CHANNELS[self._main["format"]]])

    def cancel_all_and_flush(self) -> None:
        self._no_jobs.set()

    def close(self) -> None:
        self._no_jobs.wait()  # stopping queues behind a capture that timed out
        self._started = False
