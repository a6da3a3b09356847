"""The operations that enrol a person."""

import io

from device.errors import DoorvaultError
from device.rpc.operations import operation
from device.schema.enrolment import EnrolmentRequest, EnrolmentState
from device.schema.people import SavedPerson
from device.service.base import ServicePart
from device.service.enrolment.saving import EnrolmentSaver, Samples
from device.service.enrolment.session import EnrolmentSession
from device.service.enrolment.traits import about

PREVIEW_PIXELS = (320, 240)


class EnrolmentOperations(ServicePart):
    """Enrols from samples that are at hand, or runs the caller's one session at the sensors."""

    _session: EnrolmentSession | None = None

    @operation("enroller")
    def from_samples(self, request: EnrolmentRequest, samples: Samples) -> SavedPerson:
        return EnrolmentSaver(self._host, self._caller).save(request, samples)

    @operation("enroller")
    def begin(self, request: EnrolmentRequest, traits: list[str], trial: bool = False) -> str:
        """Takes the sensors until the session ends, the caller leaves, or a minute passes idle. Returns a token."""
        self._session = EnrolmentSession(self._host, self._caller, request, traits, trial)
        return self._session.lease.token

    @operation("enroller")
    def state(self) -> EnrolmentState:
        return self._current().state()

    @operation("enroller")
    def step(self) -> EnrolmentState:
        self._current().step()
        return self.state()

    @operation("enroller")
    def skip(self, stage: str) -> EnrolmentState:
        self._current().skip(stage)
        return self.state()

    @operation("enroller")
    def end(self, token: str) -> None:
        """Ends the session, also from another connection while a step is waiting for a touch."""
        self._host.sensors.end(token)

    @operation("enroller")
    def preview(self, token: str, trait: str) -> bytes:
        """What the camera sees, as a JPEG. Only the session's token gets it, and it does not keep the session alive."""
        from PIL import Image

        lease = self._host.sensors.current(token)
        if trait not in lease.traits or about(trait).source != "picture":
            raise DoorvaultError("this enrolment has no camera")
        picture = Image.fromarray(lease.sensors.picture(trait).pixels)
        picture.thumbnail(PREVIEW_PIXELS)
        picture.save(jpeg := io.BytesIO(), "JPEG")
        return jpeg.getvalue()

    def _current(self) -> EnrolmentSession:
        if self._session is None:
            raise DoorvaultError("no enrolment has begun")
        return self._session
