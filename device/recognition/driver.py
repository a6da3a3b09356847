"""Takes an attempt through to its verdict, giving it whatever samples it asks for.

This is the one driver for `replay`, `key`, logins, enrolment and the benchmarks. The daemon cannot wait for a sample,
and so has the event-driven `access.visit`, which follows the same rules.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from device.errors import Unusable
from device.schema.decisions import Outcome, Reason, Verdict
from device.schema.samples import FINGER, SECOND_TOUCH, Sample


class Offerable(Protocol):
    """An attempt, in this process or in the worker."""

    def offer(self, trait: str, sample: Sample | None, partial: bool = False, new_touch: bool = False) -> Verdict: ...


class SampleSource(Protocol):
    """Where a visit's samples come from. All touches are taken under the name of the primary trait."""

    def take(self, trait: str) -> Sample | None:
        """The next sample of a trait, or None if there is no more."""

    def reject(self, trait: str, advice: Unusable) -> None:
        """The latest sample was unusable. Unless this raises, another is asked for."""


class RecordedSamples:
    """Samples that are at hand, by trait. Each is used once, but a last picture serves for later touches too."""

    def __init__(self, samples: Mapping[str, Iterable[Sample]], primary: str = FINGER) -> None:
        self._left: dict[str, Iterator[Sample]] = {trait: iter(given) for trait, given in samples.items()}
        self._primary = primary
        self._latest: dict[str, Sample | None] = {}

    def take(self, trait: str) -> Sample | None:
        earlier = None if trait == self._primary else self._latest.get(trait)
        self._latest[trait] = next(self._left.get(trait, iter(())), earlier)
        return self._latest[trait]

    def reject(self, trait: str, advice: Unusable) -> None:
        self._latest[trait] = None


@dataclass(frozen=True)
class Decision:
    """A visit's final verdict, and what it took to reach."""

    verdict: Verdict
    seconds: float = 0.0
    """The time spent in recognition, which leaves out the wait for samples."""
    share: float = 0.0
    """How much of the latest touch's image had been offered."""
    advice: str | None = None
    """What was wrong with the latest unusable sample."""

    @property
    def refusal(self) -> Reason | str | None:
        """Why the visit was refused. If no sample could be judged at all, that is the advice."""
        return self.advice if self.advice and not self.verdict.traits else self.verdict.reason


def drive(attempt: Offerable, source: SampleSource, primary: str = FINGER, looks: Sequence[float] = ()) -> Decision:
    """`looks` are the shares of each touch to offer before the whole, as happens with a serial sensor."""
    decision = Decision(Verdict(outcome=Outcome.ASK, wanted=primary))
    touch, shares = None, list[float]()
    while decision.verdict.outcome is Outcome.ASK and (wanted := decision.verdict.wanted):
        trait = primary if wanted in (primary, SECOND_TOUCH) else wanted
        if new_touch := trait == primary and not shares:
            touch = source.take(primary)
            shares = [*looks, 1.0] if touch else []
        if trait == primary and touch:
            decision = replace(decision, share=shares.pop(0))
            sample: Sample | None = replace(touch, pixels=touch.pixels[: round(decision.share * len(touch.pixels))])
        else:
            sample = None if trait == primary else source.take(trait)
        verdict, advice, began = decision.verdict, None, time.perf_counter()
        try:
            verdict = attempt.offer(wanted, sample, trait == primary and bool(shares), new_touch and bool(sample))
        except Unusable as unusable:
            advice = unusable
        decision = replace(decision, verdict=verdict, seconds=decision.seconds + time.perf_counter() - began)
        if advice:
            decision = replace(decision, advice=str(advice))
            source.reject(trait, advice)
    return decision
