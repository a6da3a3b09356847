"""The enrolment that the console has open at the sensors."""

from __future__ import annotations

import socket
import threading

from device.errors import DoorvaultError
from device.schema.enrolment import EnrolmentRequest, EnrolmentState
from device.service.service import Service


class OpenEnrolment:
    """An enrolment session on a connection of its own, so that the door goes back to work if the console dies."""

    def __init__(
        self, connection: socket.socket, door: Service, account: str, request: EnrolmentRequest, traits: list[str]
    ) -> None:
        self._connection, self._door, self.account = connection, door, account
        self._stepping = threading.Lock()
        try:
            self.person = door.people.get(request.person_id or "")
            self.token = door.enrolment.begin(request, traits, trial=True)
            self.state = door.enrolment.state()
        except DoorvaultError:
            connection.close()
            raise

    def step(self) -> EnrolmentState:
        """A page that is loaded again while a step waits shares that step's result."""
        is_first = not self._stepping.locked()
        with self._stepping:
            if is_first and not self.state.over:
                try:
                    self.state = self._door.enrolment.step()
                except DoorvaultError as error:
                    self.state = self.state.changed(advice=str(error), paused=True)
            if self.state.over:
                self._connection.close()
            return self.state

    def close(self) -> None:
        with self._stepping:
            self._connection.close()
