"""Commands that set up and test the alerts."""

from __future__ import annotations

import typing
from typing import TYPE_CHECKING

import click

from device.cli.common import doorvault, folder, json_option, service
from device.command_line import complain, print_json, say, tell, typed_or_piped
from device.errors import DoorvaultError
from device.schema.alerts import DestinationInfo, Subject

if TYPE_CHECKING:
    from device.service.alerts import AlertSetup

LONGEST_INPUT = 8192


@doorvault.group()
def alerts() -> None:
    """Send alarms to a phone, an e-mail address or a webhook."""


@alerts.command()
@click.option("--label", default="", help="What to call it in lists, such as whose phone it is.")
@click.option("--names", is_flag=True, help="Name the person in a duress alert. By default no alert carries a name.")
@click.option(
    "--only", type=click.Choice(typing.get_args(Subject)), multiple=True, help="Send only these. Can be repeated."
)
def add(label: str, names: bool, only: tuple[Subject, ...]) -> None:
    """Add a destination. Its Apprise URL is asked for, or piped in, as it holds a password."""
    setup, url = _setup(), _read_url("The Apprise URL")
    with service(write=True) as door:
        say(f"added {_line(setup.add(door, url, label, names, only))}")
    tell("Try it with `doorvault alerts test`. From now on `doorvault links` sends it the alerts.")


@alerts.command("list")
@json_option
def list_destinations(as_json: bool) -> None:
    """List the destinations, without their URLs, and say whether any is failing."""
    found = _setup().describe()
    if as_json:
        print_json(found.as_json())
        return
    for destination in found.destinations:
        say(_line(destination))
    if found.heartbeat:
        say("a heartbeat URL is set")
    if not (found.destinations or found.heartbeat):
        tell("No alerts are set up. Add a destination with `doorvault alerts add`.")
    elif not found.running:
        tell("Nothing is being sent, because the links are not running: sudo systemctl start doorvault-links")


@alerts.command()
@click.argument("number", type=int)
def remove(number: int) -> None:
    """Remove a destination, by its number in `alerts list`."""
    with service(write=True) as door:
        _setup().remove(door, number)
    say(f"removed destination {number}")


@alerts.command()
@click.option("--remove", is_flag=True, help="Stop the heartbeat.")
def heartbeat(remove: bool) -> None:
    """Set a URL to fetch each minute while the door works. It is asked for, or piped in."""
    setup, url = _setup(), None if remove else _read_url("The heartbeat URL")
    with service(write=True) as door:
        setup.set_heartbeat(door, url)
    say("removed the heartbeat URL" if remove else "saved the heartbeat URL")


@alerts.command()
def test() -> None:
    """Send a test to each destination, and one heartbeat. It needs no daemon."""
    results = _setup().test()
    for result in results:
        if result.failure:
            complain(f"could not send to {result.to}: {result.failure}")
        else:
            say(f"sent to {result.to}")
    if any(result.failure for result in results):
        raise click.exceptions.Exit(1)


def _setup() -> AlertSetup:
    from device.service.alerts import AlertSetup

    folder().require()
    return AlertSetup(folder())


def _read_url(what: str) -> str:
    if url := typed_or_piped(what, LONGEST_INPUT, "surrogateescape").strip():
        return url
    raise DoorvaultError("give the URL on standard input")


def _line(destination: DestinationInfo) -> str:
    notes = (
        destination.label,
        destination.only and f"only {' and '.join(destination.only)}",
        destination.names and "with names",
        destination.failure and f"failing: {destination.failure}",
    )
    return "; ".join([f"{destination.number}: {destination.service}", *(str(note) for note in notes if note)])
