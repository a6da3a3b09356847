"""The one settings file. Anything in it that is not understood is an error, so a slip cannot pass for a default."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationError, field_validator, model_validator

from device.errors import DoorvaultError
from device.files import read_text
from device.settings.links import Metrics, Mqtt
from device.settings.section import Section
from device.traits.registry import catalogue

TEMPLATE = files(__name__).joinpath("template.toml").read_text("utf-8")
VERSION = 2
"""Version 2 differs from 1 only in that the lock's `active_low` has no default."""
UNKNOWN_POLARITY = "the lock's polarity is not known, so its pin is not driven: run `doorvault setup`"


class Recognition(Section):
    """How strict recognition is, and which policy and traits it uses."""

    false_accept_rate: float = Field(default=1e-5, ge=1e-8, le=1e-3)
    profile: Literal["standard", "strict"] = "standard"
    policy: str | None = None
    job_seconds: float = Field(default=15, ge=1, le=100)
    demand_face: float = Field(default=0, ge=0, le=1)


class Reader(Section):
    """The fingerprint sensor, and how it is connected."""

    kind: Literal["uart", "libfprint", "none"] = "uart"
    port: str = "/dev/ttyAMA0"
    dpi: int = Field(default=500, ge=300, le=1000)
    password: int = Field(default=0, ge=0, lt=2**32, repr=False)
    width: int | None = Field(default=None, ge=64, le=1024, multiple_of=2)
    height: int | None = Field(default=None, ge=64, le=1024)

    @model_validator(mode="after")
    def _whole_size(self) -> Self:
        if (self.width is None) != (self.height is None):
            raise ValueError("give both width and height, or neither")
        return self


class Camera(Section):
    """A camera, and how it is connected."""

    kind: Literal["picamera2", "usb", "none"] = "picamera2"
    index: int = Field(default=0, ge=0)
    device: str = "/dev/video0"
    width: int = Field(default=640, ge=160, le=2048)
    height: int = Field(default=480, ge=120, le=2048)
    rotation: Literal[0, 90, 180, 270] = 0
    """Degrees by which each frame is turned clockwise, to make it upright."""


class Desk(Section):
    """A second sensor and camera, which are used only for enrolment."""

    reader: Reader
    camera: Camera = Camera(kind="none")


class Source(Section):
    """Where an auxiliary trait's samples come from: a camera of its own, a pipe of joints, or the door's camera."""

    camera: Camera | None = None
    pipe: str | None = None


class Panel(Section):
    """The OSDP line to an access panel, which then decides who comes in."""

    port: str
    baud: Literal[9600, 19200, 38400, 57600, 115200, 230400] = 9600
    address: int = Field(default=0, ge=0, le=126)


class Keypad(Section):
    """The input devices that send codes and fob numbers."""

    codes: str | None = None
    fobs: str | None = None
    tell_by_speed: bool = True


class Wiegand(Section):
    """A Wiegand reader on two GPIO lines."""

    d0: int = Field(ge=0, le=511)
    d1: int = Field(ge=0, le=511)
    keypad: bool = False
    inverted: bool = False


class Door(Section):
    """The door's time zone, its timings and how its lock behaves."""

    time_zone: str | None = None
    unlock_seconds: float = Field(default=5, ge=0.1, le=60)
    face_seconds: float = Field(default=4, ge=0.5, le=30)
    touch_seconds: float = Field(default=8, ge=0.5, le=30)
    held_open_seconds: float = Field(default=30, ge=1, le=86_400)
    forced_open_alarm: bool = True
    fob_needs_pin: bool = False
    fire_action: Literal["unlock", "lock", "alarm"] | None = None

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("no such time zone; `timedatectl list-timezones` lists them") from None


class Lockout(Section):
    """How many refusals in a row start a lockout, and how long it lasts."""

    failures: int = Field(default=5, ge=1, le=100)
    seconds: float = Field(default=30, ge=1, le=3600)


class Log(Section):
    """How long events are kept, and how many."""

    keep_days: int = Field(default=365, ge=1, le=36_500)
    keep_events: int = Field(default=1_000_000, ge=100, le=100_000_000)


class Pin(Section):
    """A GPIO line."""

    gpio: int = Field(ge=0, le=511)
    active_low: bool = False
    bias: Literal["pull-up", "pull-down", "none"] = "none"


class Lock(Pin):
    """The lock's output. A wrong guess at its polarity would leave the door unlocked, so there is no default."""

    active_low: bool | None = None  # type: ignore[assignment]
    """None until it is known. The pin is not driven meanwhile."""


class Loop(Pin):
    """A GPIO input that is wired through a contact to ground."""

    bias: Literal["pull-up", "pull-down", "none"] = "pull-up"


class Button(Loop):
    """A GPIO input that is active while its button is pressed."""

    active_low: bool = True


class Pins(Section):
    """Named as firmware_bridge's Output and Input. One that is left out is not wired."""

    chip: str | None = None
    lock: Lock | None = None
    buzzer: Pin | None = None
    light: Pin | None = None
    exit: Button | None = None
    touch: Button | None = None
    doorbell: Button | None = None
    door: Loop | None = None
    tamper: Loop | None = None
    fire: Loop | None = None

    @property
    def polarity_unknown(self) -> bool:
        """Whether there is a lock whose pin must not be driven yet."""
        return self.lock is not None and self.lock.active_low is None

    def usable(self) -> dict[str, Pin]:
        """The pins that are wired, by name, without a lock whose polarity is not known."""
        return {name: pin for name, pin in self if isinstance(pin, Pin) and pin.active_low is not None}


