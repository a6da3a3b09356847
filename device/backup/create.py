"""Making backups. They need neither the folder's lock nor the daemon, so they work while the door does."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, replace
from pathlib import Path

from device.backup import format as backup_file
from device.backup.dump import dump
from device.backup.format import Recipient
from device.backup.ledger import Ledger, read_ledger
from device.backup.plan import NO_PLAN, Plan
from device.errors import DoorvaultError
from device.files import drafting
from device.store.folder import SITE_POLICY, Folder
from device.store.keys.derived import Keys
from device.store.keys.file import load_key

MEMORY = "/dev/shm"
KEEP = 14
SHORTEST_PASSPHRASE, LONGEST_PASSPHRASE = 12, 1000
STALE_HOURS = 50
"""One night may be missed."""
NAME = re.compile(r"doorvault-(?P<door>[0-9a-f]{8})-(?P<serial>\d+)-\d{8}T\d{4}Z\.backup")
VOLATILE = ("tmpfs", "ramfs", "devtmpfs")


def set_up(folder: Folder, destination: Path, passphrase: str, *, keep: int = KEEP, same_disk: bool = False) -> Path:
    """Makes the first backup, and changes the plan only if that works."""
    folder.require()
    _check_passphrase(passphrase)
    if keep < 1:
        raise DoorvaultError("at least one backup must be kept")
    with backup_turn(folder):
        sealed = Keys(load_key(folder.key)).seal_value(astuple(Recipient.of(passphrase)), "backup recipient")
        return _write(folder, Plan(str(destination.absolute()), keep, same_disk, sealed.hex(), last=0.0))


def back_up(folder: Folder) -> Path:
    folder.require()
    with backup_turn(folder):
        if not (plan := Plan.load(folder.backup_plan)):
            raise DoorvaultError("no place for backups is named; run `doorvault backup setup DIR`")
        try:
            return _write(folder, plan)
        except DoorvaultError as error:
            with suppress(OSError):
                replace(plan, failure=str(error)).save(folder.backup_plan)
            raise


def export(folder: Folder, passphrase: str) -> tuple[str, Iterator[bytes]]:
    """One backup under a passphrase of its own, apart from the plan: its name, and its parts, made as they are read."""
    _check_passphrase(passphrase)
    with backup_turn(folder):
        key, recipient, plan = load_key(folder.key), Recipient.of(passphrase), NO_PLAN
        with suppress(DoorvaultError):  # A damaged plan is no reason to go without a backup.
            plan = Plan.load(folder.backup_plan) or NO_PLAN
        parts = _parts(folder, key, recipient, plan, _own_ledger(folder, key))
        parts = _while_in_place(folder, folder.database.stat(), parts)
    return f"doorvault-{door_id(Keys(key))}-{time.strftime('%Y%m%dT%H%MZ', time.gmtime())}.backup", parts


def current_ledger(folder: Folder, keys: Keys) -> Ledger | None:
    """The ledger of the store and its settings as they stand. None if the store is another door's."""
    ledger = read_ledger(folder.database, keys)
    paths = (folder.settings, folder.root / SITE_POLICY)
    return ledger and replace(ledger, files={path.name: path.read_bytes() for path in paths if path.exists()})


def turn_off(folder: Folder) -> None:
    folder.require()
    with backup_turn(folder):
        folder.backup_plan.unlink(missing_ok=True)


def staleness(folder: Folder) -> str | None:
    """The alarm's cause, if backups are set up and overdue. It never touches the destination, which could hang."""
    try:
        plan = Plan.load(folder.backup_plan)
    except (DoorvaultError, OSError) as error:
        return str(error)
    if plan is None or time.time() - plan.last < STALE_HOURS * 3600:
        return None
    since = time.strftime("%Y-%m-%d", time.localtime(plan.last))
    cause = plan.failure or "check `systemctl status doorvault-backup.timer`"
    return f"there has been no backup since {since}: {cause}"


def backups_in(destination: Path) -> dict[str, list[Path]]:
    """Each door's, oldest first. They are numbered, because a Pi's clock may go backwards."""
    named = [(name, path) for path in destination.iterdir() if (name := NAME.fullmatch(path.name))]
    doors: dict[str, list[Path]] = {}
    for name, path in sorted(named, key=lambda pair: int(pair[0]["serial"])):
        doors.setdefault(name["door"], []).append(path)
    return doors


