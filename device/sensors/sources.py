"""Where each trait but the finger comes from: a camera's next frame, or the last few seconds of frames or joints."""

import collections
import functools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

from device import settings
from device.schema.samples import Sample
from device.sensors.camera import CameraThread
from device.sensors.camera_process import CameraProcess
from device.sensors.reader import RETRY_SECONDS, Report
from device.traits.registry import catalogue
from firmware_bridge.base import Camera, HardwareError
from firmware_bridge.skeleton import skeletons

CLIP_SECONDS = 5.0
CLIP_FPS, CLIP_ROWS = 15, 120
MOST_FRAMES = 300
STOP_SECONDS = 2.0

Frames = Callable[[], Iterator[NDArray[Any]]]


class ClipRecorder:
    """Holds the last few seconds of a stream, in memory only."""

    def __init__(self, frames: Frames, report: Report) -> None:
        self._frames = frames
        self._report = report
        self._recent: collections.deque[tuple[float, NDArray[Any]]] = collections.deque(maxlen=MOST_FRAMES)
        self._running = True

    def run(self) -> None:
        while self._running:
            try:
                for frame in self._frames():
                    self._report(None)
                    self._recent.append((now := time.monotonic(), frame))
                    while self._recent[0][0] < now - CLIP_SECONDS:
                        self._recent.popleft()
                    if not self._running:
                        return
            except HardwareError as error:
                self._report(str(error))
            time.sleep(RETRY_SECONDS)

    def stop(self) -> None:
        self._running = False

    def clip(self) -> Sample | None:
        since = time.monotonic() - CLIP_SECONDS
        recent = [(at, frame) for at, frame in self._recent.copy() if at >= since]
        if len(recent) < 2:
            return None
        # Frames come unevenly on a busy machine, and a clip's are taken to be evenly spaced.
        times = np.array([at for at, _ in recent])
        nearest = np.interp(np.linspace(times[0], times[-1], len(times)), times, np.arange(len(times))).round()
        return Sample(np.stack([recent[int(n)][1] for n in nearest]), fps=(len(times) - 1) / (times[-1] - times[0]))


class TraitSources:
    """The cameras and trackers that the settings name, by trait."""

    def __init__(self, chosen: settings.Settings, alarm: Callable[[str, str | None], None]) -> None:
        self._cameras: dict[str, CameraThread] = {}
        self._recorders: dict[str, ClipRecorder] = {}
        self._approach: dict[str, Sample | None] = {}
        by_camera: dict[settings.Camera, CameraThread] = {}
        for trait, source in {"face": settings.Source(), **chosen.traits}.items():
            wanted = source.camera or chosen.camera
            if source.pipe:
                report = functools.partial(alarm, f"{trait}-pipe")
                self._recorders[trait] = ClipRecorder(functools.partial(skeletons, source.pipe), report)
            elif device := make_camera(wanted):
                report = functools.partial(alarm, "camera" if wanted == chosen.camera else f"{trait}-camera")
                self._cameras[trait] = camera = by_camera.setdefault(wanted, CameraThread(device, report))
                if catalogue()[trait].source == "clip":  # Its camera reports any fault.
                    self._recorders[trait] = ClipRecorder(functools.partial(_small_frames, camera), lambda fault: None)
        self._parts: list[CameraThread | ClipRecorder] = [*self._recorders.values(), *by_camera.values()]
        self._threads = {part: threading.Thread(target=part.run, daemon=True) for part in self._parts}
        self.auxiliary = list(chosen.traits)
        self.enrolling = False
        """An auxiliary trait is being enrolled, so what these sensors see lets nobody in."""

    def start(self) -> None:
        for thread in self._threads.values():
            thread.start()

    def stop(self) -> None:
        for part in self._parts:
            part.stop()
        for camera in set(self._cameras.values()):
            self._threads[camera].join(STOP_SECONDS)

    def camera(self, trait: str) -> CameraThread | None:
        return self._cameras.get(trait)

    def hold_approach(self, hold: bool) -> None:
        """The walk up to the door is over by the time it is asked for, so it is kept from the start of a visit."""
        self._approach = {trait: recorder.clip() for trait, recorder in self._recorders.items()} if hold else {}

    def grab(self, trait: str) -> Future[Sample | None]:
        """Gives None if the trait cannot be had. A held clip is given once."""
        if trait in self._cameras and trait not in self._recorders:
            return self._cameras[trait].grab()
        done: Future[Sample | None] = Future()
        done.set_result(self._approach.pop(trait, None))
        return done

    def take(self, trait: str) -> Sample | None:
        """For an enrolment: a picture now, or a clip of the seconds to come."""
        if trait not in self._recorders:
            return self.grab(trait).result()
        time.sleep(CLIP_SECONDS)
        return self._recorders[trait].clip()


def make_camera(camera: settings.Camera) -> Camera | None:
    return None if camera.kind == "none" else CameraProcess(camera)


def _small_frames(camera: CameraThread) -> Iterator[NDArray[np.uint8]]:
    from PIL import Image

    while True:
        due = time.monotonic() + 1 / CLIP_FPS
        if not (frame := camera.grab().result()):
            return
        picture = Image.fromarray(frame.pixels).convert("L")
        yield np.asarray(picture.reduce(max(picture.height // CLIP_ROWS, 1)))
        time.sleep(max(0.0, due - time.monotonic()))
