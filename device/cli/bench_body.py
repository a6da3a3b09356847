"""The benchmarks of the hand, of motion, and of fusion at the level of features."""

from __future__ import annotations

from pathlib import Path

import click

from device.cli.bench import FOLDER, bench

data_option = click.option(
    "--data", type=FOLDER, metavar="DIR", help="Recordings, in DIR/TRAIT/SET/SUBJECT. Default: generated ones."
)
fit_option = click.option(
    "--fit",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the fitted densities to DIR/TRAIT/matcher.json.",
)


@bench.command()
@data_option
@fit_option
def hand(data: Path | None, fit: Path | None) -> None:
    """Measure the palm and the veins, and attack the palm's vault."""
    from sim.bench.traits.hand.report import report

    click.echo("\n\n".join(report(data, fit)))


@bench.command()
@data_option
@fit_option
def motion(data: Path | None, fit: Path | None) -> None:
    """Measure gait on rendered walkers, activity, and what their syndromes and keys hide."""
    from sim.bench.traits.motion import report

    click.echo("\n\n".join(report(data, fit)))


@bench.command()
@data_option
def features(data: Path | None) -> None:
    """Fuse veins, palm and eye at the level of features, by Gabor filters, LBP and PCA."""
    from sim.bench.papers.feature_fusion import report

    click.echo("\n\n".join(report(data)))
