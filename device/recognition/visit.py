"""One visit: after each sample, the vaults are tried, all scores are computed afresh, and the tree is walked.

Whatever the policy says, nobody is accepted unless their vault opened and the latest touch, by itself, scored at least
the floor against the enrolled original. Two touches may be two people's, so each has its own pictures. A "touch"
is a sample of the key trait, which is a finger unless another takes its place.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from device.fusion.tree import Absent, Score, Walk
from device.recognition.gallery import Gallery
from device.recognition.judges import Judges
from device.recognition.opening import LIKELY_FIT, Opened, Probe, Search
from device.recognition.record import DURESS_SLOT, FINGERS, Record
from device.recognition.scoring import Scored, score
from device.recognition.updating import follow
from device.recognition.verdict import PARTIAL_LOOKS, TOO_WEAK, Outcome, Verdict
from device.traits.base import Sample, Unusable
from device.vault.pin import Pin

TOUCHES = 2
LOOKS = TOUCHES * (len(PARTIAL_LOOKS) + 1)
REMEMBERED = 8  # touches whose digests a record keeps
DEMANDED = "face"
NO_RUNG = "the policy has no tree strict enough for this many people at this false-accept rate"


def comparison_rate(far: float, fingers: int) -> float:
    """The union bound: each look at a stranger's touch may be a false match with any enrolled finger."""
    return far / (LOOKS * max(fingers, 1))


@dataclass(frozen=True)
class Terms:
    far: float
    strict: bool = False
    demand: bool = False
    """The face must match too, if the person has one."""
    only: str | None = None
    """The one person whom the visit is tried against."""
    pin: Pin | None = None
    claimed: str | None = None
    """Whose PIN it is, if the visit is tried against everyone. A typed number shuts nobody else out."""
    strictness: float = 1.0
    """How many times rarer than usual a false accept must be. It is above 1 during a lockout."""


