"""Keeps a worker alive and feeds it jobs, in order. One that misses a deadline is killed, and another is started."""

from __future__ import annotations

import queue
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from device.daemon.journal import Journal
from device.errors import DoorvaultError
from device.service import wire
from device.store.database import StoreFault
from device.store.store import Store
from device.traits.base import Sample

if TYPE_CHECKING:
    from device.recognition.attend import Given

LOAD_SECONDS = 900.0
"""Enough to compile the kernels, should their cache be gone."""
ENROL_SECONDS = 120.0
LONGEST_PAUSE = 30.0


class Supervisor:
    def __init__(self, store: Store, journal: Journal, options: dict[str, Any], job_seconds: float) -> None:
        self._store = store
        self._journal = journal
        self._options = options
        self._job_seconds = job_seconds
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._unreadable: set[str] = set()
        self.process: subprocess.Popen[bytes] | None = None
        self.ready = False

    def submit(self, act: str, *arguments: object) -> Future[Any]:
        seconds = ENROL_SECONDS if act in ("enrol", "coverage", "trial") else self._job_seconds
        return self._queue(lambda: self._call(seconds, act, *arguments))

    def check(self, trait: str, sample: Sample) -> dict[str, float]:
        return self.submit("check", trait, sample).result()

    def coverage(self, touches: Sequence[Sample]) -> dict[str, float]:
        return self.submit("coverage", touches).result()

    def trial(self, person: str, given: Given, pin: str | None, purpose: str | None, demand: bool) -> dict[str, Any]:
        return self.submit("trial", person, given, pin, purpose, demand).result()

    def judging(self) -> dict[str, Any]:
        if not self.ready:
            raise DoorvaultError("recognition is not ready yet")
        return self.submit("judging").result()

    def enrol(
        self, person: str, samples: Mapping[str, Sequence[Sample]], keeping: bytes | None, sealing: Mapping[str, Any]
    ) -> bytes | str:
        return self.submit("enrol", person, samples, keeping, sealing).result()

    def refresh(self, person: str) -> None:
        """Waits for nothing, so that revoking works while the worker hangs. A new worker reads the store afresh."""
        self._queue(lambda: self._put(person))

    def reload(self) -> None:
        self._queue(self._load).result()

    def run(self) -> None:
        """The kernel kills the worker when the thread that started it ends, so this thread must never end."""
        pause = 0.0
        while True:
            started = time.monotonic()
            try:
                self._start()
                self._work()
            except (DoorvaultError, OSError) as error:
                self.ready = False
                self._journal.alarm("recognition", f"recognition is down: {error}")
                self._stop(DoorvaultError(f"recognition is down: {error}"))
            pause = min(2 * pause + 0.25, LONGEST_PAUSE) if time.monotonic() - started < 2 * LONGEST_PAUSE else 0.0
            time.sleep(pause)

    def _queue(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((job, future))
        return future

    def _start(self) -> None:
        self._connection, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", "device.daemon.worker", str(theirs.fileno())]
            self.process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
        self._load()
        self.ready = True
        self._journal.alarm("recognition", None)
        self._journal.note("ready")

    def _load(self) -> None:
        self._call(LOAD_SECONDS, "load", self._options)
        for person in {*self._store.people.enrolled(), *self._unreadable}:
            self._put(person)

    def _work(self) -> None:
        while self.process and self.process.poll() is None:
            try:
                job, future = self._jobs.get(timeout=1.0)
            except queue.Empty:
                continue
            try:
                future.set_result(job())
            except DoorvaultError as error:
                future.set_exception(error)
                if isinstance(error, (wire.Disconnected, StoreFault)):  # Either way the worker may be out of date.
                    raise
            finally:
                del job, future  # They hold images.
        raise DoorvaultError("the worker died")

    def _stop(self, cause: DoorvaultError) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self._connection.close()
        while not self._jobs.empty():
            self._jobs.get()[1].set_exception(cause)

    def _call(self, seconds: float, act: str, *arguments: object) -> Any:
        self._connection.settimeout(seconds)
        try:
            return wire.call(self._connection, act, *arguments)
        except wire.Disconnected as error:
            raise wire.Disconnected(f"the worker did not answer ({error})") from None

    def _put(self, person: str) -> None:
        try:
            self._call(self._job_seconds, "put", person, None)
            self._call(self._job_seconds, "put", person, self._store.people.record(person))
            self._unreadable.discard(person)
        except (wire.Disconnected, StoreFault):
            raise
        except DoorvaultError:
            if person not in self._unreadable:
                self._unreadable.add(person)
                self._journal.note("record-unreadable", person)
        cause = f"{len(self._unreadable)} record(s) cannot be read; `doorvault log --kind record-unreadable` says whose"
        self._journal.alarm("records", cause if self._unreadable else None)