class Settings(Section):
    """The whole settings file, with a field for each of its sections."""

    version: Literal[1, 2] = 1
    recognition: Recognition = Recognition()
    reader: Reader = Reader()
    camera: Camera = Camera()
    desk: Desk | None = None
    traits: dict[str, Source] = Field(default_factory=dict)
    panel: Panel | None = None
    keypad: Keypad = Keypad()
    wiegand: Wiegand | None = None
    door: Door = Door()
    lockout: Lockout = Lockout()
    log: Log = Log()
    mqtt: Mqtt | None = None
    metrics: Metrics | None = None
    pins: Pins = Pins()

    @model_validator(mode="before")
    @classmethod
    def _lock_of_version_1(cls, document: Any) -> Any:
        """In version 1, which is also a file that states no version, a lock is active high unless it says otherwise."""
        match document:
            case {"pins": {"lock": dict(lock)} as pins} if document.get("version", 1) == 1:
                return document | {"pins": pins | {"lock": {"active_low": False} | lock}}
        return document

    @model_validator(mode="before")
    @classmethod
    def _no_camera_without_a_use(cls, document: Any) -> Any:
        """A face only ever supports another trait, so a door for fobs and codes alone must not miss its camera."""
        reader = document.get("reader") if isinstance(document, dict) else None
        if isinstance(reader, dict) and reader.get("kind") == "none" and not document.get("traits"):
            return document | {"camera": {"kind": "none"}}
        return document

    @model_validator(mode="after")
    def _each_line_has_one_job(self) -> Self:
        lines = {name: pin.gpio for name, pin in self.pins if isinstance(pin, Pin)}
        if self.wiegand:
            lines |= {"wiegand.d0": self.wiegand.d0, "wiegand.d1": self.wiegand.d1}
        jobs: dict[int, str] = {}
        for name, gpio in lines.items():
            if jobs.setdefault(gpio, name) != name:
                raise ValueError(f"{jobs[gpio]} and {name} are both on GPIO {gpio}")
        return self

    @model_validator(mode="after")
    def _fire_action_is_chosen(self) -> Self:
        if self.pins.fire and not self.door.fire_action:
            raise ValueError('pins.fire needs fire_action in [door]: "unlock", "lock" or "alarm"')
        return self

    @model_validator(mode="after")
    def _one_side_works_the_door(self) -> Self:
        wired = {name for name, pin in self.pins if isinstance(pin, Pin)}
        has_way_in = self.reader.kind != "none" or self.traits or self.takes_codes or self.takes_fobs
        if not (wired or has_way_in or self.panel):  # A hub with no door of its own.
            return self
        if not self.panel and "lock" not in wired:
            raise ValueError("[pins] needs a lock, unless there is a [panel] to work it")
        if self.panel and (theirs := sorted(wired & {"lock", "exit", "door", "fire"})):
            raise ValueError(f"the [panel] works the door, so take {' and '.join(theirs)} out of [pins]")
        if not wired:
            raise ValueError("[pins] needs at least a buzzer or a tamper switch")
        return self

    @model_validator(mode="after")
    def _traits_have_sources(self) -> Self:
        further = {name: about for name, about in catalogue().items() if name not in ("finger", "face")}
        for name, source in self.traits.items():
            if name not in further:
                raise ValueError(f"[traits.{name}] is not an auxiliary trait; there are {', '.join(further)}")
            if further[name].source == "joints":
                if source.camera or not source.pipe:
                    raise ValueError(f"[traits.{name}] needs a pipe, and takes no camera")
            elif source.pipe or (source.camera or self.camera).kind == "none":
                raise ValueError(f"[traits.{name}] needs a camera, and takes no pipe")
        return self

    @model_validator(mode="after")
    def _desk_has_its_own(self) -> Self:
        if self.desk:
            reader, camera = self.desk.reader, self.desk.camera
            if reader.kind == "none":
                raise ValueError("[desk.reader] needs a fingerprint sensor; without one, leave the desk out")
            if reader.kind == self.reader.kind and (reader.kind == "libfprint" or reader.port == self.reader.port):
                raise ValueError("[desk.reader] is the door's own reader; give another port or kind")
            which = "device" if camera.kind == "usb" else "index"
            if camera.kind == self.camera.kind != "none" and getattr(camera, which) == getattr(self.camera, which):
                raise ValueError(f"[desk.camera] is the door's own camera; give another {which}")
        return self

    @property
    def takes_codes(self) -> bool:
        return bool(self.keypad.codes or (self.wiegand and self.wiegand.keypad))

    @property
    def takes_fobs(self) -> bool:
        return bool(self.keypad.fobs or self.wiegand)

    def at_desk(self) -> Self | None:
        """These settings with the desk's sensors in place of the door's, if there is a desk."""
        return self.model_copy(update=dict(self.desk) | {"traits": {}}) if self.desk else None


def read_settings(path: Path) -> Settings:
    return parse_settings(read_text(path, limit_mb=1), path)


def parse_settings(text: str, path: Path) -> Settings:
    """`path` is for the messages."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise DoorvaultError(f"{path}: {error}") from None
    except RecursionError:
        raise DoorvaultError(f"{path}: nested too deeply") from None
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise DoorvaultError(f"{path} is for a newer doorvault (version {version}); upgrade doorvault")
    try:
        return Settings.model_validate(document)
    except ValidationError as error:
        # A misspelt key can also leave a required one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        place = [str(part) for part in first["loc"]]
        where = f"{'.'.join(place[1:])} in [{place[0]}]: " if len(place) > 1 else "".join(f"{p}: " for p in place)
        what = "no such setting" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        raise DoorvaultError(f"{path}: {where}{what}") from None
