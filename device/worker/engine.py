"""Recognition as a set of operations. It runs in the daemon's worker, or in a command when no daemon runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from device.errors import DoorvaultError
from device.rpc.operations import operation
from device.schema.decisions import AttemptOptions, RuleInForce, TreeNode, Verdict
from device.schema.enrolment import NewRecord, RecordOptions
from device.schema.message import Message
from device.schema.samples import Sample
from device.worker.memory import release_free_memory

if TYPE_CHECKING:
    from device.recognition.attempt import Attempt
    from device.recognition.opening import Opened


class EngineOptions(Message):
    """The settings that recognition needs, with the paths of its files."""

    models: str
    far: float
    profile: Literal["standard", "strict"]
    policy: str | None
    site_policy: str
    """This policy is used if it exists and no other is named."""
    auxiliary: list[str]
    """Traits to load at once, while there is time to compile them."""


class Engine:
    """Holds the records, and each attempt in progress under a number that its caller chose.

    The recognition code is imported only by `load`, because the door process uses this class just for its interface.
    """

    @operation("administrator")
    def load(self, options: EngineOptions) -> bool:
        """Starts afresh, with nobody enrolled. Returns whether any kernel was missing from numba's cache."""
        from numba.core.event import install_recorder

        with install_recorder("numba:compile") as compiled:
            self._load(options)
        release_free_memory()
        return bool(compiled.buffer)

    def _load(self, options: EngineOptions) -> None:
        from device.recognition.setup import load_recogniser, warm_up

        warm_up()
        policy = Path(options.policy or options.site_policy)
        chosen = policy if options.policy or policy.exists() else None
        self.recogniser = load_recogniser(Path(options.models), options.far, options.profile, chosen)
        for trait in options.auxiliary:
            self.recogniser.traits[trait]
        self._attempts: dict[int, Attempt] = {}

    @operation("administrator")
    def put(self, person: str, record: bytes | None) -> None:
        """Adds or replaces a record. None removes the person, and so does a record that cannot be read."""
        self.recogniser.remove(person)
        if record is not None:
            self.recogniser.add(person, record)

    @operation("administrator")
    def check(self, trait: str, sample: Sample) -> dict[str, float]:
        return self.recogniser.check(trait, sample)

    @operation("administrator")
    def coverage(self, touches: list[Sample]) -> dict[str, int | float]:
        return self.recogniser.coverage(touches)

    @operation("administrator")
    def needs_more(self, touches: list[Sample], pin: bool) -> bool:
        return self.recogniser.enroller.needs_more(touches, pin)

    @operation("administrator")
    def owners(self, touch: Sample) -> list[str]:
        return self.recogniser.enroller.owners(touch)

    @operation("administrator")
    def same_finger(self, touch: Sample, touches: list[Sample]) -> bool | None:
        return self.recogniser.enroller.same_finger(touch, touches)

    @operation("administrator")
    def enrol(
        self, person: str, samples: dict[str, list[Sample]], options: RecordOptions, proof: int | None
    ) -> NewRecord:
        """`proof` is an attempt that has opened the person's present record, which then carries over."""
        from device.recognition.enroller import AlreadyEnrolled

        earlier = None if proof is None else self._opened(proof)
        try:
            return NewRecord(packed=self.recogniser.enrol(person, samples, options, earlier))
        except AlreadyEnrolled as duplicate:
            return NewRecord(duplicate_of=duplicate.person)

    @operation("administrator")
    def rule_in_force(self) -> RuleInForce:
        from device.recognition.attempt import comparison_rate

        recogniser = self.recogniser
        rule = recogniser.policy.decision_rule(rate := comparison_rate(recogniser.far, recogniser.gallery.fingers))
        return RuleInForce(
            far=recogniser.far,
            strict=recogniser.strict,
            fingers=recogniser.gallery.fingers,
            rate=rate,
            rule=recogniser.policy.rule,
            reached=rule is not None,
            tree=TreeNode.model_validate(rule.tree.model_dump()) if rule and rule.tree else None,
        )

    @operation("administrator")
    def begin(self, attempt: int, options: AttemptOptions) -> None:
        self._attempts[attempt] = self.recogniser.attempt(options)

    @operation("administrator")
    def offer(self, attempt: int, trait: str, sample: Sample | None, partial: bool, new_touch: bool) -> Verdict:
        return self._attempt(attempt).offer(trait, sample, partial, new_touch)

    @operation("administrator")
    def key(self, attempt: int, purpose: str) -> bytes:
        """The accepted person's key for a purpose. The empty purpose's key is their secret itself."""
        from device.vault.seal import derive

        secret = self._opened(attempt).secrets.secret
        return derive(secret, purpose) if purpose else secret

    @operation("administrator")
    def end(self, attempt: int) -> None:
        """Forgets the attempt's features and any vault that it opened."""
        self._attempts.pop(attempt, None)
        release_free_memory()

    def _attempt(self, attempt: int) -> Attempt:
        if attempt not in self._attempts:
            raise DoorvaultError("recognition was restarted during the visit")
        return self._attempts[attempt]

    def _opened(self, attempt: int) -> Opened:
        if not (opened := self._attempt(attempt).opened):
            raise DoorvaultError("nobody has been accepted")
        return opened
