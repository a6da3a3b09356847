"""Restoring a backup. All of it is built and checked aside; one rename then commits it."""

import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from device.backup.carry_over import carry, combine
from device.backup.carry_settings import place_settings, time_zone
from device.backup.create import MEMORY, backup_turn, backups_in, current_ledger, door_id
from device.backup.format import Reader
from device.backup.ledger import Ledger
from device.backup.plan import NO_PLAN, Plan
from device.backup.present import is_another_door, keep_moves, losses, lost, read_present
from device.errors import DoorvaultError
from device.files import sync_folder
from device.rpc.client import lock_or_dial
from device.schema.door import RestoreReport
from device.schema.events import EventDetail, Kind
from device.store.audit import LogBroken
from device.store.folder import Folder
from device.store.keys.derived import Damaged, Keys
from device.store.keys.file import save_key, source_of
from device.store.store import Store
from device.store.timekeeper import Timekeeper


def choose(path: Path) -> Path:
    """A folder stands for its newest backup."""
    if not path.is_dir():
        if not path.is_file():
            raise DoorvaultError(f"there is no backup at {path}")
        return path
    doors = backups_in(path)
    if len(doors) != 1:
        raise DoorvaultError(f"{path} holds " + ("several doors' backups; name one file" if doors else "no backups"))
    return doors.popitem()[1][-1]


def rehearse(folder: Folder, path: Path, passphrase: str, *, live: bool = False) -> RestoreReport:
    """What `restore` would do, or with `live`, `restore_live`. It works in memory and changes nothing."""
    with tempfile.TemporaryDirectory(dir=MEMORY, prefix="doorvault-") as scratch:
        return _build(Folder(Path(scratch)), folder, choose(path), passphrase, "file", EventDetail(), live=live)


def restore(folder: Folder, path: Path, passphrase: str, key_source: str, *, replace: bool = False) -> RestoreReport:
    backup = choose(path)
    folder.make()
    with lock_or_dial(folder) as way, backup_turn(folder):
        if isinstance(way, socket.socket):
            raise DoorvaultError("the door is running; stop it first, with `systemctl stop doorvault doorvault-site`")
        check_vacant(folder, replace)
        with _stage(folder) as stage:
            outcome = _build(stage, folder, backup, passphrase, key_source, EventDetail(), live=False)
            stage.root.rename(folder.restored)
            sync_folder(folder.root)
        folder.take_restored()
    return outcome


def restore_live(store: Store, backup: Path, passphrase: str, actor: EventDetail) -> RestoreReport:
    """Replaces the daemon's own store. The caller holds the database's mutex, so no revocation can slip between."""
    folder = store.folder
    with _stage(folder) as stage:
        outcome = _build(stage, folder, backup, passphrase, source_of(folder.key), actor, live=True)
        with store.replacing():
            stage.root.rename(folder.restored)
            sync_folder(folder.root)
    return outcome


def check_vacant(folder: Folder, replace: bool) -> None:
    if not replace and (folder.database.exists() or folder.key.exists()):
        raise DoorvaultError(f"{folder.root} already holds a door; add --replace to give up its people and its log")


@contextmanager
def _stage(folder: Folder) -> Iterator[Folder]:
    stage = Folder(folder.root / "restoring")
    shutil.rmtree(stage.root, ignore_errors=True)
    stage.make()
    try:
        yield stage
    finally:
        shutil.rmtree(stage.root, ignore_errors=True)


def _build(
    stage: Folder,
    current: Folder,
    backup: Path,
    passphrase: str,
    key_source: str,
    actor: EventDetail,
    *,
    live: bool,
) -> RestoreReport:
    with backup.open("rb") as file:
        reader = Reader(file)
        manifest = reader.extract(passphrase, stage.database)
    keys, warnings = Keys(manifest["key"]), list[str]()
    own, beside = Ledger.unseal(reader.ledger, keys), _beside(backup, keys, warnings)
    numbered = [beside[path] for path in backups_in(backup.parent).get(door_id(keys), []) if path in beside]
    # A backup that is not one of the numbered series, such as a download, may be newer than all of them.
    last_numbered = numbered[-1] if own in numbered else None
    known = combine(own, list(beside.values()), last_numbered, _current(current, keys, warnings))
    save_key(stage.key, manifest["key"], key_source)
    settings_kept, settings_warnings = place_settings(stage, current, manifest["files"], known.later, live=live)
    present = read_present(current)
    with closing(Store(stage, writable=True)) as store:
        try:
            store.audit.verify()
        except LogBroken as broken:
            warnings.append(f"the log was already damaged when it was backed up: {broken}")
        with store.transaction():
            carried = carry(store, known)
            if present and not is_another_door(store, present):
                carried.kept += keep_moves(store, present)
            store.audit.append(Kind.RESTORED, None, actor.changed(made=own.at, revocations_unknown=known.gaps))
        people, clock = len(store.people.everyone()), Timekeeper(store, time_zone(stage, current))
        compared = present and {
            "other_door": is_another_door(store, present),
            "ends_lockdown": present.rules.lockdown and not store.rules.read().lockdown,
            "lost": lost(store, present),
            "losses": losses(store, present),
        }
    warnings += carried.warnings + settings_warnings
    _place_plan(stage, current, Plan(*manifest["plan"]), keys, warnings)
    return RestoreReport(
        made=clock.local(own.at),
        people=people,
        revoked=carried.revoked,
        restricted=carried.restricted,
        kept=carried.kept + settings_kept,
        unknown=[(clock.local(start), clock.local(end)) for start, end in known.gaps],
        warnings=list(dict.fromkeys(warnings)),
    ).changed(**compared or {})


def _beside(backup: Path, keys: Keys, warnings: list[str]) -> dict[Path, Ledger]:
    """This door's other backups, under whatever name or passphrase."""
    ledgers = {}
    for path in sorted(backup.parent.glob("*.backup")):
        try:
            with suppress(Damaged), choose(path).open("rb") as file:  # Another door's ledger does not unseal.
                ledgers[path] = Ledger.unseal(Reader(file).ledger, keys)
        except (DoorvaultError, OSError) as error:
            warnings.append(f"the revocations in {path.name} could not be read: {error}")
    return ledgers


def _current(folder: Folder, keys: Keys, warnings: list[str]) -> Ledger | None:
    """Needs nothing of the folder but its database, so it works when the chip that held the key has died."""
    try:
        return current_ledger(folder, keys) if folder.database.exists() else None
    except DoorvaultError as error:
        warnings.append(f"the revocations in the current store could not be read: {error}")
        return None


def _place_plan(stage: Folder, current: Folder, plan: Plan, keys: Keys, warnings: list[str]) -> None:
    newer = None
    with suppress(DoorvaultError):  # A plan made since, perhaps with a new passphrase, stays if it is this door's.
        if (newer := Plan.load(current.backup_plan)) is not None:
            keys.unseal(bytes.fromhex(newer.recipient), "backup recipient")
            plan = newer
    if plan != NO_PLAN:
        plan.save(stage.backup_plan)
        if newer and newer is not plan:
            warnings.append(
                f"nightly backups now go to {plan.destination} with this backup's passphrase, as they did on its door; "
                "`doorvault backup setup` changes that"
            )
    elif current.backup_plan.exists():
        warnings.append("the nightly backups here were set up under another key; run `doorvault backup setup` again")
