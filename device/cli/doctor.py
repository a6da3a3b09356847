"""Commands that check an installation."""

import json
import os
import signal
import tempfile
from dataclasses import asdict
from pathlib import Path

import click

from device.cli.common import doorvault, folder, json_option
from device.command_line import say
from device.errors import DoorvaultError, shown_to_user
from device.settings import read_settings


@doorvault.command()
@click.option("--wiring", is_flag=True, help="Walk through each input and output. The daemon must be stopped.")
@click.option("--wait", type=click.FloatRange(0, 600), default=30, help="With --wiring, the seconds for each step.")
@click.option(
    "--report",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Write a file without personal data to send with a bug, and print its path. - is standard output.",
)
@json_option
def doctor(wiring: bool, wait: float, report: str | None, as_json: bool) -> None:
    """Check the installation, and say how to mend it."""
    if report is not None:
        if wiring:
            raise click.UsageError("a report asks no questions; leave --wiring out")
        _write_report(report)
        return
    from device.doctor.checks import examine
    from device.doctor.wiring import walk
    from firmware_bridge.base import HardwareError

    for number in (signal.SIGTERM, signal.SIGHUP):  # A dropped SSH session must not leave the lock released.
        signal.signal(number, signal.default_int_handler)
    failed = []
    with shown_to_user(HardwareError):
        for finding in walk(folder(), wait) if wiring else examine(folder()):
            if as_json:
                click.echo(json.dumps(asdict(finding)))
            else:
                say(str(finding))
            if finding.level == "fail":
                failed.append(finding.check)
    if failed:
        raise DoorvaultError(f"to be mended: {', '.join(failed)}")


def _write_report(name: str) -> None:
    """It succeeds whatever the checks find, since a report is wanted most when they fail."""
    from device.doctor.report import report

    text = json.dumps(report(folder()), indent=2, ensure_ascii=False)
    if name == "-":
        click.echo(text)
        return
    if not name:
        descriptor, name = tempfile.mkstemp(prefix="doorvault-report-", suffix=".json")
        os.close(descriptor)
    elif Path(name).exists():
        raise DoorvaultError(f"{name} already exists; name a new file")
    Path(name).write_text(f"{text}\n", "utf-8")
    Path(name).chmod(0o644)  # It belongs to the door's user, and whoever ran sudo must be able to send it.
    say(name)


@doorvault.command("boot-settings")
def boot_settings() -> None:
    """Print the lines that the Pi's config.txt needs for this door. The installer writes them."""
    from device.doctor.boot import lines

    click.echo("\n".join(lines(read_settings(folder().settings))))
