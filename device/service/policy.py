"""The operations on the policy in force. A site's own policy is one file in the state folder, where backups find it."""

from __future__ import annotations

import hashlib
import threading
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from device.errors import DoorvaultError
from device.files import read_bytes, sync_folder, write_private
from device.rpc.operations import operation
from device.schema.decisions import GatheredScores, PolicyInForce, RuleInForce, Statistics
from device.schema.events import EventDetail, Kind
from device.service.base import ServicePart
from device.service.statistics import gather_scores, summarise
from device.settings import read_settings
from device.store.folder import SITE_POLICY

if TYPE_CHECKING:
    from device.fusion.policy import Policy

PREVIOUS_POLICY = "site-policy.previous.json"

_switching = threading.Lock()


def shipped_policy() -> Policy:
    from device.fusion.policy import Policy

    return Policy.parse(files("device.recognition").joinpath("policy.json").read_bytes())


class PolicyOperations(ServicePart):
    """Shows how visits are decided, and switches the policy that decides them."""

    @operation("administrator")
    def in_force(self) -> PolicyInForce:
        root = self._store.folder.root
        source = self._named_policy() or (SITE_POLICY if (root / SITE_POLICY).exists() else None)
        text, previous = read_bytes(root / source, 1) if source else None, (root / PREVIOUS_POLICY).exists()
        return PolicyInForce(**vars(self._rule()), text=text, source=source, previous=previous)

    @operation("viewer")
    def statistics(self) -> Statistics:
        return summarise(self._store, self._rule())

    @operation("administrator")
    def gathered_scores(self) -> GatheredScores:
        return gather_scores(self._store)

    @operation("administrator")
    def reload(self) -> None:
        """Takes up face models that were installed after the daemon started."""
        self._recognition.reload()

    @operation("administrator")
    def use(self, text: bytes) -> str:
        """Checks a policy, keeps the present one for `revert`, and returns once visits are decided by it."""
        site, previous = self._policy_files()
        with _switching:
            rule = self._vet(text)
            if site.exists() and site.read_bytes() == text:
                raise DoorvaultError("this policy is already in force")
            detail = EventDetail(reason=f"to a site policy, {rule}", sha256=hashlib.sha256(text).hexdigest())
            self._store.audit.append(Kind.POLICY_CHANGED, None, self._signed(detail))
            if site.exists():
                write_private(previous, site.read_bytes())
            write_private(site, text)
            self._recognition.reload()
        return rule

    @operation("administrator")
    def revert(self, shipped: bool = False) -> str:
        """Goes back to the site policy before this one, or else to the shipped one, which needs no working worker."""
        site, previous = self._policy_files()
        with _switching:
            if not site.exists():
                raise DoorvaultError("the shipped policy is already in force")
            if previous.exists() and not shipped:
                try:
                    whither = f"the site policy before, {self._vet(read_bytes(previous, 1))}"
                except DoorvaultError as error:
                    raise DoorvaultError(f"cannot go back to the policy before: {error}; or add --shipped") from None
                self._log(Kind.POLICY_CHANGED, reason=f"back to {whither}")
                previous.replace(site)
            else:
                whither = "the shipped policy"
                self._log(Kind.POLICY_CHANGED, reason=f"back to {whither}")
                previous.unlink(missing_ok=True)
                site.unlink()
            sync_folder(site.parent)
            self._recognition.reload()
        return whither

    def _rule(self) -> RuleInForce:
        if not self._recognition.ready:
            raise DoorvaultError("recognition is not ready yet")
        return self._recognition.engine.rule_in_force()

    def _vet(self, text: bytes) -> str:
        from device.fusion.forecast import vet
        from device.fusion.policy import Policy

        policy = Policy.parse(text)
        vet(policy, shipped_policy(), self._rule().rate)
        return policy.rule

    def _policy_files(self) -> tuple[Path, Path]:
        if named := self._named_policy():
            raise DoorvaultError(f"the settings name {named} as recognition.policy; remove that line and restart first")
        return self._store.folder.site_policy, self._store.folder.root / PREVIOUS_POLICY

    def _named_policy(self) -> str | None:
        return read_settings(self._store.folder.settings).recognition.policy
