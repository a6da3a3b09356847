"""What the commands share: the group that they belong to, the state folder, the way to the door, and a few options."""

import os
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import click

from device.command_line import SYSTEM_STATE, tell
from device.errors import DoorvaultError
from device.schema.people import PersonInfo
from device.service.connect import connect
from device.service.service import Service
from device.store.folder import Folder

T = TypeVar("T")

USER_STATE = ".local/state/doorvault"
PROGRESS_SECONDS = 10
SECTIONS = {
    "People": (
        "people enrol add amend suspend resume fob fob-pin code visitor visitors withdraw rename revoke disclose "
        "import roster"
    ),
    "The door": (
        "status log attendance unlock hold-open lock-now lockdown acknowledge group holiday open-hours keyholders clock"
    ),
    "Many doors": "site",
    "Setting up": (
        "setup init models doctor console admin token alerts backup restore device-key pair fob-format links key"
    ),
    "Trying things without hardware": "demo simulate replay",
    "Run by the installer and systemd": "run relock boot-settings",
    "For developers and researchers": "policy calibrate decide bench endure",
}


class SectionedGroup(click.Group):
    """Lists the commands under headings, the daily ones first."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(120)) for name in names.split()])


@click.group(cls=SectionedGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="doorvault")
def doorvault() -> None:
    """A fingerprint and face door controller."""


def _remember_state(ctx: click.Context, _: click.Parameter, value: Path | None) -> None:
    if value is not None:
        ctx.meta["state"] = value


state_option = click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    expose_value=False,
    callback=_remember_state,
    help=f"The state folder. Default: $DOORVAULT_STATE, else {SYSTEM_STATE} if it exists, else ~/{USER_STATE}.",
)
dpi_option = click.option(
    "--dpi", type=click.FloatRange(300, 1000), help="The fingerprints' resolution. Default: the file's tag, else 500."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def folder() -> Folder:
    named = click.get_current_context().meta.get("state") or os.environ.get("DOORVAULT_STATE")
    if named:
        return Folder(Path(named))
    return Folder(SYSTEM_STATE if SYSTEM_STATE.exists() else Path.home() / USER_STATE)


@contextmanager
def service(*, write: bool, confirm: bool = True) -> Iterator[Service]:
    """Connects to the door. Under sudo everyone is the door's own Unix user, so the log is told who they were.

    On a hub, a command that writes ends by naming the doors that have not confirmed a removal.
    """
    with connect(folder(), write=write, account=os.environ.get("SUDO_USER")) as door:
        yield door
        with suppress(DoorvaultError):  # The command itself has been carried out.
            if write and confirm and (late := door.site.unconfirmed(wait=True)):
                tell(f"Warning: not confirmed yet by {', '.join(late)}. Until then, the earlier rules apply there.")


def person_named(door: Service, name: str) -> PersonInfo:
    if person := door.people.named(name):
        return person
    raise DoorvaultError(f"there is nobody called {name}")


def progress(items: Collection[T], what: str) -> Iterator[T]:
    """A bar on a terminal. In a pipe or a log, a line now and then."""
    from tqdm import tqdm

    told = time.monotonic()
    for done, item in enumerate(tqdm(items, desc=what, leave=False, disable=None)):
        if not sys.stderr.isatty() and time.monotonic() - told > PROGRESS_SECONDS:
            tell(f"{what}: {done} of {len(items)}")
            told = time.monotonic()
        yield item
