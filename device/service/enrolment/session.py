"""One enrolment at the sensors, a step at a time. The command line and the console both use it."""

from collections.abc import Collection

from device.errors import DoorvaultError, Unusable
from device.recognition.driver import RecordedSamples, drive
from device.rpc.operations import Caller
from device.schema.decisions import TOUCHES, AttemptOptions, Outcome, in_words
from device.schema.enrolment import Enrollee, EnrolmentRequest, EnrolmentState, SampleReport, Trial
from device.schema.events import Kind
from device.schema.people import SavedPerson
from device.schema.samples import DURESS, FACE, FINGER, FINGERS, PROOF, SECOND_FINGER, Sample, primary_trait
from device.service.base import Host, ServicePart
from device.service.enrolment.prompts import STAGE_PROMPTS, prompt
from device.service.enrolment.saving import EnrolmentSaver, Samples
from device.service.enrolment.traits import MOST_SAMPLES, TRAITS, about
from device.service.log import with_path
from device.worker.recognition import attempting

SMALL_SENSOR_MM2 = 150
"""Between the 92 mm² of a 192×192 sensor and the 190 mm² of a 256×288 one."""
TOUCHES_IF_SMALL, PROOFS = 8, 2
MOST_MISSES = 5


class EnrolmentSession(ServicePart):
    """Takes each trait's samples in turn, saves the record, and may end with a trial entry.

    It holds the sensors meanwhile. Its images stay in this process, and are dropped when its lease ends.
    """

    def __init__(
        self, host: Host, caller: Caller, request: EnrolmentRequest, traits: Collection[str], trial: bool
    ) -> None:
        super().__init__(host, caller)
        self._request, self._saver = request, EnrolmentSaver(host, caller)
        self._enrollee, self._options = self._saver.check(request, traits)
        self._primary = primary_trait(self._enrollee.traits)
        self._samples: Samples = {}
        self._new_finger: list[Sample] = []
        """The touches of a finger that was added to a record. The trial must be made with that finger."""
        self._reports: dict[str, list[SampleReport]] = {}
        self._advice: str | None = None
        self._trial: Trial | None = None
        self._saved: SavedPerson | None = None
        self._position = self._misses = 0
        self._paused = self._failed = False
        self._log(Kind.ENROLLING)
        self.lease = host.sensors.begin()
        self.lease.cleanup.callback(self._samples.clear)
        self.lease.cleanup.callback(self._new_finger.clear)
        caller.unfinished.append(self.end)
        try:
            self._without_face = FACE in traits and FACE not in self.lease.traits
            self._stages = [*self._traits_to_take(set(traits)), "save", *["trial"] * trial, "done"]
        except DoorvaultError:
            self.end()
            raise

    @property
    def stage(self) -> str:
        return "failed" if self._failed else self._stages[self._position]

    def state(self) -> EnrolmentState:
        trait = self._source(self.stage)
        return EnrolmentState(
            person=Enrollee(id=self._saved.id if self._saved else self._request.person_id, name=self._enrollee.name),
            stages=self._stages,
            stage=self.stage,
            preview=trait if trait in TRAITS and about(trait).source == "picture" else None,
            prompt=self._prompt(),
            advice=self._advice,
            paused=self._paused,
            taken=self._reports,
            without_face=self._without_face,
            skippable=self._skippable(),
            trial=self._trial,
            saved=self._saved,
        )

    def step(self) -> None:
        """Takes one sample, saves, or judges a trial touch. What goes wrong becomes the state's advice."""
        if self.stage in ("done", "failed"):
            return
        self._advice, self._paused = None, False
        try:
            with self._host.sensors.step(self.lease.token):
                {"save": self._save, "trial": self._try}.get(self.stage, self._take)()
            self._misses = 0
        except DoorvaultError as error:
            # After a pause nothing goes on by itself, so an enrolment that was walked away from runs out.
            self._misses += 1
            self._advice, self._failed = str(error), self._failed or self.stage == "save"
            self._paused = self._misses >= MOST_MISSES or not isinstance(error, Unusable)
        if self.stage in ("done", "failed"):
            self.end()

    def skip(self, stage: str) -> None:
        """Goes on without this stage's trait, and keeps all other samples. A stage that has passed is left alone."""
        if stage != self.stage:
            return
        if not self._skippable():
            raise DoorvaultError("the enrolment cannot go on without this step")
        with self._host.sensors.step(self.lease.token):
            self._stages.remove(stage)
            self._samples.pop(stage, None)
            self._reports.pop(stage, None)
            self._advice, self._paused, self._misses = None, False, 0

    def end(self) -> None:
        self._host.sensors.end(self.lease.token)

    def _traits_to_take(self, wanted: set[str]) -> list[str]:
        working = self.lease.traits
        if self._without_face and self._request.keep:
            raise DoorvaultError("a face needs a working camera and `doorvault models fetch`")
        if lacking := wanted - {*working, *FINGERS, DURESS, FACE}:
            raise DoorvaultError(
                f"this door has no sensor for {min(lacking)!r}; the settings need [traits.{min(lacking)}]"
            )
        opens = any(about(trait).opens for trait in wanted - {SECOND_FINGER, DURESS})
        if not self._request.keep and (SECOND_FINGER in working or not opens):
            wanted |= set(FINGERS) & set(working)
        wanted -= {FACE} if self._without_face else set()
        order = (*FINGERS, DURESS, *TRAITS[len(FINGERS) :])
        return [*[PROOF] * self._request.keep, *(trait for trait in order if trait in wanted)]

    def _skippable(self) -> bool:
        """A face or an auxiliary trait can be left out, unless it is all that this enrolment takes."""
        optional = self.stage in TRAITS and self.stage not in FINGERS and not about(self.stage).opens
        return optional and any(stage in (*TRAITS, DURESS) and stage != self.stage for stage in self._stages)

    def _source(self, stage: str) -> str:
        """The trait whose sensor a stage uses."""
        return {PROOF: self._primary, DURESS: SECOND_FINGER}.get(stage, stage)

    def _take(self) -> None:
        stage, engine = self.stage, self._recognition.engine
        sample = self.lease.sensors.capture(self._source(stage))
        quality, taken = engine.check(self._source(stage), sample), self._samples.setdefault(stage, [])
        if stage in (*FINGERS, DURESS) and not taken:
            self._refuse_known_finger(stage, sample)
        taken.append(sample)
        report = SampleReport.model_validate(quality | {"taken": len(taken), "needed": _needed(stage, sample)})
        if stage != PROOF and about(stage).source == "reader":
            report = report.changed(coverage=engine.coverage(taken))
            if report.needed <= len(taken) < MOST_SAMPLES and engine.needs_more(taken, bool(self._options.pin)):
                report = report.changed(needed=len(taken) + 1)
            report = report.changed(needed=max(report.needed, len(taken)))
        self._reports.setdefault(stage, []).append(report)
        if stage == PROOF and report.taken >= report.needed:
            self._check_proof()
        self._position += report.taken >= report.needed

    def _check_proof(self) -> None:
        """A wrong finger or PIN ends the enrolment before the new samples are taken."""
        try:
            self._saver.check_proof(self._request, self._samples)
        except DoorvaultError:
            self._failed = True
            raise

    def _refuse_known_finger(self, stage: str, touch: Sample) -> None:
        """Judges a finger's first touch. Saving checks again, with all of the touches."""
        engine, person = self._recognition.engine, self._enrollee
        owners = engine.owners(touch)
        if other := next(filter(None, map(self._store.people.get, set(owners) - {person.id})), None):
            raise Unusable(f"this finger is already enrolled, for {other.name}")
        if stage == FINGER:
            return
        first = self._samples.get(FINGER)
        only_kept_finger = self._request.keep and SECOND_FINGER not in person.traits and person.id in owners
        if engine.same_finger(touch, first) if first else only_kept_finger:
            raise Unusable("that is the same finger as the first: use another")

    def _save(self) -> None:
        self._saved = self._saver.save(self._request, self._samples)
        self._primary = primary_trait(self._saved.traits)
        if self._request.keep:
            self._new_finger += (
                self._samples.get(SECOND_FINGER) or self._samples.get(DURESS) or self._samples.get(FINGER, [])
            )
        self._samples.clear()
        self._position += 1

    def _try(self) -> None:
        """The verdict goes to the administrator alone: nothing here leads to the strike."""
        assert self._saved
        touches = [*self._samples.pop(self._primary, []), self.lease.sensors.capture(self._primary)]
        is_first, engine = len(touches) == 1, self._recognition.engine
        if self._new_finger and is_first and engine.same_finger(touches[0], self._new_finger) is False:
            raise Unusable("that touch does not match the new finger: touch with the new one, flat on the glass")
        sees_face = FACE in self.lease.traits and FACE in self._saved.traits
        source = RecordedSamples(
            {self._primary: touches, FACE: [self.lease.sensors.picture()] if sees_face else []}, self._primary
        )
        with attempting(
            self._recognition.engine, AttemptOptions(only=self._saved.id, pin=self._options.pin)
        ) as attempt:
            decision = drive(attempt, source, self._primary)
        outcome = Outcome.ASK if decision.refusal and len(touches) < TOUCHES else decision.verdict.outcome
        self._trial = with_path(Trial(outcome=outcome, walk=decision.verdict.walk, reason=in_words(decision.refusal)))
        if outcome is Outcome.ASK:
            self._samples[self._primary] = touches
            return
        self._log(Kind.TRIAL_ENTRY, self._person(self._saved.id).id, "missed" if decision.refusal else "recognised")
        self._paused = outcome is Outcome.REJECT
        self._position += outcome is Outcome.ACCEPT

    def _prompt(self) -> str:
        if self.stage == "trial" and self._trial:
            return STAGE_PROMPTS["trial again" if self._trial.outcome is Outcome.ASK else "trial missed"]
        if self.stage == "trial" and self._new_finger:
            return STAGE_PROMPTS["trial new"]
        return STAGE_PROMPTS.get(self.stage) or prompt(
            self.stage, len(self._reports.get(self.stage, ())), self._primary
        )


def _needed(stage: str, sample: Sample) -> int:
    """How many samples a stage takes. A small sensor needs more touches to cover the finger."""
    if stage == PROOF or about(stage).source != "reader":
        return PROOFS if stage == PROOF else about(stage).asked
    area = sample.pixels.shape[0] * sample.pixels.shape[1] * (25.4 / sample.dpi) ** 2
    return TOUCHES_IF_SMALL if area < SMALL_SENSOR_MM2 else about(stage).asked
