"""The enrolment that the console has open at the sensors."""

import socket
import threading
import time

from device.errors import DoorvaultError
from device.schema.enrolment import EnrolmentRequest, EnrolmentState
from device.sensors.lease import ABANDONED_AFTER
from device.service.service import Service


class OpenEnrolment:
    """An enrolment session on a connection of its own, so that the door goes back to work if the console dies."""

    def __init__(
        self, connection: socket.socket, door: Service, account: str, request: EnrolmentRequest, traits: list[str]
    ) -> None:
        self._connection, self._door, self.account = connection, door, account
        self._stepping = threading.Lock()
        self.asked, self._last_step = (request, traits), time.monotonic()
        try:
            self.person = door.people.get(request.person_id or "")
            self.token = door.enrolment.begin(request, traits, trial=True)
            self.state = door.enrolment.state()
        except DoorvaultError:
            connection.close()
            raise

    @property
    def holds_sensors(self) -> bool:
        is_fresh = self._stepping.locked() or time.monotonic() < self._last_step + ABANDONED_AFTER
        return is_fresh and not self.state.over

    def skip(self, stage: str) -> EnrolmentState:
        with self._stepping:
            if not self.state.over:
                self.state = self._door.enrolment.skip(stage)
            return self.state

    def step(self) -> EnrolmentState:
        """A page that is loaded again while a step waits shares that step's result."""
        is_first = not self._stepping.locked()
        with self._stepping:
            if is_first and not self.state.over:
                try:
                    self.state = self._door.enrolment.step()
                except DoorvaultError as error:
                    self.state = self.state.changed(advice=str(error), paused=True)
                self._last_step = time.monotonic()
            if self.state.over:
                self._connection.close()
            return self.state

    def close(self) -> None:
        with self._stepping:
            self._connection.close()
