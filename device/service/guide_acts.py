"""The steps of a sitting, for a guide that shows how each one went."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from typing import Any

from device.errors import DoorvaultError
from device.recognition.record import PROOF, lead_of
from device.recognition.verdict import Outcome
from device.service.acts import Acts
from device.service.live import Desk, Sitting
from device.service.sealing import TRAITS, about

PREVIEW_PIXELS = (320, 240)


class GuideActs(Acts, ABC):
    _desk: Desk

    @abstractmethod
    def capture(self, token: str, trait: str) -> dict[str, int]: ...

    @abstractmethod
    def enrol_sitting(self, token: str) -> dict[str, Any]: ...

    def guide(self, token: str, step: str) -> dict[str, Any]:
        """A step is a trait, "proof", "save" or "trial". One that can be done better answers only with `advice`."""
        from device.traits.base import Unusable

        with self._desk.step(token) as sitting:
            try:
                if step == "save":
                    return self.enrol_sitting(token)
                if step == "trial":
                    return self._try(sitting)
                taken: dict[str, Any] = {**self.capture(token, step), **sitting.appraisal}
                if step != PROOF and about(step).source == "reader":
                    taken["coverage"] = self._recognition.coverage(sitting.samples[step])
                return taken
            except Unusable as advice:
                return {"advice": str(advice)}

    def preview(self, token: str, trait: str = "face") -> bytes:
        """What the camera sees, as a JPEG. Only a sitting's holder gets it, and it does not keep the sitting alive."""
        from PIL import Image

        if trait not in self._desk.current(token).traits or about(trait).source != "picture":
            raise DoorvaultError("this enrolment has no camera")
        picture = Image.fromarray(self._desk.sensors.picture(trait).pixels)
        picture.thumbnail(PREVIEW_PIXELS)
        picture.save(jpeg := io.BytesIO(), "JPEG")
        return jpeg.getvalue()

    def _try(self, sitting: Sitting) -> dict[str, Any]:
        """The verdict goes to the guide alone: nothing here leads to the strike."""
        person = self._named(sitting.name)
        lead, sensors, typed = lead_of(person.traits), self._desk.sensors, sitting.sealing or {}
        touches, sitting.trial = [*sitting.trial, sensors.capture(lead)], []
        given: dict[str, list[Any]] = {trait: [None] for trait in TRAITS} | {lead: touches}
        if "face" in sitting.traits and "face" in person.traits:
            given["face"] = [sensors.picture()] * len(touches) + [None]
        verdict = self._recognition.trial(person.id, given, typed.get("new_pin", typed.get("pin")), None, False)[
            "verdict"
        ]
        if verdict.outcome is Outcome.ASK:
            sitting.trial = touches
        else:
            self._log("trial-entry", person.id, reason="recognised" if verdict.outcome is Outcome.ACCEPT else "missed")
        return {"outcome": verdict.outcome.value, "path": verdict.path, "reason": verdict.reason}
