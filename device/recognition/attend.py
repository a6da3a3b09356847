"""Takes a visit through samples that are already at hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from device.recognition.verdict import Outcome, Verdict
from device.recognition.visit import Visit
from device.traits.base import Sample, Unusable

Given = Mapping[str, Sequence[Sample | None]]
"""By trait, in order; every touch is under the visit's first. None says that no more of the trait can be had."""


def attend(visit: Visit, given: Given, final: bool) -> Verdict:
    """Unless it is `final`, this ends by asking once the samples of the wanted trait have run out.

    Each touch needs pictures of its own. If it is `final`, the last picture of each trait serves for later touches.
    """
    left = {trait: list(samples) for trait, samples in given.items()}
    advice = None
    while visit.verdict.outcome is Outcome.ASK and (wanted := visit.verdict.wanted):
        trait = visit.traits.lead if wanted in visit.traits.key_slots else wanted
        if left.get(trait) and (sample := left[trait].pop(0)):
            try:
                visit.offer(wanted, sample)
                if final and trait != visit.traits.lead and not any(left[trait]):
                    left[trait] = [sample]
            except Unusable as poor:
                advice = str(poor)
        elif final or None in given.get(trait, ()):
            visit.decline(wanted)
        else:
            break
    unjudged = visit.verdict.outcome is Outcome.REJECT and not visit.verdict.traits
    return replace(visit.verdict, reason=advice) if advice and unjudged else visit.verdict
