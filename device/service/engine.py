"""Recognition as the door uses it: in the daemon's worker, or in a command when no daemon runs."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from device.errors import DoorvaultError
from device.recognition.verdict import Verdict
from device.service.policy_acts import SITE_POLICY

if TYPE_CHECKING:
    from device.recognition.attend import Given
    from device.settings import Recognition as Choices
    from device.store.folder import Folder
    from device.traits.base import Sample


def digest(record: bytes) -> bytes:
    return hashlib.sha256(record).digest()


def options(folder: Folder, choices: Choices) -> dict[str, Any]:
    """The arguments of Engine, in a form that can cross to the worker."""
    return {
        "models": str(folder.models),
        "far": choices.false_accept_rate,
        "profile": choices.profile,
        "policy": choices.policy and str(folder.root / choices.policy),
        "site_policy": str(folder.root / SITE_POLICY),
    }


class Engine:
    def __init__(
        self,
        *,
        models: str,
        far: float,
        profile: Any,
        policy: str | None,
        site_policy: str,
        further: Sequence[str] = (),
    ) -> None:
        """`further` traits are loaded now, while there is time to compile them."""
        from device.recognition.setup import load_recogniser, warm_up

        warm_up()
        policy = policy or (site_policy if Path(site_policy).exists() else None)
        self.recogniser = load_recogniser(Path(models), far, profile, Path(policy) if policy else None)
        for trait in further:
            self.recogniser.traits[trait]
        self._digests: dict[str, bytes] = {}
        self._digests_at_start: dict[str, bytes] = {}
        self._visit: Any = None

    def put(self, person: str, record: bytes | None) -> None:
        """None removes the person. So does a record that cannot be read, which raises."""
        if self._digests.pop(person, None):
            self.recogniser.remove(person)
        if record is not None:
            self.recogniser.add(person, record)
            self._digests[person] = digest(record)

    def check(self, trait: str, sample: Sample) -> dict[str, float]:
        return self.recogniser.check(trait, sample)

    def coverage(self, touches: Sequence[Sample]) -> dict[str, float]:
        return self.recogniser.coverage(touches)

    def enrol(
        self, person: str, samples: Mapping[str, Sequence[Sample]], keeping: bytes | None, sealing: Mapping[str, Any]
    ) -> bytes | str:
        """The new record, or the ID of whoever has already enrolled one of these fingers."""
        from device.recognition.enroller import AlreadyEnrolled

        try:
            return self.recogniser.enrol(person, samples, keeping, sealing)
        except AlreadyEnrolled as clash:
            return clash.person

    def trial(self, person: str, given: Given, pin: str | None, purpose: str | None, demand: bool) -> dict[str, Any]:
        """A visit by one person, apart from the door's own. It ends by asking if the samples run out.

        With a `purpose`, an accept comes with the key for it. The empty purpose's is the secret itself.
        """
        from device.recognition.attend import attend
        from device.vault.seal import derive

        verdict = attend(self.recogniser.visit(person, demand, pin), given, final=False)
        secret = verdict.secret if purpose is not None else None
        key = derive(secret, purpose) if secret and purpose else secret
        return {"verdict": replace(verdict, secret=None, card=None), "key": key, "basis": self._digests.get(person)}

    def judging(self) -> dict[str, Any]:
        """The rate and policy in force, and what they come to with those who are enrolled now."""
        from device.recognition.visit import comparison_rate

        far, fingers, policy = self.recogniser.far, self.recogniser.gallery.fingers, self.recogniser.policy
        judge = policy.decision_rule(rate := comparison_rate(far, fingers))
        return {
            "far": far,
            "strict": self.recogniser.strict,
            "fingers": fingers,
            "rate": rate,
            "rule": policy.rule,
            "reached": judge is not None,
            "tree": judge.tree.model_dump() if judge and judge.tree else None,
        }

    def begin(self, lead: str, demand: bool, claimed: str | None, pin: str | None, strictness: float) -> None:
        self._visit = self.recogniser.visit(None, demand, pin, lead, claimed, strictness)
        self._digests_at_start = dict(self._digests)

    def judge(self, trait: str, sample: Sample | None, partial: bool, new_touch: bool) -> tuple[Verdict, bytes | None]:
        """No sample declines the trait. An accept comes with the digest of the record held when the visit began."""
        if self._visit is None:
            raise DoorvaultError("recognition was restarted during the visit")
        verdict = self._visit.decline(trait) if sample is None else self._visit.offer(trait, sample, partial, new_touch)
        return verdict, self._digests_at_start.get(verdict.person)

    def end(self) -> None:
        """Lets go of the visit's features and of any vault that it opened."""
        self._visit = None
