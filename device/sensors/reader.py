"""Reads the fingerprint reader on a thread of its own, so that a call that hangs holds up nothing else."""

import queue
import time
from collections.abc import Callable, Iterator

import numpy as np

from device.access.events import CaptureFailed, Fault, Rows, Touched, VisitEvent
from device.schema.decisions import PARTIAL_LOOKS
from device.schema.samples import Sample
from firmware_bridge.base import BadCapture, Cue, FingerReader, HardwareError, Image

Sink = Callable[[VisitEvent], None]
Report = Callable[[str | None], None]
"""Is called with a device's fault, or with None when it works."""

POLL_SECONDS = 0.05
RETRY_SECONDS = 1.0
RESTING_SECONDS, COVERED_SECONDS = 4.0, 15.0
"""A sensor that reports a finger for this long is read again and again; and for this long, raises an alarm."""
REREAD_SECONDS = 0.5
REMEMBERED_IMAGES = 4
CHANGED_LEVELS = 12.0
"""Two images differ if their grey levels, of 255, are this far apart on average. A 4-bit sensor's step is 17."""
COVERED = "the sensor reports a finger all the time: wipe its glass dry, and if that fails cut its power for 2 s"


class ReaderThread:
    """Turns touches into events. All of one touch goes to the sink that was set when it began."""

    def __init__(self, reader: FingerReader, sink: Sink, report: Report, report_covered: Report) -> None:
        self._reader = reader
        self._report = report
        self._report_covered = report_covered
        self._cues: queue.SimpleQueue[Cue | None] = queue.SimpleQueue()
        self._running = True
        self._touched_at: float | None = None
        """When the sensor began to report a finger without a break."""
        self._read_again_at = 0.0
        self._on_glass: list[Image] = []
        """The last few different images since then, the most recently seen one last."""
        self.sink = sink
        self.fault: str | None = None
        self.working = False
        self.heartbeat = time.monotonic()

    def show(self, cue: Cue) -> None:
        self._cues.put(cue)

    def stop(self) -> None:
        self._running = False
        self._cues.put(None)

    def run(self) -> None:
        try:
            self._attempt(self._reader.open)
            while self._running:
                self._attempt(self._poll)
                self._rest(RETRY_SECONDS if self.fault else POLL_SECONDS)
        finally:
            self._reader.close()

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
            self.fault = None
        except HardwareError as error:
            self.fault = str(error)
        self.working, self.heartbeat = self.fault is None, time.monotonic()
        self._report(self.fault)

    def _poll(self) -> None:
        try:
            touched = self._reader.touched()
        except BadCapture:
            return
        now = time.monotonic()
        if not touched:
            self._touched_at, self._on_glass = None, []
        elif self._touched_at is None:
            self._touched_at = now
            self._read_touch()
            self._read_again_at = time.monotonic() + RESTING_SECONDS
        elif now >= self._read_again_at:
            self._read_again_at = now + REREAD_SECONDS
            self._read_touch()
        self._report_covered(COVERED if self._touched_at and now - self._touched_at > COVERED_SECONDS else None)

    def _read_touch(self) -> None:
        """One touch is one try, however long the finger stays. With no lift in between, only a new image is a touch."""
        sink, is_touch = self.sink, not self._on_glass
        if is_touch:
            sink(Touched())
        try:
            for rows in self._download():
                if not is_touch and all(_differs(rows.sample.pixels, image) for image in self._on_glass):
                    is_touch = True
                    sink(Touched())
                if is_touch:
                    sink(rows)
            others = [image for image in self._on_glass if _differs(rows.sample.pixels, image)]
            self._on_glass = [*others, rows.sample.pixels][-REMEMBERED_IMAGES:]
        except HardwareError as error:
            only_this_touch = isinstance(error, BadCapture)
            if is_touch:
                sink(CaptureFailed(str(error)) if only_this_touch else Fault(str(error)))
            if not only_this_touch:
                raise

    def _download(self) -> Iterator[Rows]:
        looks = 0
        for rows in self._reader.rows():
            self.heartbeat = time.monotonic()
            share = len(rows) / self._reader.shape[0]
            due = sum(share >= look for look in PARTIAL_LOOKS)
            if due > looks and share < 1:
                looks = due
                yield Rows(Sample(rows.copy(), self._reader.dpi), whole=False)
        yield Rows(Sample(rows, self._reader.dpi), whole=True)

    def _rest(self, seconds: float) -> None:
        try:
            cue = self._cues.get(timeout=seconds)
            while not self._cues.empty():
                cue = self._cues.get()
        except queue.Empty:
            return
        if cue:
            self._reader.signal(cue)


def _differs(top: Image, earlier: Image) -> bool:
    """Compares the rows that have arrived with the same rows of an earlier image."""
    earlier = earlier[: len(top)]
    return top.shape != earlier.shape or float(np.abs(top.astype(np.int16) - earlier).mean()) > CHANGED_LEVELS
