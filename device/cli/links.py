"""Commands for MQTT and the Prometheus endpoint."""

import click

from device.cli.common import doorvault, folder
from device.command_line import say, tell, typed_or_piped
from device.errors import DoorvaultError
from device.settings import read_settings


@doorvault.group(invoke_without_command=True)
def links() -> None:
    """Run the links that are set up: alerts, MQTT and the Prometheus endpoint."""
    if not click.get_current_context().invoked_subcommand:
        from device.links.process import run

        run(folder())


@links.command()
@click.option("--remove", is_flag=True, help="Forget the password.")
def password(remove: bool) -> None:
    """Set the password for the MQTT broker. It is asked for, or piped in, and is not backed up."""
    from device.links.mqtt.files import LONGEST_PASSWORD, Files

    folder().require()
    text = None if remove else typed_or_piped("Password", 8 * LONGEST_PASSWORD, "surrogateescape").rstrip("\r\n")
    Files(folder()).set_password(text)
    say("removed" if remove else "saved")
    tell("It is used from the next connection. `doorvault links check` tries it.")


@links.command()
def check() -> None:
    """Try the connection to the MQTT broker. Nothing is published."""
    from device.links.mqtt import link

    if not (settings := read_settings(folder().settings).mqtt):
        raise DoorvaultError(f"{folder().settings} has no [mqtt]")
    link.check(folder(), settings)
    say(f"{settings.host} accepts the connection, {'over TLS' if settings.tls else 'which is not encrypted'}")
