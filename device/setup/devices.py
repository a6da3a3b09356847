"""Finds the sensor, the camera and the readers, and asks which pins are wired."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from device.command_line import confirm, say, tell
from device.sensors.sensors import make_reader
from device.sensors.sources import make_camera
from device.settings import Camera, Settings
from device.setup.answers import Answers, ask, choose
from device.setup.draft import NONE, PIN_NAMES, Draft
from firmware_bridge import discovery
from firmware_bridge.base import Camera as CameraDriver
from firmware_bridge.base import FingerReader, HardwareError, opened

FIRE_ACTIONS = {
    "unlock": "Release the lock",
    "lock": "Let nobody in, for a fire door that must stay latched",
    "alarm": "Only raise the alarm",
}


def choose_sensor(draft: Draft, answers: Answers) -> None:
    if answers.sensor or not (answers.attended or draft.is_new):
        return
    found = list(_sensors(draft.settings))
    reader = draft.settings.reader
    present = {"libfprint": "usb", "none": NONE}.get(reader.kind, reader.port)
    _list("fingerprint sensor", found)
    if not found and present == discovery.HEADER_PORT:
        tell(f"A sensor on the header, {present}, answers only after the first reboot. If you have one, keep that.")
    default = found[0] if found and draft.is_new and present not in (*found, NONE) else present
    _pick(answers, "Fingerprint sensor (a number, a serial port, usb or none)", found, default, draft.set_sensor)


def choose_camera(draft: Draft, answers: Answers) -> None:
    settings = draft.settings
    has_use = settings.reader.kind != NONE or settings.traits
    if answers.camera or not has_use or not (answers.attended or draft.is_new):
        return
    found = list(_cameras(settings))
    present = {"picamera2": "pi", "none": NONE}.get(settings.camera.kind, settings.camera.device)
    _list("camera", found)
    default = next(iter(found), NONE) if draft.is_new and present not in (*found, NONE) else present
    _pick(answers, "Camera (a number, pi, a USB camera's path or none)", found, default, draft.set_camera)


def choose_readers(draft: Draft, answers: Answers) -> None:
    """None is ever guessed: the door would take over what may be the installer's own keyboard."""
    if not answers.attended:
        return
    found, keypad, wiegand = discovery.attached().keyboards, draft.settings.keypad, draft.settings.wiegand
    for answer, job, name in ((answers.keypad, "codes", "keypad"), (answers.fob_reader, "fobs", "fob reader")):
        if not answer and (found or getattr(keypad, job)):
            _list("USB keypad, fob reader or keyboard", found)
            question, default = f"USB {name} (a number, a path or none)", getattr(keypad, job) or NONE
            _pick(answers, question, found, default, partial(draft.set_keyboard, job))
    if not answers.wiegand:
        default = f"{wiegand.d0},{wiegand.d1}" if wiegand else NONE
        ask("Wiegand reader (the GPIO numbers of D0 and D1, or none)", default, draft.set_wiegand)
    if (wiegand := draft.settings.wiegand) and answers.wiegand_keypad is None:
        draft.set("wiegand", keypad=confirm("Does the Wiegand reader have keys?", wiegand.keypad))


def choose_pins(draft: Draft, answers: Answers) -> None:
    def change(answer: str) -> None:
        with draft.changing():
            for pin in answer.replace(",", " ").split():
                name, _, gpio = pin.partition("=")
                draft.set_pin(name, gpio)
                if name == "fire" and gpio != NONE and not draft.settings.door.fire_action:
                    draft.set("door", fire_action=choose("What should the door do in a fire?", FIRE_ACTIONS))

    while answers.attended and not answers.pin:
        pins = draft.settings.pins
        tell(
            "GPIO (BCM) numbers: "
            + " ".join(f"{n}={pin.gpio if (pin := getattr(pins, n)) else NONE}" for n in PIN_NAMES)
        )
        ask("Type any changes, such as door=24 buzzer=none, or press Enter", "", change)
        if draft.settings.pins == pins:
            return


def opens(device: FingerReader | CameraDriver | None) -> bool:
    if device is not None:
        with suppress(HardwareError), opened(device):
            return True
    return False


def _sensors(settings: Settings) -> Iterator[str]:
    """Nothing is sent to a port that the settings give to a panel or a desk."""
    attached = discovery.attached()
    taken = {settings.panel and settings.panel.port, settings.desk and settings.desk.reader.port}
    candidates = {port: {"kind": "uart", "port": port} for port in attached.serial_ports if port not in taken}
    if attached.has_usb and not (settings.desk and settings.desk.reader.kind == "libfprint"):
        candidates["usb"] = {"kind": "libfprint"}
    for answer, values in candidates.items():
        if opens(make_reader(settings.model_copy(update={"reader": settings.reader.model_copy(update=values)}), None)):
            yield answer


def _cameras(settings: Settings) -> Iterator[str]:
    candidates = {"pi": Camera(kind="picamera2", index=settings.camera.index)}
    candidates |= {path: Camera(kind="usb", device=path) for path in discovery.attached().usb_cameras}
    return (answer for answer, camera in candidates.items() if opens(make_camera(camera)))


def _list(what: str, found: Sequence[str]) -> None:
    tell(f"Found {'a' if found else 'no'} {what}{':' if found else '.'}")
    for number, place in enumerate(found, 1):
        tell(f"  {number}  {place}")


def _pick(answers: Answers, question: str, found: Sequence[str], default: str, use: Callable[[str], None]) -> None:
    numbered = {str(number): place for number, place in enumerate(found, 1)}
    if answers.attended:
        ask(question, default, lambda answer: use(numbered.get(answer, answer)))
    else:
        use(default)
        say(f"{question.partition(' (')[0].lower()}: {default}")
