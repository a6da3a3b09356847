"""Commands that release a person's key, pair an access panel, and clear the duress alarm."""

import math
import sys
import time
from pathlib import Path

import click

from device.cli.common import doorvault, dpi_option, person_named, service
from device.cli.samples import ImageLists, images_options, read_files
from device.command_line import ask_unseen, say, tell
from device.errors import DoorvaultError
from device.schema.events import Kind, LogQuery
from device.schema.samples import primary_trait
from device.service.enrolment.traits import about
from device.waiting import poll

PAIRING_PATIENCE = 10.0  # seconds for a panel to connect, once it has the key


@doorvault.command(cls=ImageLists)
@click.argument("name")
@click.option("--for", "purpose", metavar="PURPOSE", help="Print a separate key for this use, such as luks.")
@images_options(finger="One or two touches.", finger2="A touch of the second finger.", face="A picture of the face.")
@dpi_option
def key(name: str, purpose: str | None, dpi: float | None, **files: list[Path]) -> None:
    """Print NAME's secret in hex, if they are accepted from image files or, with none given, at the sensors."""
    if purpose == "":
        raise click.UsageError("--for is empty; name a purpose, or leave it out to get the secret itself")
    samples = read_files(files, dpi)
    # The folder is not locked during a prompt or a wait, which would keep the daemon from starting.
    with service(write=False) as door:
        person = person_named(door, name)
        pin = ask_unseen("The PIN") if person.pin else None
        wait = door.keys.wait(person.id)
    if wait:
        tell(f"Too many refusals in a row: waiting {math.ceil(wait)} s.")
        time.sleep(wait + 0.1)
    with service(write=True) as door:
        if not samples:
            tell(about(primary_trait(person.traits)).prompt)
        secret = door.keys.release(person.id, "key", purpose or "", samples, pin)
    # To cryptsetup, a newline at the end would be part of the key.
    click.echo(secret.hex(), nl=sys.stdout.isatty())


@doorvault.command()
@click.option("--key", "typed", is_flag=True, help="Ask for a key of 32 hex digits, which the panel is given too.")
def pair(typed: bool) -> None:
    """Share a Secure Channel key with the access panel. Without --key, the panel sets one within two minutes."""
    try:
        chosen = bytes.fromhex(ask_unseen("The key").replace(":", "")) if typed else None
    except ValueError:
        raise DoorvaultError("a key is written as 32 hex digits") from None
    with service(write=True) as door:
        mark = door.log.before_last(0)
        door.lock.pair(chosen)
        if not typed:
            tell("Answering to the default key. Tell the panel to set a key on this reader now.")
        while door.lock.status().panel == "pairing":
            time.sleep(0.2)
        if not door.log.read(LogQuery(after=mark, kinds=(Kind.PAIRED,))):
            raise DoorvaultError("the panel set no key in time; any earlier key is still in force")
        connected = poll(lambda: door.lock.status().panel == "secure", PAIRING_PATIENCE, pause=0.2)
        say("paired, and connected" if connected else "paired; the panel has not connected with the key yet")


@doorvault.command()
def acknowledge() -> None:
    """Clear the duress alarm."""
    with service(write=True) as door:
        door.lock.acknowledge()
    say("the duress alarm is cleared")
