"""The command line. Each command imports what is heavy only when it runs."""

from __future__ import annotations

import pkgutil
from importlib import import_module

import click

from device.cli.common import state_option
from device.command_line import run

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


def _accept_state(command: click.Command) -> None:
    """Gives --state to the command and to all below it, so that it can be typed anywhere on the line."""
    if not any(parameter.name == "state" for parameter in command.params):
        state_option(command)
    for subcommand in getattr(command, "commands", {}).values():
        _accept_state(subcommand)


for module in pkgutil.iter_modules(__path__):
    if module.name != "__main__":
        for command in getattr(import_module(f"{__name__}.{module.name}"), "COMMANDS", ()):
            doorvault.add_command(command)
_accept_state(doorvault)


def main() -> None:
    run(doorvault, "doorvault")
