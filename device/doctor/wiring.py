"""A walk through the wires with someone at the door, who alone can tell whether the lock really holds."""

import time
from collections.abc import Callable, Collection, Iterator
from functools import partial

from device.command_line import confirm, tell
from device.doctor.checks import Advice, Finding, attempt, try_camera
from device.errors import DoorvaultError
from device.sensors.keypads import KeypadDevice, keypad_devices
from device.sensors.sensors import make_pins, make_reader
from device.settings import UNKNOWN_POLARITY, Settings, read_settings
from device.store.folder import Folder
from device.waiting import poll
from firmware_bridge.base import Cue, Input, Output, Pins, opened

POLL_SECONDS = 0.02
OUTPUTS = {  # The question for when it is off, and for when it has been on.
    Output.LOCK: ("Is the door locked now?", "Did the lock release, and then lock again?"),
    Output.BUZZER: ("Is the buzzer silent now?", "Did the buzzer sound?"),
    Output.LIGHT: ("Is the camera's light off now?", "Did the light come on?"),
}
INPUTS = {  # How to put it at rest, and how to work it.
    Input.EXIT: ("Let go of the exit button", "Press the exit button"),
    Input.DOOR: ("Shut the door", "Open the door"),
    Input.TAMPER: ("Close the case", "Open the case"),
    Input.FIRE: ("Close the fire loop", "Open the fire loop at this controller's terminal"),
    Input.TOUCH: ("Take your finger off the sensor", "Touch the sensor"),
    Input.DOORBELL: ("Let go of the doorbell", "Ring the doorbell"),
}


def walk(folder: Folder, patience: float) -> Iterator[Finding]:
    """`patience` is the seconds allowed for each thing that the installer must do."""
    folder.require()
    settings = read_settings(folder.settings)
    if not (lock := folder.try_lock()):
        raise DoorvaultError("the door is in use; stop it first, with `systemctl stop doorvault`")
    with lock:
        yield from try_wires(folder, settings, patience)


def try_wires(folder: Folder, settings: Settings, patience: float, skip: Collection[str] = ()) -> Iterator[Finding]:
    """Tries each wire and device but those named in `skip`. The caller holds the folder's lock."""
    with opened(make_pins(settings)) as pins:
        steps = Steps(folder, settings, pins, patience)
        checks: dict[str, Callable[[], str]] = {}
        checks |= {output: partial(steps.output, output) for output in Output if getattr(settings.pins, output)}
        checks |= {name: partial(steps.input, name) for name in Input if getattr(settings.pins, name)}
        if settings.reader.kind != "none":
            checks["reader"] = steps.reader
        checks["camera"] = partial(try_camera, settings.camera)
        checks |= {keypad.name: partial(steps.keypad, keypad) for keypad in keypad_devices(settings)}
        yield from (attempt(name, check) for name, check in checks.items() if name not in skip)


class Steps:
    """The check of each wire and device."""

    def __init__(self, folder: Folder, settings: Settings, pins: Pins, patience: float) -> None:
        self._folder = folder
        self._settings = settings
        self._pins = pins
        self._patience = patience

    def output(self, output: Output) -> str:
        if output not in self._settings.pins.usable():
            raise DoorvaultError(UNKNOWN_POLARITY)
        at_rest, worked = OUTPUTS[output]
        if not confirm(at_rest):
            raise DoorvaultError(f"{self._wire(output)} is on while it should be off: {self._invert(output)}")
        seconds = self._settings.door.unlock_seconds if output is Output.LOCK else 1
        if not confirm(f"Work the {output} for {seconds:g} s?"):
            raise Advice("not tried")
        try:
            self._pins.set(output, True)
            time.sleep(seconds)
        finally:
            self._pins.set(output, False)
        if not confirm(worked):
            raise DoorvaultError(f"{self._wire(output)} does nothing: check that wire, the ground and the supply")
        return f"{self._wire(output)} works"

    def input(self, name: Input) -> str:
        rest, work = INPUTS[name]
        if self._pins.get(name) and not self._wait(rest, lambda: not self._pins.get(name)):
            raise DoorvaultError(f"{self._wire(name)} is always active: check that wire, or {self._invert(name)}")
        self._pins.changes()
        if not self._wait(work, lambda: (name, True) in self._pins.changes()):
            raise DoorvaultError(f"{self._wire(name)} never became active: check that wire, and the ground")
        if not self._wait(rest, lambda: not self._pins.get(name)):
            raise DoorvaultError(f"{self._wire(name)} stayed active: {self._invert(name)}")
        return f"{self._wire(name)} works"

    def reader(self) -> str:
        with opened(make_reader(self._settings, None)) as reader:
            if not self._wait("Put a finger on the sensor, and lift it after a second", reader.touched):
                raise DoorvaultError("the sensor answers but sees no finger: clean it, and peel off any film")
            began = time.monotonic()
            *_, image = reader.rows()
            seconds = time.monotonic() - began
            reader.signal(Cue.IDLE)
        return f"a {image.shape[1]}×{image.shape[0]} image came in {seconds:.1f} s"

    def keypad(self, device: KeypadDevice) -> str:
        wiegand = device.name == "wiegand"
        requests = {"code": f"Type some digits and {'#' if wiegand else 'Enter'}", "fob": "Present a fob"}
        remedy = "check the ground, and that D0 and D1 are not swapped" if wiegand else "try the device's other path"
        with opened(device.driver) as keypad:
            for kind in device.kinds:
                if not self._wait(requests[kind], keypad.entries):
                    raise DoorvaultError(f"no {kind} came from {device.place}: {remedy}")
        return f"{device.place} works"

    def _wait(self, request: str, done: Callable[[], object]) -> bool:
        tell(f"{request}.")
        return bool(poll(done, self._patience, POLL_SECONDS))

    def _wire(self, name: str) -> str:
        return f"GPIO {getattr(self._settings.pins, name).gpio}"

    def _invert(self, name: str) -> str:
        other = "false" if getattr(self._settings.pins, name).active_low else "true"
        return f"set active_low = {other} for pins.{name} in {self._folder.settings}"
