"""The long runs of the real daemon on simulated hardware."""

import click

from device.cli.common import doorvault
from device.command_line import say, tell

seed_option = click.option("--seed", default=0, show_default=True, help="For the choice of acts, visitors and faults.")


@doorvault.group()
def endure() -> None:
    """Put the real daemon through a long trial on the simulator, in a temporary state folder. Needs the sim extra."""


@endure.command()
@click.option("--count", type=click.IntRange(1), default=200, show_default=True)
@seed_option
def kills(count: int, seed: int) -> None:
    """Kill it while it enrols, revokes and unlocks, and check the store and the lock each time."""
    from sim.endurance.kills import run

    for name, figure in run(count, seed, tell).items():
        say(f"{name}: {figure}")


@endure.command()
@click.option("--visits", type=click.IntRange(1), default=10_000, show_default=True)
@seed_option
def soak(visits: int, seed: int) -> None:
    """Send it visitors and faults, and watch for a wrong grant, a hang or growing memory."""
    from sim.endurance.soak import run

    for name, figure in run(visits, seed, tell).items():
        say(f"{name}: {figure}")


@endure.command()
@click.option("--steps", type=click.IntRange(1), default=500, show_default=True)
@click.option("--doors", type=click.IntRange(1, 200), default=4, show_default=True)
@seed_option
def site(steps: int, doors: int, seed: int) -> None:
    """Cut cables and kill a site's processes during changes, in network namespaces of its own. Needs root."""
    from sim.endurance.site_faults import run

    for name, figure in run(steps, doors, seed, tell).items():
        say(f"{name}: {figure}")
