"""Keeps a worker alive and feeds it jobs, in order. One that misses a deadline is killed, and another is started."""

import queue
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from device.errors import DoorvaultError
from device.rpc import codec
from device.rpc.operations import proxy
from device.schema.events import Kind
from device.store.database import StoreFault
from device.store.store import Store
from device.worker.engine import Engine, EngineOptions
from device.worker.memory import release_free_memory

Result = TypeVar("Result")

SECONDS = {"load": 900.0, "enrol": 120.0, "coverage": 120.0}
"""The deadlines of the slow operations. Loading has time to compile the kernels, should their cache be gone."""
LONGEST_PAUSE = 30.0


class Reporter(Protocol):
    """Where the supervisor reports how the worker is."""

    def note(self, kind: Kind, person: str | None = None) -> None: ...

    def alarm(self, name: str, cause: str | None) -> None: ...


class Supervisor:
    """The daemon's Recognition. Each operation of its `engine` waits its turn, and runs in the worker process."""

    def __init__(self, store: Store, events: Reporter, options: EngineOptions, job_seconds: float) -> None:
        self._store = store
        self._events = events
        self._options = options
        self._job_seconds = job_seconds
        self._jobs: queue.SimpleQueue[tuple[Callable[[Engine], Any], Future[Any]]] = queue.SimpleQueue()
        self._unreadable: set[str] = set()
        self._worker = proxy(Engine, self._call)
        self.engine = proxy(Engine, lambda *call: self.submit(lambda _: self._call(*call)).result())
        self.process: subprocess.Popen[bytes] | None = None
        self.ready = False

    def submit(self, job: Callable[[Engine], Result]) -> Future[Result]:
        """Queues a job that uses the worker's engine, without waiting for it."""
        future: Future[Result] = Future()
        self._jobs.put((job, future))
        return future

    def refresh(self, person: str) -> None:
        """Waits for nothing, so that revoking works while the worker hangs. A new worker reads the store afresh."""
        self.submit(lambda _: self._put(person))

    def reload(self) -> None:
        self.submit(lambda _: self._load()).result()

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
                self._events.alarm("recognition", f"recognition is down: {error}")
                self._stop(DoorvaultError(f"recognition is down: {error}"))
            pause = min(2 * pause + 0.25, LONGEST_PAUSE) if time.monotonic() - started < 2 * LONGEST_PAUSE else 0.0
            time.sleep(pause)

    def _start(self) -> None:
        self._spawn()
        if self._worker.load(self._options):
            # Compiling leaves about 130 MB in a process for good. The next worker finds the kernels in the cache.
            self._kill()
            self._spawn()
            self._worker.load(self._options)
        self._put_everyone()
        self.ready = True
        self._events.alarm("recognition", None)
        self._events.note(Kind.READY)

    def _spawn(self) -> None:
        self._connection, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", "device.worker.main", str(theirs.fileno())]
            self.process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)

    def _load(self) -> None:
        self._worker.load(self._options)
        self._put_everyone()

    def _put_everyone(self) -> None:
        for person in {*self._store.people.enrolled(), *self._unreadable}:
            self._put(person)

    def _work(self) -> None:
        was_busy = True
        while self.process and self.process.poll() is None:
            try:
                job, future = self._jobs.get(timeout=1.0)
            except queue.Empty:
                if was_busy:  # Records and images have passed through this process too.
                    release_free_memory()
                was_busy = False
                continue
            was_busy = True
            try:
                future.set_result(job(self._worker))
            except DoorvaultError as error:
                future.set_exception(error)
                if isinstance(error, (codec.Disconnected, StoreFault)):  # Either way the worker may be out of date.
                    raise
            finally:
                del job, future  # They hold images.
        raise DoorvaultError("the worker died")

    def _kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self._connection.close()

    def _stop(self, cause: DoorvaultError) -> None:
        self._kill()
        while not self._jobs.empty():
            self._jobs.get()[1].set_exception(cause)

    def _call(self, name: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
        self._connection.settimeout(SECONDS.get(name, self._job_seconds))
        try:
            return codec.call(self._connection, name, arguments, keywords)
        except codec.Disconnected as error:
            raise codec.Disconnected(f"the worker did not answer ({error})") from None

    def _put(self, person: str) -> None:
        try:
            self._worker.put(person, None)
            self._worker.put(person, self._store.people.record(person))
            self._unreadable.discard(person)
        except (codec.Disconnected, StoreFault):
            raise
        except DoorvaultError:
            if person not in self._unreadable:
                self._unreadable.add(person)
                self._events.note(Kind.RECORD_UNREADABLE, person)
        cause = f"{len(self._unreadable)} record(s) cannot be read; `doorvault log --kind record-unreadable` says whose"
        self._events.alarm("records", cause if self._unreadable else None)
