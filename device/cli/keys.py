"""Commands that show and move the device key."""

import click

from device.cli.common import folder
from device.command_line import say, tell
from device.errors import DoorvaultError
from device.store.keys.file import PROTECTION, best_source, source_of

SOURCES = click.Choice(list(PROTECTION), case_sensitive=False)

key_option = click.option(
    "--key", "key_source", type=SOURCES, help="What holds the device key. Default: the best that is present."
)


@click.group("device-key", invoke_without_command=True)
def device_key() -> None:
    """Say what holds the device key."""
    if not click.get_current_context().invoked_subcommand:
        folder().require()
        say(PROTECTION[source_of(folder().key)])


@device_key.command()
@click.argument("source", type=SOURCES, required=False)
def move(source: str | None) -> None:
    """Move the device key, by default to the best source that is present, and erase the old copy."""
    from device.service.setup import move_key

    folder().require()
    old = source_of(folder().key)
    if source is None:
        source = best_source(tell)
        if list(PROTECTION).index(source) >= list(PROTECTION).index(old):
            raise DoorvaultError(f"nothing better is present; {PROTECTION[old]}")
    move_key(folder(), source)
    say(PROTECTION[source])
    if old == "file" != source:
        tell(
            "The bare key was overwritten, but a card can keep old blocks. To be sure, restore a backup on a new card."
        )
    if source != "file":
        tell("If this hardware dies, only a backup brings people back: see `doorvault backup setup`.")


COMMANDS = [device_key]
