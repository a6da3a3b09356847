"""The one interface through which the service uses recognition, wherever the engine runs."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from device.errors import DoorvaultError
from device.schema.decisions import AttemptOptions, Verdict
from device.schema.samples import Sample
from device.settings import Settings, read_settings
from device.store.database import StoreFault
from device.store.folder import Folder
from device.store.store import Store
from device.worker.engine import Engine, EngineOptions

ATTEMPT_NUMBERS = itertools.count()

log = logging.getLogger(__name__)


class Recognition(Protocol):
    """An engine that is kept in step with the store."""

    @property
    def engine(self) -> Engine: ...

    @property
    def ready(self) -> bool: ...

    def refresh(self, person: str) -> None:
        """The person's record has changed in the store. Whatever is asked after this call sees the change."""

    def reload(self) -> None:
        """The face models or the policy have changed. Whatever is asked after this call sees the change."""


class LocalRecognition:
    """An engine in this process. It is loaded on first use, as most commands never need it."""

    ready = True

    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def engine(self) -> Engine:
        engine, folder = Engine(), self._store.folder
        engine.load(engine_options(folder, read_settings(folder.settings)).changed(auxiliary=[]))
        for person in self._store.people.enrolled():
            try:
                engine.put(person, self._store.people.record(person))
            except StoreFault:
                raise
            except DoorvaultError as error:
                log.warning("the record of %s is left out: %s", person, error)
        return engine

    def refresh(self, person: str) -> None:
        if "engine" in vars(self):
            self.engine.put(person, self._store.people.record(person))

    def reload(self) -> None:
        vars(self).pop("engine", None)


@dataclass(frozen=True)
class EngineAttempt:
    """An attempt that an engine holds."""

    engine: Engine
    number: int = field(default_factory=ATTEMPT_NUMBERS.__next__)

    def offer(self, trait: str, sample: Sample | None, partial: bool = False, new_touch: bool = False) -> Verdict:
        return self.engine.offer(self.number, trait, sample, partial, new_touch)


@contextmanager
def attempting(engine: Engine, options: AttemptOptions) -> Iterator[EngineAttempt]:
    attempt = EngineAttempt(engine)
    engine.begin(attempt.number, options)
    try:
        yield attempt
    finally:
        with suppress(DoorvaultError):  # A worker that has died holds nothing.
            engine.end(attempt.number)


def engine_options(folder: Folder, settings: Settings) -> EngineOptions:
    chosen = settings.recognition
    return EngineOptions(
        models=str(folder.models),
        far=chosen.false_accept_rate,
        profile=chosen.profile,
        policy=chosen.policy and str(folder.root / chosen.policy),
        site_policy=str(folder.site_policy),
        auxiliary=list(settings.traits),
    )
