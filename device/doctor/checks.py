"""Checks of an installation. While a daemon holds the hardware its word is taken; otherwise each part is tried."""

import os
import socket
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from device.access import trust
from device.alerts.files import AlertFiles
from device.backup import create as backup
from device.backup.plan import Plan
from device.doctor import boot, host
from device.errors import DoorvaultError
from device.rpc.client import dial
from device.schema.door import Status
from device.schema.samples import primary_trait
from device.schema.strength import attack_time
from device.sensors.camera import liveness_obstacle
from device.sensors.keypads import KeypadDevice, keypad_devices
from device.sensors.sensors import make_pins, make_reader
from device.sensors.sources import make_camera
from device.service.alerts import AlertSetup
from device.service.connect import connect, remote_service
from device.settings import UNKNOWN_POLARITY, Camera, Settings, read_settings
from device.store.folder import Folder
from device.store.keys.file import PROTECTION, best_source, load_key, source_of
from device.store.store import Store
from device.traits.face import models
from device.traits.face.colour import is_blank, is_grey
from firmware_bridge import clock
from firmware_bridge.base import HardwareError, Image, opened
from firmware_bridge.ef01.link import FAST_BAUD
from firmware_bridge.ef01.reader import Ef01Reader

CAMERA_SECONDS = 10.0
NO_READER = "none is set, so the door takes no fingerprints"
BAUDS = {getattr(termios, f"B{baud}"): baud for baud in (9600, 19200, 38400, 57600, FAST_BAUD)}


@dataclass(frozen=True)
class Finding:
    """The result of one check."""

    check: str
    level: Literal["ok", "warn", "fail"]
    text: str
    """For a warning or failure, the cause and the remedy."""

    def __str__(self) -> str:
        return f"{self.level.replace('fail', 'FAIL'):4}  {self.check:11}  {self.text}"


class Advice(Exception):
    """The door works, but should be better."""


def examine(folder: Folder) -> Iterator[Finding]:
    # First and alone, for the later checks would leave files that belong to the wrong user.
    yield (access := attempt("permissions", partial(_permissions, folder)))
    if access.level == "fail":
        return
    yield (key := attempt("key", partial(_key, folder)))
    if key.level != "fail":
        yield (store := attempt("store", partial(_store, folder)))
        if store.level != "fail":
            yield attempt("vaults", partial(_vaults, folder))
            yield from _site(folder)
    yield attempt("backups", partial(_backups, folder))
    if AlertFiles(folder).exist:
        yield attempt("alerts", partial(_alerts, folder))
    yield attempt("clock", _clock)
    try:
        settings = read_settings(folder.settings)
    except DoorvaultError as error:
        yield Finding("settings", "fail", f"{error}; correct the file, and the hardware can be checked")
        return
    yield Finding("settings", "ok", str(folder.settings))
    if settings.pins.polarity_unknown:
        yield Finding("lock", "fail", UNKNOWN_POLARITY)
    yield attempt("models", partial(_models, folder, settings))
    yield attempt("boot", partial(_boot, settings))
    if boot.CONFIG.exists():
        yield attempt("swap", host.check_swap)
    if host.sudo_asks_for_a_finger() and (doubt := host.sudo_doubt()):
        yield Finding("sudo", "warn", doubt)
    if settings.door.fob_needs_pin and not settings.takes_codes:
        yield Finding("fob-pin", "fail", "fob_needs_pin is set, but the settings name no keypad, so no fob is let in")
    has_way_in = settings.reader.kind != "none" or settings.takes_fobs or settings.takes_codes or settings.traits
    if (settings.pins.lock or settings.panel) and not has_way_in:
        yield Finding("ways-in", "warn", "there is no sensor, keypad or fob reader: name one in [keypad] or [wiegand]")
    yield from _hardware(folder, settings)


def attempt(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "ok", check())
    except Advice as advice:
        return Finding(name, "warn", str(advice))
    except (DoorvaultError, HardwareError, OSError) as error:
        return Finding(name, "fail", str(error))


def _permissions(folder: Folder) -> str:
    if folder.root.exists() and folder.root.stat().st_uid != os.geteuid():
        raise DoorvaultError(f"{folder.root} is another user's: use the installed `sudo doorvault`, or chown it")
    folder.require()
    for path in (folder.root, *folder.root.iterdir()):
        if path.lstat().st_uid != os.geteuid():
            raise DoorvaultError(f"{path} is another user's: sudo chown -R {folder.root.owner()}: {folder.root}")
    for path in (folder.root, folder.key, folder.database):
        if path.exists() and path.stat().st_mode & 0o077:
            raise Advice(f"{path} is open to other users: sudo chmod -R go= {folder.root}")
    return f"{folder.root} is private"


def _key(folder: Folder) -> str:
    load_key(folder.key)
    if (source := source_of(folder.key)) != "file":
        return PROTECTION[source]
    obstacles: list[str] = []
    if best_source(obstacles.append) != "file":
        raise Advice(f"{PROTECTION[source]}; something better is present: run `doorvault device-key move`")
    raise Advice("; ".join([PROTECTION[source], *(obstacles or ["use a TPM or the OTP: docs/guide/device-key.md"])]))


