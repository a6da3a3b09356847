"""Which settings and policy files a restored door runs on."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from device.backup.ledger import Ledger
from device.errors import DoorvaultError
from device.files import write_private
from device.settings import TEMPLATE, VERSION, Settings, parse_settings, read_settings
from device.store.folder import SITE_POLICY, Folder

STRICTER: dict[tuple[str, str], Callable[[Any, Any], Any]] = {
    ("recognition", "false_accept_rate"): min,
    ("recognition", "demand_face"): max,
    ("recognition", "profile"): lambda one, other: "strict" if "strict" in (one, other) else one,
    ("door", "unlock_seconds"): min,
    ("door", "held_open_seconds"): min,
    ("door", "forced_open_alarm"): max,
    ("door", "fob_needs_pin"): max,
    ("lockout", "failures"): min,
    ("lockout", "seconds"): max,
}
"""For each setting that guards the door, the function that picks the stricter of two values."""


def place_settings(
    stage: Folder, current: Folder, files: dict[str, bytes], later: Sequence[Ledger], *, live: bool
) -> tuple[list[str], list[str]]:
    """Files that were edited here, or that a live door runs on, describe its wiring, and win over the backup's.

    Returns sentences on the later changes that were kept, and warnings.
    """
    files = {current.settings.name: TEMPLATE.encode(), **files}
    kept, warnings = [], []
    newer = [ledger.files for ledger in later if ledger.files is not None]
    if newer and (policy := newer[-1].get(SITE_POLICY)) != files.get(SITE_POLICY):
        if SITE_POLICY in files:
            write_private(stage.root / f"{SITE_POLICY}.restored", files.pop(SITE_POLICY))
        if policy and not (current.root / SITE_POLICY).exists():
            write_private(stage.root / SITE_POLICY, policy)
        kept.append("the recognition policy was changed since, and the later one stays in force")
    for name, content in files.items():
        here = current.root / Path(name).name
        if here != current.settings and here.suffix != ".json":  # An upload must not plant, say, a certificate.
            continue
        if here.exists() and here.read_bytes() != content and (live or not _is_unedited(here)):
            here = here.with_name(f"{here.name}.restored")
            warnings.append(f"this door's {name} is kept; the backup's is saved as {here.name}")
        write_private(stage.root / here.name, content)
    for others in newer:
        if stage.settings.exists() and stage.settings.name in others:
            kept += _tighten(stage.settings, others[stage.settings.name])
    return kept, warnings


def time_zone(stage: Folder, current: Folder) -> str | None:
    """The zone that the restored door will keep. None, the system's, also stands in for unreadable settings."""
    with suppress(DoorvaultError):
        return read_settings(stage.settings if stage.settings.exists() else current.settings).door.time_zone
    return None


def _is_unedited(path: Path) -> bool:
    """Whether these are the settings that `init` writes. Their comments differ between releases, and do not count."""
    in_version_1 = TEMPLATE.replace(f"version = {VERSION}", "version = 1")
    with suppress(DoorvaultError):
        return read_settings(path) in (parse_settings(TEMPLATE, path), parse_settings(in_version_1, path))
    return False


def _tighten(path: Path, later_text: bytes) -> list[str]:
    import tomlkit  # Every process imports this module, and few ever restore a backup.
    from tomlkit.exceptions import TOMLKitError

    try:
        document = tomlkit.parse(path.read_text("utf-8-sig"))
        earlier = Settings.model_validate(document.unwrap())
        later = Settings.model_validate(tomlkit.parse(later_text.decode("utf-8-sig")).unwrap())
    except (ValueError, TOMLKitError):  # No door has run on settings that do not parse.
        return []
    kept = []
    for (section, name), stricter in STRICTER.items():
        before, since = (getattr(getattr(settings, section), name) for settings in (earlier, later))
        if stricter(before, since) != before:
            document.setdefault(section, {})[name] = since
            kept.append(f"the setting {section}.{name} was made stricter since, and stays {since}")
    if kept:
        write_private(path, tomlkit.dumps(document).encode())
    return kept
