"""The benchmarks of the iris, the region round it, and cancelable templates."""

from __future__ import annotations

from pathlib import Path

import click

from device.cli.bench import FOLDER, bench

eyes_option = click.option(
    "--data",
    type=FOLDER,
    metavar="DIR",
    help="Recorded images, in DIR/iris/SET/EYE and DIR/finger/SET/SUBJECT. Default: generated ones.",
)


@bench.command()
@eyes_option
@click.option("--fit", type=FOLDER, metavar="DIR", help="Write the two traits' fitted files here, as in device/traits.")
def iris(data: Path | None, fit: Path | None) -> None:
    """Measure the iris and periocular matchers, and open and attack the iris's vaults."""
    from sim.bench.traits.iris.report import report

    for section in report(data, fit):
        click.echo(section + "\n")


@bench.command()
@eyes_option
def cancelable(data: Path | None) -> None:
    """Measure revocable iris and finger templates, alone and fused."""
    from sim.bench.traits.cancelable import report

    for section in report(data):
        click.echo(section + "\n")
