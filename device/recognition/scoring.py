"""The exact scores of a visit's samples against the templates of a vault that has opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from device.recognition.gallery import Gallery
from device.recognition.opening import Opened, Probe
from device.recognition.record import SealedTemplate


@dataclass(frozen=True, repr=False)
class Match:
    """One sample's scores against one enrolled trait."""

    slot: str
    features: Any
    sealed: SealedTemplate
    enrolled: float
    """The score against the enrolled original."""
    best: float
    """The better of that and the score against the recent template."""


@dataclass(frozen=True, repr=False)
class Scored:
    """An opened record, and how well a visit's samples match it."""

    opened: Opened
    keys: list[Match]
    """One for each enrolled finger that a touch resembled, best first."""
    auxiliary: list[Match]
    by_touch: list[Match]
    """Each touch's match with the enrolled finger that it resembles most, in the order of the touches."""

    @property
    def latest(self) -> float:
        """The latest touch's own score. Earlier touches may have been somebody else's."""
        return self.by_touch[-1].enrolled

    def by_matcher(self, primary_slots: Sequence[str]) -> dict[str, Match]:
        """The policy's "finger" is whichever matched better, and its "finger2" the other."""
        return dict(zip(primary_slots, self.keys, strict=False)) | {match.slot: match for match in self.auxiliary}


def score(gallery: Gallery, opened: Opened, touches: Sequence[Probe], auxiliary: Mapping[str, Probe]) -> Scored:
    record, traits = opened.record, gallery.traits

    def match(slot: str, probe: Probe) -> Match:
        features, sealed = gallery.as_enrolled(probe.features, record, slot), opened.parts[slot]
        enrolled = traits[slot].score(features, sealed.template)
        best = max(enrolled, traits[slot].score(features, sealed.recent)) if sealed.recent else enrolled
        return Match(slot, features, sealed, enrolled, best)

    # A touch counts for the finger that it resembles most, and two touches of one finger count once.
    nearest = [max((match(slot, touch) for slot in gallery.primary_slots(record)), key=_enrolled) for touch in touches]
    by_finger = {found.slot: found for found in sorted(nearest, key=_enrolled)}
    return Scored(
        opened,
        sorted(by_finger.values(), key=_enrolled, reverse=True),
        [match(slot, probe) for slot, probe in auxiliary.items() if gallery.can_read(record, slot)],
        nearest,
    )


def _enrolled(match: Match) -> float:
    return match.enrolled
