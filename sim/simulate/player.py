"""Plays a script at a simulated door, waiting after each step until the daemon has dealt with it."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from device.access.guessing import SHORTEST_CODE
from device.daemon.keypads import HOLD_SECONDS
from device.daemon.mode_scheduler import REVIEW_SECONDS
from device.errors import DoorvaultError
from device.schema.events import Kind
from device.schema.samples import Sample
from firmware_bridge.base import Image, Input
from sim.hardware.boards import READER_SECONDS_A_KEY
from sim.simulate.script import Command, Step
from sim.simulated_door import VISIT_KINDS, SimulatedDoor

SETTLE_SECONDS = 0.2
"""Long enough for the door to debounce a contact, or to act on a command."""
IDLE_SECONDS = 1.5
"""A door that has shown no sign of a visit for this long has none to decide."""
VISIT_SECONDS, COMMAND_SECONDS, POLL_SECONDS = 180, 300, 0.03


class Player:
    """Has one method for each action of a script. `tell` receives remarks, and what the commands print."""

    def __init__(self, door: SimulatedDoor, folder: Path, tell: Callable[[str], None]) -> None:
        self._door, self._rig, self._folder, self._tell = door, door.rig, folder, tell
        self._mark = 0
        self._issued_code = ""

    def play(self, step: Step) -> None:
        self._mark = self._door.mark()
        getattr(self, step.action)(step.value)

    def finish(self) -> None:
        """Waits for a visit that is still open to end."""
        self._rig.wait_until(lambda: not self._door.status()["asking"], VISIT_SECONDS, "the visit to end", POLL_SECONDS)
        time.sleep(SETTLE_SECONDS)

    def touch(self, image: Image) -> None:
        self._rig.touch(image)
        self._await_reading()
        self._rig.lift()
        self._await_visit()

    def rest(self, image: Image) -> None:
        self._rig.cover(image)
        self._await_reading()
        self._await_visit()

    def lift(self, _: None) -> None:
        self._rig.cover(None)
        time.sleep(SETTLE_SECONDS)

    def show(self, sample: Sample | None) -> None:
        if sample and sample.fps:
            self._rig.play(sample.pixels, sample.fps)
        else:
            self._rig.show(sample.pixels if sample else None)
        if self._door.status()["substitutes"]:  # A palm may begin a visit by itself.
            self._await_visit()

    def fob(self, number: str) -> None:
        self._rig.fob_reader.type(f"{number}\n", READER_SECONDS_A_KEY)
        self._await_event(HOLD_SECONDS + IDLE_SECONDS, *VISIT_KINDS)

    def code(self, digits: str) -> None:
        if not (digits := digits or self._issued_code):
            raise DoorvaultError("there is no code to type; give its digits, or issue one first with `run,code NAME`")
        self._rig.type(digits)
        may_be_member_number = len(digits) < SHORTEST_CODE  # Typing one of those is not logged.
        self._await_event(IDLE_SECONDS if may_be_member_number else HOLD_SECONDS, *VISIT_KINDS, Kind.PIN_TYPED)

    def exit(self, _: None) -> None:
        self._rig.press_exit()
        self._await_event(HOLD_SECONDS, Kind.EXIT)

    def ring(self, _: None) -> None:
        self._rig.press(Input.DOORBELL)
        self._await_event(IDLE_SECONDS, Kind.DOORBELL)

    def open(self, _: None) -> None:
        self._rig.open_door()
        time.sleep(SETTLE_SECONDS)

    def shut(self, _: None) -> None:
        self._rig.close_door()
        time.sleep(SETTLE_SECONDS)

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def clock(self, timestamp: float) -> None:
        self._rig.clocks.skip_to(timestamp)
        time.sleep(REVIEW_SECONDS + SETTLE_SECONDS)

    def run(self, command: Command) -> None:
        if issues_code := command.words[0] in ("code", "visitor", "fob-pin"):
            self._issued_code = ""  # If it fails, the next step must not type the code of whoever came before.
        try:
            done = self._door.command(*command.words, typed=command.typed, cwd=self._folder, timeout=COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            raise DoorvaultError(f"the command did not end within {COMMAND_SECONDS} s") from None
        for line in (done.stdout + done.stderr).splitlines():
            self._tell(line)
        if done.returncode:
            raise DoorvaultError(f"the command failed, with the exit status {done.returncode}")
        if issues_code:
            self._issued_code = done.stdout.strip()
        time.sleep(SETTLE_SECONDS)

    def _await_reading(self) -> None:
        self._rig.wait_until(lambda: self._rig.sensor.uploaded == 1, VISIT_SECONDS, "the sensor to be read")

    def _await_visit(self) -> None:
        """Waits until the visit has ended, or the door asks for another touch, or it is clear that none began."""
        time.sleep(SETTLE_SECONDS)
        idle_from = time.monotonic() + IDLE_SECONDS
        while (asking := self._door.status()["asking"]) != "touch_again":
            if asking:
                idle_from = time.monotonic() + IDLE_SECONDS
            elif self._door.events(*VISIT_KINDS, after=self._mark) or time.monotonic() > idle_from:
                return
            time.sleep(POLL_SECONDS)
        self._tell("the door asks for another touch, which would belong to the same visit")

    def _await_event(self, seconds: float, *kinds: str) -> None:
        with suppress(TimeoutError):
            self._rig.wait_until(lambda: self._door.events(*kinds, after=self._mark), seconds, pause=POLL_SECONDS)