class Visit:
    def __init__(self, gallery: Gallery, judges: Judges, terms: Terms) -> None:
        self._gallery, self._judges, self._terms = gallery, judges, terms
        self.traits = gallery.traits
        self._touches: list[Probe] = []
        self._arriving: Probe | None = None
        self._partial_looks = 0
        self._supporting: dict[str, Probe] = {}
        self._declined = set(self.traits.lacking)
        self._searched: tuple[list[Probe], Scored | None] | None = None
        self._duress = self._fits_claim = False
        self._used: dict[str, None] = {}
        self.verdict = Verdict(Outcome.ASK, wanted=self.traits.lead)
        self.opened: Opened | None = None
        """Once the person is accepted."""

    def offer(self, trait: str, sample: Sample, partial: bool = False, new_touch: bool = False) -> Verdict:
        """A partial sample is the top of a touch still on its way. It can accept or ask, but never reject or raise.

        `new_touch` says that this sample does not continue an earlier partial one.
        """
        if self.verdict.outcome is not Outcome.ASK:
            return self.verdict
        if trait in self.traits.key_slots:
            self._arriving = None if new_touch else self._arriving
            if not self._take_touch(sample, partial):
                return self.verdict
        elif trait not in self._supporting:
            self._supporting[trait] = Probe(self.traits.extract(trait, sample))
        self._used[trait] = None
        return self._decide()

    def decline(self, trait: str) -> Verdict:
        """The trait cannot be had. That is no evidence either way, and no threshold moves."""
        if self.verdict.outcome is not Outcome.ASK:
            return self.verdict
        if trait in self.traits.key_slots:
            self._arriving = None
            self._declined.update(self.traits.key_slots)
        self._declined.add(trait)
        return self._decide()

    def _take_touch(self, sample: Sample, partial: bool) -> bool:
        if len(self._touches) == TOUCHES or (partial and self._partial_looks == LOOKS - TOUCHES):
            return False
        try:
            touch = Probe(self.traits.extract(self.traits.lead, sample))
        except Unusable:
            if partial:
                return False
            self._arriving = None
            raise
        if self._arriving is None and (self._touches or self._partial_looks):
            # Someone else may have stepped up to the sensor, so whatever the cameras saw is asked for again.
            self._supporting.clear()
            self._declined = set(self.traits.lacking)
        self._arriving = touch if partial else None
        if partial:
            self._partial_looks += 1
        else:
            self._touches.append(touch)
        return True

    def _decide(self) -> Verdict:
        verdict = self._judge()
        self.verdict = replace(verdict, traits=tuple(self._used), duress=self._duress, fits_claim=self._fits_claim)
        if self._arriving and (self.verdict.outcome is Outcome.REJECT or self.verdict.wanted in self.traits.key_slots):
            rest = self.traits.again if self._touches else self.traits.lead
            self.verdict = replace(self.verdict, outcome=Outcome.ASK, wanted=rest, reason=None)
        return self.verdict

    def _judge(self) -> Verdict:
        touches = [*self._touches, *filter(None, [self._arriving])]
        if not touches:
            return self._touch_or_refuse(self.traits.lead, (), f"no {self.traits.lead} was given")
        if self._terms.strict and len(touches) < TOUCHES:
            return self._touch_or_refuse(self.traits.again, (), "this door needs two fingers")
        # Declining a trait brings nothing new to search with.
        samples = [*touches, *self._supporting.values()]
        if self._searched is None or self._searched[0] != samples:
            self._searched = samples, self._open(touches)
        scored = self._searched[1]
        walked = self._walk(scored, touches) if scored else self._walk_unopened(touches)
        if walked is None:
            return _refuse(NO_RUNG)
        if walked.end == "ask" and walked.wanted in (*self.traits.key_slots, *self.traits.supporting):
            return Verdict(Outcome.ASK, path=walked.steps, wanted=walked.wanted)
        if scored and walked.end == "accept":
            return self._confirm(scored, touches, walked)
        return self._last_resort(scored is not None, walked.steps)

    def _open(self, touches: list[Probe]) -> Scored | None:
        """Another's vault can open by chance or by an earlier touch, so the search goes on until the latest matches."""
        best = None
        for opened in Search(
            self._gallery, touches, self._supporting, self._terms.only, self._pins(touches)
        ).openings():
            scored = score(self._gallery, opened, touches, self._supporting)
            self._duress |= self._under_duress(scored)
            if best is None or scored.latest > best.latest:
                best = scored
            if best.latest >= self.traits.key.floor:
                break
        return best

    def _pins(self, touches: list[Probe]) -> dict[str, Pin]:
        """During a lockout a PIN is tried only with a touch that fits its owner's vault, as only such tries count."""
        owner = self._terms.only or self._terms.claimed
        if not (owner and self._terms.pin):
            return {}
        self._fits_claim |= any(fit > LIKELY_FIT for _, fit in Search(self._gallery, touches, {}, owner).fits())
        return {owner: self._terms.pin} if self._fits_claim or self._terms.strictness == 1 else {}

    def _under_duress(self, scored: Scored) -> bool:
        """Whatever becomes of the visit. The strict profile asks for both fingers, so there neither says anything."""
        used = any(match.slot == DURESS_SLOT and match.enrolled >= self.traits.key.floor for match in scored.keys)
        return used and scored.opened.core.duress and not self._terms.strict

    def _walk(self, scored: Scored, touches: list[Probe]) -> Walk | None:
        record, matches = scored.opened.record, scored.by_matcher(self.traits.key_slots)
        held = [slot for slot in self.traits.supporting if self._gallery.can_read(record, slot)]
        absent = dict.fromkeys([*self._answered(touches), *self.traits.supporting.keys() - held], Absent.UNAVAILABLE)
        # Each recent template doubles the ways for a stranger to match, and so halves the rate that each may have.
        ways = 2 ** sum(bool(record.open_part(slot, scored.opened.key).recent) for slot in record.parts)
        if judge := self._judges.judge(self._rate() / ways, self.traits.key_slots, held):
            return judge.walk(absent | {name: match.best for name, match in matches.items()})
        if judge := self._judges.judge(self._rate(), self.traits.key_slots, held):
            return judge.walk(absent | {name: match.enrolled for name, match in matches.items()})
        return None

    def _walk_unopened(self, touches: list[Probe]) -> Walk | None:
        judge = self._judges.judge(self._rate(), self.traits.key_slots, ())
        unopened: dict[str, Score] = dict.fromkeys(self._answered(touches), Absent.UNOPENED)
        return judge.walk(unopened) if judge else None

    def _last_resort(self, opened: bool, path: tuple[str, ...]) -> Verdict:
        """Asks for what the policy knows nothing of: a further trait's vault points, or a second look at a palm."""
        reason = TOO_WEAK if opened else "no vault opened"
        if self.traits.lead in FINGERS:
            spent = {*self._supporting, *self._declined}
            useful = (
                slot for slot in self._gallery.with_points() if slot not in spent and not self._judges.knows(slot)
            )
            wanted = None if opened else next(useful, None)
            return _ask(wanted, path) if wanted else _refuse(reason, path)
        return self._touch_or_refuse(self.traits.again, path, reason)

    def _confirm(self, scored: Scored, touches: list[Probe], walked: Walk) -> Verdict:
        """The checks that no policy can waive."""
        key, strict = self.traits.key, self._terms.strict
        if sum(match.enrolled >= key.floor for match in scored.keys) < (2 if strict else 1):
            reason = "two fingers must both match" if strict else f"the {self.traits.lead}'s score is below the floor"
            return self._touch_or_refuse(self.traits.again, (*walked.steps, reason), reason)
        if not self._reaches_floor(scored.latest):
            reason = f"the latest {self.traits.lead} does not match by itself"
            return self._touch_or_refuse(self.traits.again, (*walked.steps, reason), reason)
        if self._face_is_demanded(scored.opened.record):
            if DEMANDED not in self._answered(touches):
                return _ask(DEMANDED, walked.steps)
            shown = next((match.enrolled for match in scored.supporting if match.slot == DEMANDED), None)
            matcher = self._judges.matchers([DEMANDED]).get(DEMANDED)
            if shown is None or matcher is None or matcher.log_ratio(shown) <= 0:
                return _refuse(f"the {DEMANDED} was demanded too, and did not match", walked.steps)
        if any(key.repeats(touch.features, digest) for touch in touches for digest in scored.opened.core.digests):
            return _refuse("the touch is a copy of an earlier one", walked.steps)
        return self._accept(scored, walked)

    def _reaches_floor(self, score: float) -> bool:
        """During a lockout the floor rises too, so that a photograph gains as little as a guess."""
        lead, floor = self.traits.lead, self.traits.key.floor
        if score < floor or self._terms.strictness == 1:
            return score >= floor
        evidence = self._judges.matchers([lead])[lead].log_ratio
        return evidence(score) >= evidence(floor) + math.log(self._terms.strictness)

    def _face_is_demanded(self, record: Record) -> bool:
        """A face that was enrolled under another model cannot be compared, and counts as none."""
        if DEMANDED in self.traits.lacking:
            return self._terms.strict and DEMANDED in record.parts
        return (self._terms.strict or self._terms.demand) and self._gallery.can_read(record, DEMANDED)

    def _accept(self, scored: Scored, walked: Walk) -> Verdict:
        key, core, matches = self.traits.key, scored.opened.core, scored.by_matcher(self.traits.key_slots)
        own = [match.features for match in scored.by_touch if match.enrolled >= key.floor]
        digests = [*core.digests, *map(key.digest, own)][-REMEMBERED:]
        self.opened = scored.opened
        record = follow(scored, self.traits, self._judges.matchers(matches), self._rate())
        return Verdict(
            Outcome.ACCEPT,
            path=walked.steps,
            person=record.person,
            secret=core.secret,
            record=record.with_core(replace(core, digests=digests), scored.opened.key).pack(),
            scores={name: round(float(match.enrolled), 3) for name, match in matches.items()},
            card=(core.card[0], core.card[1]) if core.card else None,
        )

    def _rate(self) -> float:
        fingers = 2 if self._terms.only is not None else self._gallery.fingers
        return comparison_rate(self._terms.far / self._terms.strictness, fingers)

    def _answered(self, touches: list[Probe]) -> list[str]:
        """Everything that has been given or declined."""
        return [*self.traits.key_slots[: len(touches)], *self._supporting, *self._declined]

    def _touch_or_refuse(self, touch: str, path: tuple[str, ...], reason: str) -> Verdict:
        return _refuse(reason, path) if touch in self._declined or len(self._touches) == TOUCHES else _ask(touch, path)


def _ask(trait: str, path: tuple[str, ...]) -> Verdict:
    return Verdict(Outcome.ASK, path=(*path, f"ask for {trait}"), wanted=trait)


def _refuse(reason: str, path: tuple[str, ...] = ()) -> Verdict:
    return Verdict(Outcome.REJECT, path=path, reason=reason)
