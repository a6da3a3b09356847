"""The copy of the settings that the door last ran on. A typo in the file must not stop people leaving."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from device.errors import DoorvaultError
from device.files import read_text, write_private
from device.settings import Settings, parse_settings


@dataclass(frozen=True)
class Usable:
    """Settings that can be run on."""

    settings: Settings
    text: str
    fault: str | None = None
    """What is wrong with the settings file, if these are the last good settings instead."""


def usable_settings(path: Path, try_out: Callable[[Usable], None] = lambda usable: None) -> Usable:
    """The settings in the file, or the last good ones if it cannot be read or `try_out` raises DoorvaultError."""
    try:
        try_out(usable := _read(path, None))
    except DoorvaultError as fault:
        try:
            try_out(usable := _read(_copy_of(path), str(fault)))
        except DoorvaultError:
            raise fault from None
    return usable


def remember(path: Path, usable: Usable) -> None:
    """Keeps these as the last good settings, if the disk allows."""
    with suppress(OSError):
        if not (_copy_of(path).exists() and _copy_of(path).read_bytes() == usable.text.encode()):
            write_private(_copy_of(path), usable.text.encode())


def _read(path: Path, fault: str | None) -> Usable:
    text = read_text(path, limit_mb=1)
    return Usable(parse_settings(text, path), text, fault)


def _copy_of(path: Path) -> Path:
    return path.with_suffix(".last-good")
