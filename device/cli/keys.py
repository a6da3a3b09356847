"""Commands that show and move the device key."""

import sys

import click

from device.cli.common import doorvault, folder
from device.command_line import say, tell
from device.errors import DoorvaultError
from device.store.keys.file import PROTECTION, best_source, source_of

SOURCES = click.Choice(list(PROTECTION), case_sensitive=False)

key_option = click.option(
    "--key",
    "key_source",
    type=SOURCES,
    help="What holds the device key. Default: the best that is present, but on a Pi never a file.",
)


@doorvault.group("device-key", invoke_without_command=True)
def device_key() -> None:
    """Say what holds the device key."""
    if not click.get_current_context().invoked_subcommand:
        folder().require()
        say(PROTECTION[source_of(folder().key)])


@device_key.command()
@click.argument("source", type=SOURCES, required=False)
def move(source: str | None) -> None:
    """Move the device key, by default to the best source that is present, and erase the old copy."""
    from device.setup.device_key import put_key_in

    folder().require()
    old = source_of(folder().key)
    if source is None:
        source = best_source(tell)
        if list(PROTECTION).index(source) >= list(PROTECTION).index(old):
            raise DoorvaultError(f"nothing better is present; {PROTECTION[old]}")
    put_key_in(folder(), source)


@device_key.command()
def offer() -> None:
    """If the key is in a file and a chip could hold it, ask whether to move it. The installer runs this."""
    from device.setup.device_key import offer_move

    folder().require()
    offer_move(folder(), ask=sys.stdin.isatty())
