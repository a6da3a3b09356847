"""Recognising one visitor. After each sample the vaults are tried, all scores are computed and the tree is walked.

Whatever the policy says, nobody is accepted unless their vault opened and the latest touch, by itself, scored at least
the floor against the enrolled original. Two touches may be two people's, so each has its own pictures. A "touch"
is a sample of the primary trait, which is a finger unless another takes its place.
"""

import math
from dataclasses import dataclass, replace

from device.errors import NotLive, Unusable
from device.fusion.tree import Absent, Score, Walk
from device.recognition.gallery import Gallery
from device.recognition.opening import Opened, Probe, Search
from device.recognition.record import Record
from device.recognition.rule_selector import RuleSelector
from device.recognition.scoring import Scored, score
from device.recognition.sketch_opening import SketchOpener
from device.recognition.updating import follow, is_strong
from device.recognition.upgrade import upgraded
from device.schema.decisions import PARTIAL_LOOKS, TOUCHES, AttemptOptions, Outcome, Reason, TreeStep, Verdict
from device.schema.samples import FACE, FINGERS, SECOND_FINGER, Sample
from device.vault.pin import Pin

LOOKS = TOUCHES * (len(PARTIAL_LOOKS) + 1)
MOST_PICTURES = 3
"""After this many frames are judged to be pictures, the face is given up, or a photograph could wait for a slip."""
REMEMBERED = 8  # touches whose digests a record keeps

Steps = tuple[TreeStep, ...]


def comparison_rate(far: float, fingers: int) -> float:
    """The union bound: each look at a stranger's touch may be a false match with any enrolled finger."""
    return far / (LOOKS * max(fingers, 1))


@dataclass(frozen=True)
class Security:
    """What a door asks of every visit."""

    far: float
    """The false-accept rate for one visit."""
    strict: bool = False
    """Whether two fingers are needed."""


