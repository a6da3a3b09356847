"""The command line. Each command imports what is heavy only when it runs."""

import pkgutil
from importlib import import_module

import click

from device.cli.common import doorvault, state_option
from device.command_line import run


def _accept_state(command: click.Command) -> None:
    """Gives --state to the command and to all below it, so that it can be typed anywhere on the line."""
    state_option(command)
    for subcommand in getattr(command, "commands", {}).values():
        _accept_state(subcommand)


for module in pkgutil.iter_modules(__path__):
    if module.name != "__main__":
        import_module(f"{__name__}.{module.name}")  # Each module adds its commands to `doorvault`.
_accept_state(doorvault)


def main() -> None:
    run(doorvault, "doorvault")
