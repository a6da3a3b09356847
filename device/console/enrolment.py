"""One guided enrolment. It keeps a connection of its own, so the door goes back to work at once if the console dies."""

from __future__ import annotations

import socket
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from device.errors import DoorvaultError
from device.recognition.record import DURESS, FINGERS, PROOF
from device.service.prompts import prompt
from device.service.sealing import TRAITS, about

if TYPE_CHECKING:
    from device.service.service import Service

OPENINGS = {
    "save": "Making the vault…",
    "trial": "Saved. Now try it, as at any visit. The door stays locked.",
    "done": "Enrolled, and recognised at the trial.",
    "failed": "Nothing was saved.",
}
MOST_MISSES = 5


class Guide:
    def __init__(
        self,
        connection: socket.socket,
        door: Service,
        account: str,
        person: dict[str, Any],
        traits: Sequence[str],
        keep: bool,
        sealing: Mapping[str, str],
    ) -> None:
        self._connection, self._door = connection, door
        self.account, self.person = account, person
        try:
            self._stages = self._begin(traits, keep, sealing)
        except DoorvaultError:
            connection.close()
            raise
        self._stepping = threading.Lock()
        self._at = self._misses = 0
        self._taken: dict[str, list[dict[str, Any]]] = {}
        self._advice: str | None = None
        self._trial: dict[str, Any] | None = None
        self._paused = self._failed = False

    def _begin(self, traits: Sequence[str], keep: bool, sealing: Mapping[str, str]) -> list[str]:
        if keep and not (self.person["traits"] and (traits or sealing.keys() - {"pin"})):
            raise DoorvaultError("choose what to add, for someone who is already enrolled")
        self._require_unchanged()
        enrolled = bool(self.person["traits"])
        sitting = self._door.begin_sitting(self.person["name"], enrolled, {"consent": True}, sealing)
        self.token: str = sitting["token"]
        self._lead, able = sitting["lead"], sitting["traits"]
        if keep and "face" in traits and "face" not in able:
            raise DoorvaultError("a face needs a working camera and `doorvault models fetch`")
        if lacking := set(traits) - {*able, *FINGERS, DURESS, "face"}:
            raise DoorvaultError(f"this door has no sensor for {min(lacking)!r}")
        self.without_face = "face" in traits and "face" not in able
        wanted = {*traits} - ({"face"} if self.without_face else set())
        if not keep and (FINGERS[1] in able or not any(about(trait).opens for trait in wanted - {FINGERS[1], DURESS})):
            wanted |= set(FINGERS) & set(able)
        order = (*FINGERS, DURESS, *TRAITS[len(FINGERS) :])
        return [*[PROOF] * keep, *(trait for trait in order if trait in wanted), "save", "trial", "done"]

    def _require_unchanged(self) -> None:
        """An enrolment that the administrator has not seen must not be replaced."""
        self._door.require_unchanged(self.person["name"], self.person, "enrolment")

    @property
    def stage(self) -> str:
        return "failed" if self._failed else self._stages[self._at]

    @property
    def previewed(self) -> str | None:
        """The trait whose camera is to be shown."""
        trait = self._lead if self.stage == PROOF else self.stage
        return trait if trait in TRAITS and about(trait).source == "picture" else None

    def state(self) -> dict[str, Any]:
        return {
            "person": {key: self.person[key] for key in ("id", "name")},
            "stages": self._stages,
            "stage": self.stage,
            "preview": self.previewed,
            "prompt": self._prompt(),
            "advice": self._advice,
            "paused": self._paused,
            "taken": {trait: list(taken) for trait, taken in self._taken.copy().items()},
            "without_face": self.without_face,
            "trial": self._trial,
        }

    def step(self) -> dict[str, Any]:
        """A page that is loaded again while a step waits shares that step's result."""
        if not self._stepping.acquire(blocking=False):
            with self._stepping:
                return self.state()
        try:
            if self.stage not in ("done", "failed"):
                self._paused = False
                if self.stage == "save":
                    self._require_unchanged()
                self._take(self._door.guide(self.token, self.stage))
        except DoorvaultError as error:
            # Nothing goes on by itself from here, so an enrolment that was walked away from runs out.
            self._advice, self._paused = str(error), True
            self._failed = self.stage == "save"
        finally:
            self._stepping.release()
        if self.stage in ("done", "failed"):
            self.close()
        return self.state()

    def close(self) -> None:
        with self._stepping:
            self._connection.close()

    def _take(self, result: dict[str, Any]) -> None:
        self._advice = result.get("advice")
        self._misses = self._misses + 1 if self._advice else 0
        if self._advice:
            self._failed, self._paused = self.stage == "save", self._misses >= MOST_MISSES
        elif self.stage == "save":
            self._at += 1
        elif self.stage == "trial":
            self._trial = result
            self._paused = result["outcome"] == "reject"
            self._at += result["outcome"] == "accept"
        else:
            self._taken.setdefault(self.stage, []).append(result)
            self._at += result["taken"] >= result["needed"]

    def _prompt(self) -> str:
        if self.stage == "trial" and self._trial:
            asked = self._trial["outcome"] == "ask"
            return (
                "Once more: with the other finger at a strict door, else the same."
                if asked
                else "Saved, but not recognised at the trial."
            )
        return OPENINGS.get(self.stage) or prompt(self.stage, len(self._taken.get(self.stage, ())), self._lead)