class Attempt:
    """The recognition of one visitor, a sample at a time."""

    def __init__(self, gallery: Gallery, rules: RuleSelector, security: Security, options: AttemptOptions) -> None:
        self._gallery, self._rules, self._security, self._options = gallery, rules, security, options
        self._pin = Pin(options.pin) if options.pin else None
        self.traits = gallery.traits
        self._touches: list[Probe] = []
        self._arriving: Probe | None = None
        self._partial_looks = self._pictures = 0
        self._auxiliary: dict[str, Probe] = {}
        self._declined = set(self.traits.lacking)
        self._searched: tuple[list[Probe], Scored | None] | None = None
        self._opener = SketchOpener(gallery.traits.key)
        self._duress = self._fits_claim = False
        self._used: dict[str, None] = {}
        self.verdict = Verdict(outcome=Outcome.ASK, wanted=self.traits.primary)
        self.opened: Opened | None = None
        """The opened record, once its owner is accepted."""

    def offer(self, trait: str, sample: Sample | None, partial: bool = False, new_touch: bool = False) -> Verdict:
        """Judges one more sample. None says that the trait cannot be had, which is no evidence either way.

        A partial sample is the top of a touch that is still arriving. It can accept or ask, but never reject or raise.
        `new_touch` says that this sample does not continue an earlier partial one.
        """
        if self.verdict.outcome is not Outcome.ASK:
            return self.verdict
        if sample is None:
            return self._decline(trait)
        if trait in self.traits.primary_slots:
            self._arriving = None if new_touch else self._arriving
            if not self._take_touch(sample, partial):
                return self.verdict
        elif trait not in self._auxiliary:
            try:
                self._auxiliary[trait] = Probe(self.traits.extract(trait, sample))
            except NotLive:
                self._pictures += 1
                if self._pictures < MOST_PICTURES:
                    raise
                return self._decline(trait)
        self._used[trait] = None
        return self._decide()

    def _decline(self, trait: str) -> Verdict:
        if trait in self.traits.primary_slots:
            self._arriving = None
            self._declined.update(self.traits.primary_slots)
        self._declined.add(trait)
        return self._decide()

    def _take_touch(self, sample: Sample, partial: bool) -> bool:
        if len(self._touches) == TOUCHES or (partial and self._partial_looks == LOOKS - TOUCHES):
            return False
        try:
            touch = Probe(self.traits.extract(self.traits.primary, sample))
        except Unusable:
            if partial:
                return False
            self._arriving = None
            raise
        if self._arriving is None and (self._touches or self._partial_looks):
            # Someone else may have stepped up to the sensor, so whatever the cameras saw is asked for again.
            self._auxiliary.clear()
            self._declined = set(self.traits.lacking)
        self._arriving = touch if partial else None
        if partial:
            self._partial_looks += 1
        else:
            self._touches.append(touch)
        return True

    def _decide(self) -> Verdict:
        verdict = self._judge()
        self.verdict = verdict.changed(traits=tuple(self._used), duress=self._duress, fits_claim=self._fits_claim)
        if self._arriving and (
            self.verdict.outcome is Outcome.REJECT or self.verdict.wanted in self.traits.primary_slots
        ):
            rest = self.traits.again if self._touches else self.traits.primary
            self.verdict = self.verdict.changed(outcome=Outcome.ASK, wanted=rest, reason=None)
        return self.verdict

    def _judge(self) -> Verdict:
        touches = [*self._touches, *filter(None, [self._arriving])]
        if not touches:
            return self._touch_or_refuse(self.traits.primary, (), Reason.NO_SAMPLE)
        if self._security.strict and len(touches) < TOUCHES:
            return self._touch_or_refuse(self.traits.again, (), Reason.ONE_FINGER_GIVEN)
        # Declining a trait brings nothing new to search with.
        samples = [*touches, *self._auxiliary.values()]
        if self._searched is None or self._searched[0] != samples:
            self._searched = samples, self._open(touches)
        scored = self._searched[1]
        walked = self._walk(scored, touches) if scored else self._walk_unopened(touches)
        if walked is None:
            return _refuse(Reason.NO_OPERATING_POINT)
        if walked.end == "ask" and walked.wanted in (*self.traits.primary_slots, *self.traits.auxiliary):
            return Verdict(outcome=Outcome.ASK, walk=walked.steps, wanted=walked.wanted)
        if scored and walked.end == "accept":
            return self._confirm(scored, touches, walked)
        return self._last_resort(scored is not None, walked.steps)

    def _open(self, touches: list[Probe]) -> Scored | None:
        """Another's vault can open by chance or by an earlier touch, so the search goes on until the latest matches."""
        best = None
        search = Search(self._gallery, touches, self._auxiliary, self._opener, whole=self._arriving is None)
        for opened in replace(search, only=self._options.only, pins=self._pins(search)).openings():
            scored = score(self._gallery, opened, touches, self._auxiliary)
            self._duress |= self._under_duress(scored)
            if best is None or scored.latest > best.latest:
                best = scored
            if best.latest >= self.traits.key.floor:
                break
        return best

    def _pins(self, search: Search) -> dict[str, Pin]:
        """During a lockout a PIN is tried only with a touch that fits its owner's vault, as only such tries count."""
        owner = self._options.only or self._options.claimed
        if not (owner and self._pin):
            return {}
        self._fits_claim |= search.fits_vault_of(owner)
        return {owner: self._pin} if self._fits_claim or self._options.strictness == 1 else {}

    def _under_duress(self, scored: Scored) -> bool:
        """Whether the duress finger was used. The strict profile asks for both fingers, so there it means nothing."""
        used = any(match.slot == SECOND_FINGER and match.enrolled >= self.traits.key.floor for match in scored.keys)
        return used and scored.opened.secrets.duress and not self._security.strict

    def _walk(self, scored: Scored, touches: list[Probe]) -> Walk | None:
        record, matches = scored.opened.record, scored.by_matcher(self.traits.primary_slots)
        held = [slot for slot in self.traits.auxiliary if self._gallery.can_read(record, slot)]
        absent = dict.fromkeys([*self._answered(touches), *self.traits.auxiliary.keys() - held], Absent.UNAVAILABLE)
        # Each recent template doubles the ways for a stranger to match, and so halves the rate that each may have.
        ways = 2 ** sum(bool(part.recent) for part in scored.opened.parts.values())
        if rule := self._rules.select(self._rate() / ways, self.traits.primary_slots, held):
            return rule.walk(absent | {name: match.best for name, match in matches.items()})
        if rule := self._rules.select(self._rate(), self.traits.primary_slots, held):
            return rule.walk(absent | {name: match.enrolled for name, match in matches.items()})
        return None

    def _walk_unopened(self, touches: list[Probe]) -> Walk | None:
        rule = self._rules.select(self._rate(), self.traits.primary_slots, ())
        unopened: dict[str, Score] = dict.fromkeys(self._answered(touches), Absent.UNOPENED)
        return rule.walk(unopened) if rule else None

    def _last_resort(self, opened: bool, steps: Steps) -> Verdict:
        """Before refusing, asks for what the policy does not cover: an iris's vault points, or a second palm."""
        reason = Reason.TOO_WEAK if opened else Reason.NO_VAULT
        if self.traits.primary in FINGERS:
            spent = {*self._auxiliary, *self._declined}
            useful = (slot for slot in self._gallery.with_points() if slot not in spent and not self._rules.knows(slot))
            wanted = None if opened else next(useful, None)
            return _ask(wanted, steps) if wanted else _refuse(reason, steps)
        return self._touch_or_refuse(self.traits.again, steps, reason)

    def _confirm(self, scored: Scored, touches: list[Probe], walked: Walk) -> Verdict:
        """Applies the checks that no policy can waive."""
        key, strict = self.traits.key, self._security.strict
        if sum(match.enrolled >= key.floor for match in scored.keys) < (2 if strict else 1):
            reason = Reason.ONE_FINGER_MATCHED if strict else Reason.BELOW_FLOOR
            return self._overrule(walked, reason)
        if not self._reaches_floor(scored.latest):
            return self._overrule(walked, Reason.LATEST_TOUCH_DIFFERS)
        if self._face_is_demanded(scored.opened.record):
            if FACE not in self._answered(touches):
                return _ask(FACE, walked.steps)
            shown = next((match.enrolled for match in scored.auxiliary if match.slot == FACE), None)
            matcher = self._rules.matchers([FACE]).get(FACE)
            if shown is None or matcher is None or matcher.log_ratio(shown) <= 0:
                only_pictures = shown is None and self._pictures
                return _refuse(Reason.FACE_NOT_LIVE if only_pictures else Reason.FACE_DIFFERS, walked.steps)
        if self._replayed(scored.opened, touches):
            return _refuse(Reason.REPLAYED, walked.steps)
        return self._accept(scored, walked)

    def _replayed(self, opened: Opened, touches: list[Probe]) -> bool:
        """A digest may be of either finger, and the two may have been enrolled by different extractors."""
        record, slots = opened.record, self._gallery.primary_slots(opened.record)
        seen = [self._gallery.as_enrolled(touch.features, record, slot) for touch in touches for slot in slots]
        return any(self.traits.key.repeats(features, digest) for features in seen for digest in opened.secrets.digests)

    def _overrule(self, walked: Walk, reason: Reason) -> Verdict:
        steps = (*walked.steps, TreeStep(kind="overruled", reason=reason))
        return self._touch_or_refuse(self.traits.again, steps, reason)

    def _reaches_floor(self, score: float) -> bool:
        """During a lockout the floor rises too, so that a photograph gains as little as a guess."""
        primary, floor = self.traits.primary, self.traits.key.floor
        if score < floor or self._options.strictness == 1:
            return score >= floor
        evidence = self._rules.matchers([primary])[primary].log_ratio
        return evidence(score) >= evidence(floor) + math.log(self._options.strictness)

    def _face_is_demanded(self, record: Record) -> bool:
        """A face that was enrolled under another model cannot be compared, and counts as none."""
        if FACE in self.traits.lacking:
            return self._security.strict and FACE in record.parts
        return (self._security.strict or self._options.demand_face) and self._gallery.can_read(record, FACE)

    def _accept(self, scored: Scored, walked: Walk) -> Verdict:
        key, secrets, matches = self.traits.key, scored.opened.secrets, scored.by_matcher(self.traits.primary_slots)
        own = [match.features for match in scored.by_touch if match.enrolled >= key.floor]
        digests = [*secrets.digests, *map(key.digest, own)][-REMEMBERED:]
        self.opened = scored.opened
        record, matchers = scored.opened.record, self._rules.matchers(matches)
        if strong := is_strong(scored, self.traits, matchers, self._rate()):
            record = follow(scored, self.traits, matchers)
        record = record.with_secrets(secrets.changed(digests=digests), scored.opened.key)
        if strong:
            record = upgraded(record, scored, self.traits, self._pin, self._security.strict)
        return Verdict(
            outcome=Outcome.ACCEPT,
            walk=walked.steps,
            person=record.person,
            secret=secrets.secret,
            opened_digest=scored.opened.record.digest,
            record=record.pack(),
            vault_bits=record.bits,
            scores={name: round(float(match.enrolled), 3) for name, match in matches.items()},
            card=(secrets.card[0], secrets.card[1]) if secrets.card else None,
        )

    def _rate(self) -> float:
        fingers = 2 if self._options.only is not None else self._gallery.fingers
        return comparison_rate(self._security.far / self._options.strictness, fingers)

    def _answered(self, touches: list[Probe]) -> list[str]:
        """Everything that has been given or declined."""
        return [*self.traits.primary_slots[: len(touches)], *self._auxiliary, *self._declined]

    def _touch_or_refuse(self, touch: str, steps: Steps, reason: Reason) -> Verdict:
        return (
            _refuse(reason, steps) if touch in self._declined or len(self._touches) == TOUCHES else _ask(touch, steps)
        )


def _ask(trait: str, steps: Steps) -> Verdict:
    return Verdict(outcome=Outcome.ASK, walk=(*steps, TreeStep(kind="ask", trait=trait)), wanted=trait)


def _refuse(reason: Reason, steps: Steps = ()) -> Verdict:
    return Verdict(outcome=Outcome.REJECT, walk=steps, reason=reason)
