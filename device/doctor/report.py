"""A description of an installation to send with a bug.

It holds only what is listed here as harmless, so a new setting's text or a new check's text is left out until it is
listed. No name, address, secret, serial number or time of a visit is included.
"""

from __future__ import annotations

import platform
import re
from collections import Counter
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from device.doctor.checks import examine
from device.errors import DoorvaultError, whereabouts
from device.schema.events import LogQuery
from device.service.connect import connect
from device.settings import read_settings
from device.store.folder import Folder

MODEL = Path("/sys/firmware/devicetree/base/model")
LIBRARIES = ("doorvault", "numpy", "numba", "opencv-python-headless", "dlib-bin", "gpiod", "picamera2", "evdev")
HARDWARE_CHECKS = {"boot", "swap", "daemon", "gpio", "lock", "reader", "camera", "keypad", "fob-reader", "wiegand"}
QUOTED_CHECKS = HARDWARE_CHECKS | {"key", "clock", "models", "liveness", "vaults", "fob-pin", "ways-in"}
"""The checks whose text names nobody. Of the others, only the result is given."""
SECTIONS = {"version", "recognition", "reader", "camera", "desk", "traits", "panel", "keypad", "wiegand", "door"}
SECTIONS |= {"lockout", "log", "pins"}
QUOTED_SETTINGS = {"kind", "profile", "fire_action", "bias", "chip", "port", "device"}
SYSTEM_PATH = re.compile(r"/dev/(tty[A-Z]+|serial|video|gpiochip|tpmrm|vcio)\d*|/(boot/firmware|opt/doorvault)/[\w./]+")
RECENT_EVENTS = 1000


def report(folder: Folder) -> dict[str, object]:
    return {
        "machine": _machine(),
        "versions": {name: _version(name) for name in LIBRARIES},
        "checks": _checks(folder),
        "settings": _settings(folder),
        "recent_events": _event_counts(folder),
    }


def _machine() -> dict[str, str]:
    facts = {"kernel": platform.release(), "processor": platform.machine(), "python": platform.python_version()}
    with suppress(OSError):
        facts["system"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    with suppress(OSError):
        facts["board"] = MODEL.read_text().rstrip("\0")
    return facts


def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def _checks(folder: Folder) -> list[dict[str, str]]:
    checks = []
    try:
        for finding in examine(folder):
            if finding.check != "duress":
                text = {"text": _without_paths(finding.text, folder)} if finding.check in QUOTED_CHECKS else {}
                checks.append({"check": finding.check, "level": finding.level} | text)
    except Exception as error:  # This may be the very bug that is being reported.
        checks.append({"check": "doctor", "level": "fail", "text": whereabouts(error)})
    return checks


def _settings(folder: Folder) -> object:
    try:
        settings = read_settings(folder.settings)
    except DoorvaultError:
        return "cannot be read"
    links = {"mqtt": bool(settings.mqtt), "metrics": bool(settings.metrics)}
    return {
        name: _harmless(name, value, folder) for name, value in settings.model_dump(include=SECTIONS).items()
    } | links


def _harmless(name: str, value: object, folder: Folder) -> object:
    if isinstance(value, dict):
        return {key: _harmless(key, inner, folder) for key, inner in value.items() if inner is not None}
    if isinstance(value, str) and name in QUOTED_SETTINGS:
        return _without_paths(value, folder)
    return "(set)" if value and (isinstance(value, str) or name == "password") else value


def _without_paths(text: str, folder: Folder) -> str:
    """A path can hold a user's name or a device's serial number."""
    text = text.replace(str(folder.root), "(state folder)")
    return re.sub(
        r"(?<![\w)])/[^\s,;]*[^\s,;:]", lambda path: path[0] if SYSTEM_PATH.fullmatch(path[0]) else "(path)", text
    )


def _event_counts(folder: Folder) -> object:
    """How often each kind of event, refusal and alarm came among the latest. Duress is left out."""
    try:
        with connect(folder, write=False) as door:
            events = door.log.read(LogQuery(newest_first=True, limit=RECENT_EVENTS))
    except (DoorvaultError, OSError):
        return "cannot be read"
    names = (" ".join(filter(None, (event.kind, event.reason_code, event.alarm))) for event in events)
    return dict(sorted(Counter(name for name in names if "duress" not in name).items()))
