"""The steps of set-up, in order. Each is saved as it ends, so an interrupted run loses only the step that it was in."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from device.command_line import confirm, say, tell
from device.doctor import boot
from device.doctor.checks import Finding, attempt, try_camera
from device.doctor.wiring import try_wires
from device.errors import DoorvaultError
from device.rpc.client import dial_daemon, lock_or_dial
from device.schema.events import Kind
from device.sensors.keypads import keypad_devices
from device.sensors.sensors import make_pins, make_reader
from device.service.connect import connect
from device.service.setup import initialise
from device.settings import UNKNOWN_POLARITY, Settings
from device.setup import device_key, devices, extras
from device.setup.aiming import aim
from device.setup.answers import Answers, ask, choose, heading
from device.setup.draft import Draft
from device.setup.polarity import find_polarity
from device.store.folder import Folder
from device.store.keys.file import PROTECTION
from firmware_bridge import discovery
from firmware_bridge.base import FingerReader, HardwareError, Keypad, Pins, opened

LOCAL_TIME = Path("/etc/localtime")
IN_USE = "the door is in use; stop it first, with `systemctl stop doorvault`"
PROFILES = {
    "standard": "One touch is usually enough",
    "strict": "Two fingers at every visit, and far stronger protection if the device is stolen",
}


def check(folder: Folder, answers: Answers) -> Draft:
    """Refuses answers that are wrong, or too few for an unattended run. It changes nothing."""
    draft = Draft(folder)
    draft.take(answers)
    if draft.settings.pins.polarity_unknown and not answers.attended:
        raise DoorvaultError(
            "the lock's polarity has no default: run set-up on a terminal, or give --lock active-high or active-low"
        )
    device_key.check_answers(folder, answers)
    extras.check_answers(answers)
    return draft


def set_up(folder: Folder, answers: Answers) -> list[Finding]:
    """Returns what has still to be mended."""
    draft, is_empty = check(folder, answers), not folder.database.exists()
    if folder.root.exists() and folder.daemon_is_present():
        raise DoorvaultError(IN_USE)
    heading("The device key")
    if folder.key.exists() or not is_empty:
        initialise(folder)
        device_key.review(folder, answers)
    else:
        initialise(folder, source := device_key.source_for_new_door(folder, answers))
        say(PROTECTION[source])
    try:
        faults = []
        if draft.settings.pins.lock or draft.settings.panel:  # A hub without a door has neither.
            with _hardware_to_ourselves(folder):
                faults = _hardware(folder, draft, answers)
        _rules(draft, answers, is_empty)
    finally:
        if draft.was_changed:
            with connect(folder, write=True) as door:
                door.log.note(Kind.SETTINGS_CHANGED, "by set-up")
    heading("Face models, backups and alerts")
    steps = {"models": extras.install_models, "backups": extras.set_up_backups, "alerts": extras.set_up_alerts}
    for name, step in steps.items():
        try:
            step(folder, answers)
        except DoorvaultError as error:
            faults.append(Finding(name, "fail", str(error)))
    heading("The console")
    extras.set_up_console(folder, answers)
    return faults


@contextmanager
def _hardware_to_ourselves(folder: Folder) -> Iterator[None]:
    with folder.announce_daemon(), lock_or_dial(folder, dial_daemon) as way:
        if isinstance(way, socket.socket):
            raise DoorvaultError(IN_USE)
        yield


def _hardware(folder: Folder, draft: Draft, answers: Answers) -> list[Finding]:
    heading("The sensor, camera and readers")
    for step in (devices.choose_sensor, devices.choose_camera, devices.choose_readers):
        step(draft, answers)
        draft.save()
    faults = []
    if draft.settings.camera.kind != "none":
        try:
            aim(draft, answers)
        except HardwareError as error:  # The test of the wires reports it as a fault.
            tell(f"The camera could not be aimed. {error}")
        draft.save()
    heading("The lock and the wires")
    devices.choose_pins(draft, answers)
    draft.save()
    try:
        if draft.settings.pins.lock and answers.attended and not answers.lock:
            find_polarity(draft)
        faults += _test(folder, draft, answers)
    except HardwareError as error:
        faults.append(Finding("gpio", "fail", str(error)))
    if draft.settings.pins.polarity_unknown:
        faults.append(Finding("lock", "fail", UNKNOWN_POLARITY))
    return faults


def _test(folder: Folder, draft: Draft, answers: Answers) -> list[Finding]:
    """With someone there, each wire is worked. Otherwise each device is only opened."""
    settings, done = draft.settings, set()
    if settings.pins.polarity_unknown or (draft.is_new and not answers.lock):  # It cannot be tried, or just was.
        done.add("lock")
    if _awaits_reboot(settings):
        tell("The sensor on the header does not answer yet. After the reboot, run `doorvault setup` again to test it.")
        done.add("reader")
    by_hand = answers.attended and confirm("Test each wire now?", draft.is_new)
    while True:
        faults = []
        for finding in try_wires(folder, settings, answers.wait, done) if by_hand else _open_each(settings, done):
            say(str(finding))
            if finding.level == "fail":
                faults.append(finding)
            else:
                done.add(finding.check)
        if not (faults and by_hand and confirm("Test those that failed again?", True)):
            return faults


def _awaits_reboot(settings: Settings) -> bool:
    """The header's serial port is turned on by the boot settings, which are written after set-up."""
    on_header = settings.reader.kind == "uart" and settings.reader.port == discovery.HEADER_PORT
    if not (on_header and discovery.attached().is_pi) or devices.opens(make_reader(settings, None)):
        return False
    try:
        boot.check(settings)
    except DoorvaultError:
        return True
    return not Path(settings.reader.port).exists()


def _open_each(settings: Settings, skip: set[str]) -> Iterator[Finding]:
    def open_once(device: Pins | FingerReader | Keypad) -> str:
        with opened(device):
            return "it opens"

    checks = {"gpio": partial(open_once, make_pins(settings))}
    if settings.reader.kind != "none":
        checks["reader"] = partial(open_once, make_reader(settings, None))
    checks["camera"] = partial(try_camera, settings.camera)
    checks |= {keypad.name: partial(open_once, keypad.driver) for keypad in keypad_devices(settings)}
    return (attempt(name, check) for name, check in checks.items() if name not in skip)


def _rules(draft: Draft, answers: Answers, is_empty: bool) -> None:
    if answers.attended and not answers.time_zone:
        heading("The time zone")
        system = str(LOCAL_TIME.resolve()).partition("/zoneinfo/")[2] or "UTC"
        question, default = "Time zone, such as Europe/Dublin", draft.settings.door.time_zone or system
        ask(question, default, lambda zone: draft.set("door", time_zone=zone))
    # A change of profile would not reach those who are already enrolled.
    if answers.attended and not answers.profile and is_empty and draft.settings.reader.kind != "none":
        heading("The profile")
        draft.set("recognition", profile=choose("Profile", PROFILES, draft.settings.recognition.profile))
    draft.save()
