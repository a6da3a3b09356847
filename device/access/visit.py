"""One visit at the door, from the first touch to the verdict.

Samples arrive whenever the sensors have them, and recognition judges one at a time. After each event, `_advance` offers
the sample that recognition wants, waits for it, or gives it up. Every wait has a deadline, so every visit ends with
exactly one Finish.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from device.access.events import (
    CaptureFailed,
    Ending,
    Fault,
    Finish,
    Frame,
    Grab,
    Recognise,
    Recognised,
    Rows,
    SampleRejected,
    Show,
    Touched,
    VisitCommand,
    VisitEvent,
)
from device.schema.decisions import Outcome, Verdict
from device.schema.events import NOT_LIVE, VisitStep
from device.schema.samples import FINGERS
from firmware_bridge.base import Cue

LONGEST_VISIT = 120.0
"""Two uploads at 9600 baud. It ends a visit whose sensor or worker has gone quiet without reporting a fault."""


@dataclass(repr=False, eq=False)
class _Touch:
    trait: str | None = None
    """What it is being offered as."""
    sample: Any = None
    """The newest rows, until they are offered. Older ones are stale and are dropped."""
    offered: bool = False
    whole: bool = False
    failure: str | None = None


@dataclass
class Visit:
    """The daemon's state machine for one visit. `recognition.driver` does the same for samples that are at hand."""

    started: float
    face_seconds: float
    touch_seconds: float
    verdict: Verdict = field(default_factory=lambda: Verdict(outcome=Outcome.ASK, wanted="finger"))
    steps: list[VisitStep] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._touches: list[_Touch] = []
        self._had_touch = False
        self._frames: dict[str, Any] = {}
        self._grabbing: set[str] = set()
        self._blind: set[str] = set()
        self._job: tuple[Recognise, float] | None = None
        self._give_up = math.inf
        self._cue: Cue | None = None

    @property
    def tried(self) -> bool:
        """Recognition has had a look, so the visit counts towards the lockout unless it is accepted.

        A look at part of a touch counts too, or whoever reaches the sensor's wire could cut each upload short.
        """
        return bool(self.verdict.traits)

    @property
    def deadline(self) -> float:
        """When to step again, even if nothing has happened."""
        arriving = any(t.trait == self.verdict.wanted for t in self._touches)
        return min(math.inf if self._job or arriving else self._give_up, self.started + LONGEST_VISIT)

    def waiting_touch(self) -> list[VisitEvent]:
        """The events of a touch that began too late to be judged. It may be someone else's, and starts a new visit."""
        if not self._touches or (touch := self._touches[-1]).trait or touch.failure:
            return []
        return [Touched()] if touch.sample is None else [Touched(), Rows(touch.sample, touch.whole)]

    def step(self, events: Sequence[VisitEvent], now: float) -> list[VisitCommand]:
        """Takes everything that has happened, or nothing at a deadline, so that it never acts on stale rows."""
        commands: list[VisitCommand] = []
        for event in events:
            commands += self._take(event, now)
        if finish := next((command for command in commands if isinstance(command, Finish)), None):
            return [finish]
        if now >= self.started + LONGEST_VISIT:
            return [Finish(Ending.FAULT, "the visit took too long")]
        return commands + ([] if self._job else self._advance(now))

    def _take(self, event: VisitEvent, now: float) -> list[VisitCommand]:
        match event:
            case Touched():
                self._touches.append(_Touch())
                self._frames.clear()  # They may show whoever touched before.
                return [*self._show(Cue.WAIT), *self._grab("face")]
            case Rows(sample, whole) if self._touches:
                self._touches[-1].sample, self._touches[-1].whole = sample, whole
                return self._grab("face")  # People look down to touch, so a later frame is a better one.
            case CaptureFailed(cause) if self._touches:
                self._touches[-1].failure = cause
            case Frame(sample, trait):
                self._frames[trait] = sample
                self._grabbing.discard(trait)
                self._blind.update([trait] if sample is None else [])
            case Recognised(verdict):
                return self._recognised(verdict, now)
            case SampleRejected(advice, not_live):
                return self._rejected(advice, NOT_LIVE if not_live else "unusable", now)
            case Fault(cause):
                return [Finish(Ending.FAULT, cause)]
        return []

    def _advance(self, now: float) -> list[VisitCommand]:
        wanted = self.verdict.wanted or "finger"
        return self._seek_touch(wanted, now) if wanted in FINGERS else self._seek_frame(wanted, now)

    def _seek_frame(self, trait: str, now: float) -> list[VisitCommand]:
        self._give_up = min(self._give_up, now + self.face_seconds)
        # This was asked for on part of a touch. More of that may make it needless, so it never holds the rest up.
        for touch in self._touches:
            if touch.trait and touch.sample is not None and (touch.whole or self._frames.get(trait) is None):
                return self._seek_touch(touch.trait, now)
        # Once another touch has begun, the camera may be looking at its owner instead.
        if trait in self._blind or now >= self._give_up or any(touch.trait is None for touch in self._touches):
            return (
                self._ask(Recognise(trait, None), now)
                if self.tried
                else [Finish(Ending.UNUSABLE, f"no {trait} was seen")]
            )
        if (frame := self._frames.pop(trait, None)) is None:
            return [*self._show(Cue.LOOK), *self._grab(trait)]
        return self._ask(Recognise(trait, frame), now)

    def _seek_touch(self, trait: str, now: float) -> list[VisitCommand]:
        # A touch that was begun as another trait must not be judged a second time as this one.
        touch = next((touch for touch in self._touches if touch.trait in (None, trait)), None)
        if touch is None:
            self._give_up = min(self._give_up, now + self.touch_seconds)
            return self._ask(Recognise(trait, None), now) if now >= self._give_up else self._show(Cue.TOUCH_AGAIN)
        touch.trait = trait
        if touch.failure:
            self._touches.remove(touch)
            return self._seek_touch(trait, now) if self._had_touch else [Finish(Ending.UNUSABLE, touch.failure)]
        if touch.sample is None:
            return self._show(Cue.WAIT)
        sample, is_new = touch.sample, not touch.offered
        touch.sample, touch.offered = None, True
        if touch.whole:
            self._touches.remove(touch)
        return self._ask(Recognise(trait, sample, partial=not touch.whole, new_touch=is_new), now)

    def _recognised(self, verdict: Verdict, now: float) -> list[VisitCommand]:
        job = self._done(now, verdict.outcome.value)
        if verdict.outcome is Outcome.ASK and not job.partial:
            # Each walk starts afresh, so the visit's last one may not show why this sample was not enough.
            self.steps[-1] = self.steps[-1].changed(walk=verdict.walk)
        self._had_touch |= job.trait in FINGERS and not job.partial
        if job.new_touch or verdict.wanted != self.verdict.wanted or verdict.wanted in (*FINGERS, job.trait):
            self._give_up = math.inf
        self.verdict = verdict
        if verdict.outcome is Outcome.ASK:
            return []
        return [Finish(Ending.ACCEPTED if verdict.outcome is Outcome.ACCEPT else Ending.REJECTED, verdict.reason)]

    def _rejected(self, advice: str, result: str, now: float) -> list[VisitCommand]:
        """The deadline stands, so rain or an empty frame cannot keep a visit going."""
        job = self._done(now, result)
        return [] if job.trait not in FINGERS or self._had_touch else [Finish(Ending.UNUSABLE, advice)]

    def _ask(self, job: Recognise, now: float) -> list[VisitCommand]:
        self._job = job, now
        return [job]

    def _done(self, now: float, result: str) -> Recognise:
        assert self._job, "recognition answered a question that was not asked"
        (job, asked), self._job = self._job, None
        step = job.trait + (", declined" if job.sample is None else ", partial" if job.partial else "")
        at_ms, ms = round((asked - self.started) * 1000), round((now - asked) * 1000)
        self.steps.append(VisitStep(step=step, result=result, at_ms=at_ms, ms=ms))
        return job

    def _grab(self, trait: str) -> list[VisitCommand]:
        if trait in self._grabbing | self._blind:
            return []
        self._grabbing.add(trait)
        return [Grab(trait)]

    def _show(self, cue: Cue) -> list[VisitCommand]:
        shown, self._cue = self._cue, cue
        return [] if shown is cue else [Show(cue)]
