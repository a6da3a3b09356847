"""What the service needs from its host. The daemon supplies its own parts; a lone command makes them on demand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from device.recognition.attend import Given
    from device.service.timekeeper import Timekeeper
    from device.settings import Settings
    from device.traits.base import Sample


class Recognition(Protocol):
    def check(self, trait: str, sample: Sample) -> dict[str, float]:
        """Its quality. Raises Unusable."""

    def enrol(
        self, person: str, samples: Mapping[str, Sequence[Sample]], keeping: bytes | None, sealing: Mapping[str, Any]
    ) -> bytes | str:
        """This and the next three are as in Engine."""

    def coverage(self, touches: Sequence[Sample]) -> dict[str, float]: ...

    def trial(
        self, person: str, given: Given, pin: str | None, purpose: str | None, demand: bool
    ) -> dict[str, Any]: ...

    def judging(self) -> dict[str, Any]: ...

    def refresh(self, person: str) -> None:
        """The person's record has changed in the store. Whatever is asked after this call sees the change."""

    def reload(self) -> None:
        """The face models have changed. Likewise."""


class Doorway(Protocol):
    @property
    def clock(self) -> Timekeeper: ...

    @property
    def settings(self) -> Settings:
        """The settings in force."""

    def status(self) -> dict[str, Any]: ...

    def require_release(self) -> None:
        """Raises DoorvaultError if the strike cannot be released now."""

    def pulse(self) -> None: ...

    def shut(self) -> None:
        """Ends any standing open, until the next review. The caller holds the database's mutex."""

    def pair(self, key: bytes | None) -> None:
        """Gives the link to the access panel this key, or with None lets the panel set one. Raises DoorvaultError."""

    def end_pairing(self) -> None: ...

    def restart(self) -> None:
        """Raises DoorvaultError if nothing would start the daemon again."""

    def review(self, fault: str | None = None) -> None:
        """The rules have changed, or a `fault` of the store kept them from it."""


class Sensors(Protocol):
    def reserve(self) -> list[str]:
        """Takes the sensors away from the door until `release`. Returns the traits that this door asks people for."""

    def release(self) -> None: ...

    def interrupt(self) -> None:
        """Ends the wait of a `capture` on another thread."""

    def picture(self, trait: str = "face") -> Sample:
        """A frame, without a cue."""

    def capture(self, trait: str, seconds: int = 20) -> Sample:
        """Waits that long for a new touch, or takes a picture or a clip. Raises DoorvaultError if none comes."""
