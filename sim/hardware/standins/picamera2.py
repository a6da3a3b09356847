"""A stand-in for picamera2, which reads the rig's camera."""

import ctypes
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import doorvault_rig
import numpy as np

FRAME_SECONDS = 1 / 30
CHANNELS = {"BGR888": [0, 1, 2], "RGB888": [2, 1, 0]}  # the names run against the order in memory
SENSOR_MODES = {(1536, 864): 2 / 3, (2304, 1296): 1.0, (4608, 2592): 1.0}
"""A Camera Module 3's modes, each with the share of the sensor's width that it sees."""


class CompletedRequest:
    """Stands in for picamera2's `CompletedRequest`, which holds one frame."""

    def __init__(self, main: np.ndarray) -> None:
        self._streams = {"main": main}

    def make_array(self, name: str) -> np.ndarray:
        return self._streams[name].copy()


class Picamera2:
    """Stands in for `picamera2.Picamera2`."""

    sensor_resolution = max(SENSOR_MODES)

    @staticmethod
    def global_camera_info() -> list[dict[str, Any]]:
        return [{"Model": "virtual", "Id": "rig", "Num": 0}] if doorvault_rig.call("camera", "present") else []

    def __init__(self, camera_num: int = 0) -> None:
        if camera_num >= len(self.global_camera_info()):
            raise RuntimeError(f"No camera number {camera_num} found")
        os.pipe()  # For notifications. picamera2 does not close it when the camera cannot be acquired.
        try:
            autofocus = doorvault_rig.call("camera", "open")
        except OSError as error:
            raise RuntimeError("Camera __init__ sequence did not complete.") from error
        self.camera_controls = {"AfMode": (0, 2, 0)} if autofocus else {}
        self._main: dict[str, Any] = {}
        self._queued: np.ndarray | None = None
        self._started = False

    def create_video_configuration(self, main: dict[str, Any], sensor: dict[str, Any] | None = None) -> dict[str, Any]:
        return {"main": main, "sensor": sensor or {}}

    def configure(self, camera_config: dict[str, Any]) -> None:
        """Takes the smallest mode that is large enough, as picamera2's scoring does for this sensor."""
        self._main = camera_config["main"]
        width, height = camera_config["sensor"].get("output_size", self._main["size"])
        mode = min(mode for mode in SENSOR_MODES if mode[0] >= width and mode[1] >= height)
        doorvault_rig.call("camera", "use_sensor", SENSOR_MODES[mode])

    def set_controls(self, controls: dict[str, Any]) -> None:
        if unknown := controls.keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {unknown.pop()} is not advertised by libcamera")
        doorvault_rig.call("camera", "control", controls)

    def start(self) -> None:
        self._started = True

    @contextmanager
    def captured_request(self, flush: bool | None = None) -> Iterator[CompletedRequest]:
        """Without `flush` the frame predates the call. A stalled camera blocks for good."""
        stale, self._queued = self._queued, None
        while self._queued is None:
            time.sleep(FRAME_SECONDS)
            if doorvault_rig.call("camera", "freezes"):
                _block_holding_the_gil()
            if self._started:
                self._queued = doorvault_rig.call("camera", "expose", *self._main["size"])
        frame = self._queued if flush or stale is None else stale
        yield CompletedRequest(frame[..., CHANNELS[self._main["format"]]])


def _block_holding_the_gil() -> None:
    """libcamera's bindings never release the global interpreter lock, so a call that hangs stops every thread."""
    ctypes.PyDLL(None).sleep(24 * 3600)
