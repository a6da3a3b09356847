"""The benchmarks behind the figures in the docs, and the fit behind the shipped policy."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

import click

from device.cli.common import dpi_option, state_option
from device.cli.door import SIM_PACKAGES
from device.command_line import tell
from device.errors import DoorvaultError
from device.traits.registry import catalogue

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
PEOPLE = click.IntRange(2, 20_000)

data_option = click.option(
    "--data",
    type=FOLDER,
    metavar="DIR",
    help="Recorded images, in DIR/finger/SET/SUBJECT and DIR/face/SET/SUBJECT. Default: generated prints, no faces.",
)
crowd_option = click.option(
    "--crowd", type=OUTPUT, metavar="FILE", help="Keep the generated people here for next time."
)
sample_option = click.option(
    "--sample", type=click.IntRange(2), metavar="N", help="For a quicker run, let only N people of each set visit."
)


@click.group()
@state_option
def bench() -> None:
    """Measure accuracy, speed and the vault's strength."""
    if not all(map(find_spec, SIM_PACKAGES)):
        raise DoorvaultError('the benchmarks need the simulator\'s packages: pip install ".[sim]"')


@bench.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--trait", type=click.Choice([*catalogue(), "finger2"], case_sensitive=False), default="finger")
@click.option("--scores", type=OUTPUT, metavar="OUT.csv", required=True, help="Receives probe,reference,score.")
@click.option("--peer", is_flag=True, help="Score fingers with NBIS instead.")
@dpi_option
@state_option
def matcher(folder: Path, trait: str, scores: Path, peer: bool, dpi: float | None) -> None:
    """Compare every pair of DIR/SUBJECT/IMAGE once, on plain templates."""
    from sim.bench.common.pairs import comparer, score_pairs

    click.echo(score_pairs(folder, comparer(trait, peer), dpi, scores, tell))


@bench.command()
@click.argument("scores", metavar="SCORES.csv...", type=Path, nargs=-1, required=True)
@click.option("-o", "--output", type=OUTPUT, metavar="PLOT.png", required=True)
def det(scores: tuple[Path, ...], output: Path) -> None:
    """Plot the DET curves of files from `bench matcher`."""
    from sim.bench.common.pairs import plot_det

    plot_det(scores, output)


@bench.command()
@data_option
@click.option("--people", type=PEOPLE, multiple=True, default=[40], show_default=True, help="Can be repeated.")
@crowd_option
@sample_option
@dpi_option
@state_option
def door(data: Path | None, people: tuple[int, ...], crowd: Path | None, sample: int | None, dpi: float | None) -> None:
    """Decide whole visits by owners, and by strangers with a photo."""
    from sim.bench.door.visits import report

    _print(report(data, people, crowd, dpi, sample))


@bench.command()
@data_option
@click.option("--json", "as_json", is_flag=True, help="Print only the strengths, as a line of JSON for each row.")
@click.option("--plot", type=OUTPUT, metavar="PLOT.png", help="Also plot how often vaults open against their strength.")
@dpi_option
@state_option
def vault(data: Path | None, as_json: bool, plot: Path | None, dpi: float | None) -> None:
    """Attack the vaults as someone who has the device and its key."""
    from sim.bench.vault.report import VaultBench

    if plot and not plot.parent.is_dir():
        raise DoorvaultError(f"{plot.parent}: there is no such folder")
    attacked = VaultBench(data, dpi)
    if as_json:
        click.echo("\n".join(attacked.json_lines()))
    else:
        _print(attacked.tables())
    if plot:
        attacked.plot(plot)


@bench.command()
@data_option
@dpi_option
@state_option
def updating(data: Path | None, dpi: float | None) -> None:
    """Decide the same visits with and without templates that follow change."""
    from sim.bench.door.updating import report

    click.echo(report(data, dpi))


@bench.command()
@data_option
@click.option("--people", type=PEOPLE, multiple=True, default=[10, 100, 1000, 10_000], show_default=True)
@crowd_option
@sample_option
@dpi_option
@state_option
def speed(
    data: Path | None, people: tuple[int, ...], crowd: Path | None, sample: int | None, dpi: float | None
) -> None:
    """Time recognition beside NBIS, and the daemon on simulated hardware."""
    from sim.bench.door.speed import report

    _print(report(data, people, crowd, dpi, sample))


@bench.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
def face(folder: Path) -> None:
    """Measure the face's speed, accuracy and helper data on DIR/SET/SUBJECT/IMAGE."""
    from sim.bench.traits.face import report

    click.echo(report(folder))


@bench.command()
@click.argument("data", metavar="DIR", type=FOLDER)
@click.option("-o", "--output", type=OUTPUT, metavar="POLICY.json", required=True)
def policy(data: Path, output: Path) -> None:
    """Fit a policy as the shipped one was, and check its tails on what the fit left out."""
    from sim.bench.fusion.shipped_policy import calibrate

    fitted, check = calibrate(data)
    output.write_text(fitted.model_dump_json(exclude_defaults=True) + "\n")
    click.echo(check)


def _print(sections: Iterable[str]) -> None:
    for section in sections:
        click.echo(section + "\n")


COMMANDS = [bench]