def _store(folder: Folder) -> str:
    try:
        with closing(Store(folder, writable=False)) as store:
            people = store.people.everyone()
    except DoorvaultError as error:
        raise DoorvaultError(f"{error}; `doorvault restore --replace` brings a backup back") from None
    if damaged := [person.id for person in people if person.damaged]:
        raise DoorvaultError(f"the profile of {damaged[0]} is damaged: revoke that ID, and enrol its owner again")
    disk = os.statvfs(folder.root)
    if disk.f_flag & os.ST_RDONLY:
        raise DoorvaultError("the disk is read-only, so nobody is let in: replace the card, and restore a backup")
    if (free := disk.f_bavail * disk.f_frsize >> 20) < 50:
        raise DoorvaultError(f"only {free} MB are free, and a full disk lets nobody in: make room")
    if bare := [person.name for person in people if primary_trait(person.traits) != "finger" and not person.pin]:
        remedy = "give each a PIN, with `doorvault enrol NAME --keep --pin`"
        raise Advice(f"a photograph of a palm could open the door for {', '.join(bare)}: {remedy}")
    return f"people: {len(people)}; free: {free} MB"


def _vaults(folder: Folder) -> str:
    with closing(Store(folder, writable=False)) as store:
        people = store.people.everyone()
    if old := sum(person.old_vault for person in people):
        raise Advice(
            f"{old} still {'has' if old == 1 else 'have'} the weak lock of version 0.1.0. Each is locked again when "
            "its owner next comes in with a good touch; then make a backup, and delete the older ones"
        )
    if bits := [person.vault_bits for person in people if person.vault_bits]:
        return f"none is old; the weakest would take a thief about {attack_time(min(bits))} on one core"
    return "none is old"


def _site(folder: Folder) -> Iterator[Finding]:
    try:
        with connect(folder, write=False) as service:
            doors = service.site.doors() if service.site.info().role else None
    except DoorvaultError as error:
        yield Finding("site", "fail", str(error))
        return
    if late := [door for door in doors or () if door.problem]:
        advice = "`doorvault site doors` lists the doors, and `journalctl -u doorvault-site` has the link's errors"
        yield Finding("site", "warn", f"{late[0].name}: {late[0].problem}; {advice}")
    elif doors is not None:
        yield Finding("site", "ok", "no door is out of contact")


def _backups(folder: Folder) -> str:
    if not (plan := Plan.load(folder.backup_plan)):
        raise Advice("none are made, so a dead card means enrolling everyone again: run `doorvault backup setup DIR`")
    backup.check_destination(folder, plan)
    if cause := plan.failure or backup.staleness(folder):
        raise DoorvaultError(f"{cause}; then run `doorvault backup`")
    if not backup.backups_in(Path(plan.destination)):
        raise DoorvaultError(f"{plan.destination} holds no backup: run `doorvault backup`")
    if plan.same_disk:
        raise Advice(f"{plan.destination} may be on the door's own disk: see that the backups are copied away")
    return f"the last went to {plan.destination} on {time.strftime('%Y-%m-%d %H:%M', time.localtime(plan.last))}"


def _alerts(folder: Folder) -> str:
    alerts = AlertSetup(folder).describe()
    if not (alerts.destinations or alerts.heartbeat):
        return "none are set up"
    if not alerts.running:
        raise Advice("none are sent, because the links are not running: run `systemctl start doorvault-links`")
    for one in alerts.destinations:
        if one.failure:
            raise Advice(f"destination {one.number} ({one.service}) is failing: {one.failure}")
    return "nothing is failing; `doorvault alerts test` sends a test"


def _clock() -> str:
    reading = clock.read()
    if source := trust.judge(reading, None).source:
        return f"the time is known, by {source}"
    raise Advice("the time is not known, which shuts out those with set hours: connect the network, or fit a clock")


def _models(folder: Folder, settings: Settings) -> str:
    if settings.camera.kind == "none":
        return "not needed without a camera"
    lacking = models.lacking(folder.models)
    if not lacking:
        return "the face models are intact"
    if all(model in models.OPTIONAL and not (folder.models / model.name).exists() for model in lacking):
        effects = ", and ".join(models.OPTIONAL[model] for model in lacking)
        raise Advice(f"an optional face model is missing, so {effects}: {models.REMEDY}")
    if any(folder.models.glob("*.dat")):
        raise DoorvaultError("a face model is damaged or missing: run `doorvault models fetch`")
    raise Advice("there are no face models, so the door uses fingers alone: run `doorvault models fetch`")


def _boot(settings: Settings) -> str:
    if not boot.CONFIG.exists():
        raise Advice(f"there is no {boot.CONFIG}: see for yourself that the lock's line starts and ends locked")
    boot.check(settings)
    if settings.pins.polarity_unknown:
        raise Advice("the lock's line has no level at boot until its polarity is known")
    return "the lock's line starts locked, and is released if the daemon dies"


