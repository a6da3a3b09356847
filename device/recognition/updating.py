"""Lets a person's sealed templates follow slow change. The enrolled originals are never touched.

A strong accept leaves its samples as pending templates, which are not used for deciding. One becomes the recent
template only when the next strong accept matches it too. So a single false accept changes no decision, and the
owner's next strong accept removes its trace.
"""

import math
from collections.abc import Mapping

from device.fusion.density import Matcher
from device.recognition.record import Record
from device.recognition.scoring import Scored
from device.recognition.slots import Traits

MARGIN = math.log(100)
"""A stranger reaches e^L with a chance of at most e^-L, so a strong accept is 100 times rarer than the rate allows."""
ALIKE = 3.0  # nats, that each trait must bring by itself


def is_strong(scored: Scored, traits: Traits, matchers: Mapping[str, Matcher], rate: float) -> bool:
    """Whether an accept is sure enough for the record to be changed by it."""
    matches = scored.by_matcher(traits.primary_slots)
    evidence = sum(matchers[name].log_ratio(match.best) for name, match in matches.items() if name in matchers)
    return evidence >= MARGIN - math.log(rate)


def follow(scored: Scored, traits: Traits, matchers: Mapping[str, Matcher]) -> Record:
    """The record with the templates of a strong accept in it."""
    record = scored.opened.record
    matches = {name: match for name, match in scored.by_matcher(traits.primary_slots).items() if name in matchers}
    for name, match in matches.items():
        trait, sealed, evidence = traits[match.slot], match.sealed, matchers[name].log_ratio
        # The original is the anchor: however many small steps it takes, a template cannot walk away from it.
        if evidence(match.best) >= ALIKE and evidence(match.enrolled) > 0:
            confirmed = sealed.pending and evidence(trait.score(match.features, sealed.pending)) >= ALIKE
            recent = sealed.pending if confirmed else sealed.recent
            sealed = sealed.changed(recent=recent, pending=trait.template(match.features))
            record = record.with_part(match.slot, sealed, scored.opened.key)
    return record
