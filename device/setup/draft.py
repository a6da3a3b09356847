"""The settings file while set-up changes it. It keeps its comments, and takes only what the daemon would accept."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tomlkit

from device.errors import DoorvaultError
from device.files import read_text, write_private
from device.settings import TEMPLATE, VERSION, parse_settings
from device.setup.answers import Answers
from device.store.folder import Folder
from firmware_bridge.base import Input, Output

NONE = "none"
PIN_NAMES = [str(name) for name in (*Output, *Input)]


class Draft:
    """A copy of the settings, in memory until `save`. Each `set_` method takes an answer as it is typed."""

    def __init__(self, folder: Folder) -> None:
        self._path = folder.settings
        self._text = self._saved = read_text(self._path, limit_mb=1) if self._path.exists() else TEMPLATE
        self._document: Any = None
        self.settings = parse_settings(self._text, self._path)
        self.is_new = self.settings.pins.polarity_unknown
        """Whether the door has never worked, so that what is found counts for more than what the settings say."""
        self.was_changed = False

    def save(self) -> None:
        if self._text != self._saved:
            if read_text(self._path, limit_mb=1) != self._saved:
                raise DoorvaultError(f"someone else has changed {self._path} meanwhile; run set-up again")
            write_private(self._path, self._text.encode())
            self._saved, self.was_changed = self._text, True

    @contextmanager
    def changing(self) -> Iterator[Any]:
        """Gives the TOML document. The changes are checked together when the outermost block ends."""
        if self._document is not None:
            yield self._document
            return
        self._document = tomlkit.parse(self._text)
        try:
            yield self._document
            text = tomlkit.dumps(self._document)
            self.settings, self._text = parse_settings(text, self._path), text
        except DoorvaultError as error:
            raise DoorvaultError(str(error).removeprefix(f"{self._path}: ")) from None
        finally:
            self._document = None

    def take(self, answers: Answers) -> None:
        """Applies the answers that were given in advance."""
        with self.changing():
            for pin in answers.pin:
                name, _, gpio = pin.partition("=")
                self.set_pin(name.strip(), gpio.strip())
            if answers.lock:
                self.set_polarity(active_low=answers.lock == "active-low")
            for answer, use in (
                (answers.sensor, self.set_sensor),
                (answers.camera, self.set_camera),
                (answers.keypad, lambda path: self.set_keyboard("codes", path)),
                (answers.fob_reader, lambda path: self.set_keyboard("fobs", path)),
                (answers.wiegand, self.set_wiegand),
            ):
                if answer is not None:
                    use(answer)
            for section, key, value in (
                ("camera", "rotation", answers.rotation),
                ("wiegand", "keypad", answers.wiegand_keypad),
                ("door", "fire_action", answers.fire_action),
                ("door", "time_zone", answers.time_zone),
                ("recognition", "profile", answers.profile),
            ):
                if value is not None:
                    self.set(section, **{key: value})

    def set(self, section: str, **values: object) -> None:
        with self.changing() as document:
            if section not in document:
                document[section] = {}
            for key, value in values.items():
                if document[section].get(key) != value:
                    document[section][key] = value

    def set_sensor(self, answer: str) -> None:
        if answer in ("usb", NONE):
            self.set("reader", kind="libfprint" if answer == "usb" else NONE)
        else:
            self.set("reader", kind="uart", port=_path(answer, "the sensor is usb, none or a serial port's path"))

    def set_camera(self, answer: str) -> None:
        if answer in ("pi", NONE):
            self.set("camera", kind="picamera2" if answer == "pi" else NONE)
        else:
            self.set("camera", kind="usb", device=_path(answer, "the camera is pi, none or a USB camera's path"))

    def set_keyboard(self, job: str, answer: str) -> None:
        with self.changing() as document:
            if answer == NONE:
                document.get("keypad", {}).pop(job, None)
            else:
                self.set("keypad", **{job: _path(answer, "a keypad or fob reader is none or an input device's path")})

    def set_wiegand(self, answer: str) -> None:
        with self.changing() as document:
            if answer == NONE:
                document.pop("wiegand", None)
            elif lines := re.fullmatch(r"([0-9]{1,3})[, ]+([0-9]{1,3})", answer):
                self.set("wiegand", d0=int(lines[1]), d1=int(lines[2]))
            else:
                raise DoorvaultError("a Wiegand reader is none, or the GPIO numbers of D0 and D1, such as 20,21")

    def set_pin(self, name: str, gpio: str) -> None:
        if name not in PIN_NAMES or not re.fullmatch(rf"[0-9]{{1,3}}|{NONE}", gpio):
            raise DoorvaultError(f"a pin is NAME=NUMBER or NAME=none, where NAME is one of {', '.join(PIN_NAMES)}")
        with self.changing() as document:
            pins = document.get("pins", {})
            if gpio == NONE:
                pins.pop(name, None)
            elif pins.get(name, {}).get("gpio") != int(gpio):
                if name in pins:
                    pins[name]["gpio"] = int(gpio)
                else:
                    self.set("pins", **{name: _inline(gpio=int(gpio))})
                if name == "lock":  # What is known of the old pin says nothing of the relay on the new one.
                    document["pins"]["lock"].pop("active_low", None)
                    document["version"] = VERSION

    def set_polarity(self, *, active_low: bool) -> None:
        with self.changing() as document:
            if (lock := document.get("pins", {}).get("lock")) is None:
                raise DoorvaultError("these settings have no lock; to add one, give --pin lock=NUMBER too")
            if lock.get("active_low") != active_low:
                document["pins"]["lock"] = _inline(**lock.unwrap() | {"active_low": active_low})


def _inline(**values: object) -> object:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def _path(answer: str, otherwise: str) -> str:
    if not answer.startswith("/"):
        raise DoorvaultError(otherwise)
    return answer