def _hardware(folder: Folder, settings: Settings) -> Iterator[Finding]:
    """The folder's lock keeps a daemon from starting while its devices are being tried."""
    if not (way := dial(folder) or folder.try_lock()):
        cause = "a daemon that cannot open its store, or a long command, holds the door: see `journalctl -u doorvault`"
        yield Finding("daemon", "fail", cause)
        return
    with way:
        if isinstance(way, socket.socket) and (status := remote_service(way).lock.status()).running:
            yield from _as_the_daemon_says(status, settings)
            yield from _liveness(folder, settings, status.idle.get("liveness"))
            return
        yield Finding("daemon", "warn", "it is not running: sudo systemctl start doorvault")
        yield attempt("gpio", partial(_gpio, settings))
        yield attempt("reader", partial(_try_reader, settings))
        frames: list[Image] = []
        yield attempt("camera", partial(try_camera, settings.camera, frames.append))
        grey = any(is_grey(frame) and not is_blank(frame) for frame in frames)
        if (obstacle := liveness_obstacle(folder.models, grey)) or frames:
            yield from _liveness(folder, settings, obstacle)
        for keypad in keypad_devices(settings):
            yield attempt(keypad.name, partial(_keypad, keypad))
        for name, camera in _auxiliary_cameras(settings).items():
            yield attempt(name, partial(try_camera, camera))


def _as_the_daemon_says(status: Status, settings: Settings) -> Iterator[Finding]:
    alarms = status.alarms
    if status.ready:
        yield Finding("daemon", "ok", "running and ready")
    else:
        yield Finding("daemon", "fail", "running but not ready: mend any alarm below, or give it a minute to start")
    yield Finding("gpio", "ok", "the daemon holds the lines")
    if status.ready and "reader" not in alarms:
        yield attempt("reader", partial(_reader_in_use, settings))
    fitted = ["camera"] * (settings.camera.kind != "none") + ["panel"] * bool(settings.panel)
    for name in (*fitted, *(keypad.name for keypad in keypad_devices(settings)), *_auxiliary_cameras(settings)):
        if name not in alarms:
            yield Finding(name, "ok", "the daemon reports no fault")
    for name, cause in alarms.items():
        if name != "clock" and cause != UNKNOWN_POLARITY:  # Those have checks of their own.
            yield Finding(name, "fail", f"{cause} (docs/guide/troubleshooting.md lists the alarms)")


def _liveness(folder: Folder, settings: Settings, obstacle: str | None) -> Iterator[Finding]:
    if settings.camera.kind != "none" and models.installed(folder.models):
        yield Finding("liveness", "warn" if obstacle else "ok", obstacle or "faces are checked for photographs")


def _auxiliary_cameras(settings: Settings) -> dict[str, Camera]:
    """The cameras that traits have to themselves, by the name of their alarm."""
    return {f"{trait}-camera": source.camera for trait, source in settings.traits.items() if source.camera}


def _gpio(settings: Settings) -> str:
    with opened(make_pins(settings)):
        return "the lines are free; `doorvault doctor --wiring` tries each"


def _try_reader(settings: Settings) -> str:
    if settings.reader.kind == "none":
        return NO_READER
    with opened(make_reader(settings, None)) as reader:
        return _speed(reader.port, reader.baud) if isinstance(reader, Ef01Reader) else "the USB reader opens"


def _reader_in_use(settings: Settings) -> str:
    """A port's speed can be read without a byte being taken from the daemon."""
    if settings.reader.kind != "uart":
        return NO_READER if settings.reader.kind == "none" else "the daemon reports no fault"
    port = os.open(settings.reader.port, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        return _speed(settings.reader.port, BAUDS.get(termios.tcgetattr(port)[5]))
    except termios.error:
        raise DoorvaultError(f"{settings.reader.port} is not a serial port: correct it in the settings") from None
    finally:
        os.close(port)


def _speed(port: str, baud: int | None) -> str:
    found = f"the sensor on {port} answers at {baud or 'an unusual'} baud"
    if baud != FAST_BAUD:
        raise Advice(f"{found}, which is slow: cut its power for 2 s, so that it changes to {FAST_BAUD}")
    return found


def try_camera(settings: Camera, look: Callable[[Image], None] = lambda frame: None) -> str:
    """`look` is given the frame that was taken. If someone is in view, the camera's rotation is checked too."""
    if not (camera := make_camera(settings)):
        return "none is set, so the door uses no faces"
    with opened(camera):
        look(frame := camera.frame(CAMERA_SECONDS))
    if not is_blank(frame):
        from device.traits.face.rotation import detect_rotation  # dlib is slow to load

        if turn := detect_rotation(frame):
            wanted = (settings.rotation + turn) % 360
            raise DoorvaultError(f"the face in view is not upright: set rotation = {wanted} for this camera")
    return f"it gives {frame.shape[1]}×{frame.shape[0]} frames"


def _keypad(device: KeypadDevice) -> str:
    with opened(device.driver):
        return f"{device.place} opens"