def door_id(keys: Keys) -> str:
    return keys.tag("door id")[:4].hex()


def check_destination(folder: Folder, plan: Plan) -> None:
    destination = Path(plan.destination)
    if not destination.is_dir():
        raise DoorvaultError(f"there is no folder {destination}; mount the drive, or make the folder")
    if not plan.same_disk:
        if _disk(destination) in (_disk(folder.root), _disk(Path("/"))):
            raise DoorvaultError(f"{destination} is on the door's own disk; mount the backup drive there")
        if _file_system(destination) in VOLATILE:
            raise DoorvaultError(f"{destination} is in memory, which a power cut erases; mount the backup drive there")
    if not os.access(destination, os.W_OK | os.X_OK):
        raise DoorvaultError(f"{destination} is not writable; give it to the user who owns {folder.root}")


def _write(folder: Folder, plan: Plan) -> Path:
    key = load_key(folder.key)
    keys, destination = Keys(key), Path(plan.destination)
    recipient = Recipient(*keys.unseal_value(bytes.fromhex(plan.recipient), "backup recipient"))
    door = door_id(keys)
    try:
        check_destination(folder, plan)
        for abandoned in destination.glob(f".draft-{door}-*"):
            abandoned.unlink()
        older = backups_in(destination).get(door, [])
        serial = int(older[-1].name.split("-")[2]) + 1 if older else 1
        path = destination / f"doorvault-{door}-{serial:06}-{time.strftime('%Y%m%dT%H%MZ', time.gmtime())}.backup"
        ledger = _own_ledger(folder, key)
        plan = replace(plan, last=ledger.at, failure=None)
        with drafting(path, f".draft-{door}-") as file:
            file.writelines(_parts(folder, key, recipient, plan, ledger))
        for surplus in [*older, path][: -plan.keep]:
            surplus.unlink()
        plan.save(folder.backup_plan)
    except OSError as error:
        raise DoorvaultError(f"cannot back up: {error.filename or destination}: {error.strerror}") from None
    return path


def _parts(folder: Folder, key: bytes, recipient: Recipient, plan: Plan, ledger: Ledger) -> Iterator[bytes]:
    # The settings go in as they are, even if they do not parse, and so does any policy beside them.
    paths = {*folder.root.glob(folder.settings.name), *folder.root.glob("*.json")} - {folder.backup_plan}
    manifest = {"key": key, "plan": astuple(plan), "files": {path.name: path.read_bytes() for path in paths}}
    return backup_file.encode(recipient, ledger.seal(Keys(key)), manifest, dump(folder.database))


def _own_ledger(folder: Folder, key: bytes) -> Ledger:
    if not (ledger := current_ledger(folder, Keys(key))):
        raise DoorvaultError(f"the device key is not the one that {folder.database} was sealed under")
    return ledger


def _while_in_place(folder: Folder, database: os.stat_result, parts: Iterator[bytes]) -> Iterator[bytes]:
    """Takes the turn for one part at a time, so that a stalled download holds up no backup or restore."""
    while True:
        with backup_turn(folder):
            # A connection to a replaced file would take the new file's journal for its own.
            if not os.path.samestat(database, folder.database.stat()):
                raise DoorvaultError("a backup was restored during the download; download again")
            part = next(parts, None)
        if part is None:
            return
        yield part


def _check_passphrase(passphrase: str) -> None:
    if not SHORTEST_PASSPHRASE <= len(passphrase.strip()) <= LONGEST_PASSPHRASE:
        limits = f"{SHORTEST_PASSPHRASE} to {LONGEST_PASSPHRASE} characters"
        raise DoorvaultError(f"a passphrase needs {limits}; five random words make a good one")


@contextmanager
def backup_turn(folder: Folder) -> Iterator[None]:
    """One backup or change of plan at a time."""
    descriptor = os.open(folder.root, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _device(path: Path) -> str:
    number = path.stat().st_dev
    return f"{os.major(number)}:{os.minor(number)}"


def _disk(path: Path) -> Path:
    """The same for all partitions of one card."""
    device = Path("/sys/dev/block", _device(path)).resolve()
    return device.parent if (device / "partition").exists() else device


def _file_system(path: Path) -> str | None:
    """proc(5): in mountinfo the third field is the device, and the type follows a lone hyphen."""
    mounts = (os.fsdecode(line).split() for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    device = _device(path)
    return next((fields[fields.index("-") + 1] for fields in mounts if fields[2] == device), None)
