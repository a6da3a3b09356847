"""Talks a person through enrolment at the sensors."""

import time

from device.command_line import tell
from device.errors import DoorvaultError, Unusable
from device.schema.enrolment import EnrolmentRequest
from device.schema.people import SavedPerson
from device.service.service import Service

POSE_SECONDS = 1.0


def enrol_at_sensors(door: Service, request: EnrolmentRequest, traits: list[str]) -> SavedPerson:
    """The session ends when the connection to the door does, at the latest."""
    door.enrolment.begin(request, traits)
    state = door.enrolment.state()
    tell("These sensors let nobody in until this enrolment ends.")
    if state.without_face:
        tell("The face is left out: it needs a working camera and `doorvault models fetch`.")
    while not state.saved:
        tell(state.prompt)
        if state.preview:
            time.sleep(POSE_SECONDS)
        stage, state = state.stage, door.enrolment.step()
        if state.over and not state.saved:
            raise DoorvaultError(state.advice)
        if state.paused:
            raise Unusable(f"gave up: {state.advice}")
        if state.advice:
            tell(f"  not usable: {state.advice}")
        elif stage in state.taken:
            tell(f"  {state.taken[stage][-1].taken} of {state.taken[stage][-1].needed}")
    return state.saved
