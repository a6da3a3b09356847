"""Commands that check an installation."""

import json
import signal
from dataclasses import asdict

import click

from device.cli.common import folder, json_option
from device.command_line import say
from device.errors import DoorvaultError


@click.command()
@click.option("--wiring", is_flag=True, help="Walk through each input and output. The daemon must be stopped.")
@click.option("--wait", type=click.FloatRange(0, 600), default=30, help="With --wiring, the seconds for each step.")
@json_option
def doctor(wiring: bool, wait: float, as_json: bool) -> None:
    """Check the installation, and say how to mend it."""
    from device.doctor.checks import examine
    from device.doctor.wiring import walk
    from firmware_bridge.base import HardwareError

    for number in (signal.SIGTERM, signal.SIGHUP):  # A dropped SSH session must not leave the lock released.
        signal.signal(number, signal.default_int_handler)
    failed = []
    try:
        for finding in walk(folder(), wait) if wiring else examine(folder()):
            if as_json:
                click.echo(json.dumps(asdict(finding)))
            else:
                say(f"{finding.level.replace('fail', 'FAIL'):4}  {finding.check:11}  {finding.text}")
            if finding.level == "fail":
                failed.append(finding.check)
    except HardwareError as error:
        raise DoorvaultError(str(error)) from None
    if failed:
        raise DoorvaultError(f"to be mended: {', '.join(failed)}")


@click.command("boot-settings")
def boot_settings() -> None:
    """Print the lines that the Pi's config.txt needs for this door. The installer writes them."""
    from device.doctor.boot import lines
    from device.settings import read_settings

    click.echo("\n".join(lines(read_settings(folder().settings))))


COMMANDS = [boot_settings, doctor]
