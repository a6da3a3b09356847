"""The benchmarks behind the figures in the docs, and the fit behind the shipped policy."""

import json
from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from device.cli.calibrate import far_option, matchers_option, require_apart
from device.cli.common import doorvault, dpi_option
from device.cli.common import folder as state_folder
from device.cli.door import SIM_PACKAGES
from device.command_line import say, tell
from device.errors import DoorvaultError
from device.traits.registry import catalogue

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
PEOPLE = click.IntRange(2, 20_000)

folder_option = partial(click.option, type=FOLDER, metavar="DIR")
data_option = folder_option(
    "--data",
    help="Recorded images, in DIR/finger/SET/SUBJECT and DIR/face/SET/SUBJECT. Default: generated prints, no faces.",
)
eyes_option = folder_option(
    "--data", help="Recorded images, in DIR/iris/SET/EYE and DIR/finger/SET/SUBJECT. Default: generated ones."
)
recordings_option = folder_option("--data", help="Recordings, in DIR/TRAIT/SET/SUBJECT. Default: generated ones.")
fit_option = folder_option("--fit", type=NEW_FOLDER, help="Write the fitted densities to DIR/TRAIT/matcher.json.")
crowd_option = click.option(
    "--crowd", type=OUTPUT, metavar="FILE", help="Keep the generated people here for next time."
)
sample_option = click.option(
    "--sample", type=click.IntRange(2), metavar="N", help="For a quicker run, let only N people of each set visit."
)


@doorvault.group()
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
@click.option(
    "--strangers", type=click.IntRange(2), metavar="N", help="Let only N people of each set come as strangers too."
)
@dpi_option
def door(
    data: Path | None,
    people: tuple[int, ...],
    crowd: Path | None,
    sample: int | None,
    strangers: int | None,
    dpi: float | None,
) -> None:
    """Decide whole visits by owners, and by strangers with a photo."""
    from sim.bench.door.visits import report

    _print(report(data, people, crowd, dpi, sample, strangers))


@bench.command()
@click.option("--doors", type=click.IntRange(3, 1000), default=50, show_default=True)
@click.option("--people", type=click.IntRange(110, 100_000), default=10_000, show_default=True)
@click.option("--revocations", type=click.IntRange(1, 1000), default=100, show_default=True, help="For each figure.")
@click.option("--cluster", is_flag=True, help="Use three NATS servers, and kill one.")
def site(doors: int, people: int, revocations: int, cluster: bool) -> None:
    """Time how a site's changes spread, with a process for each door. Needs nats-server."""
    from sim.bench.site.report import report

    _print(report(doors, people, revocations, cluster, tell))


@bench.command()
@data_option
@click.option("--json", "as_json", is_flag=True, help="Print only the strengths, as a line of JSON for each row.")
@click.option("--plot", type=OUTPUT, metavar="PLOT.png", help="Also plot how often vaults open against their strength.")
@dpi_option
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
def speed(
    data: Path | None, people: tuple[int, ...], crowd: Path | None, sample: int | None, dpi: float | None
) -> None:
    """Time recognition beside NBIS, and the daemon on simulated hardware."""
    from sim.bench.door.speed import report

    _print(report(data, people, crowd, dpi, sample))


@bench.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@folder_option("--models", help="Use the face models in DIR. Default: dlib's two, from the [sim] extra.")
def face(folder: Path, models: Path | None) -> None:
    """Measure the face's speed, accuracy and helper data on DIR/SET/SUBJECT/IMAGE."""
    from sim.bench.traits.face import report

    click.echo(report(folder, models))


@bench.command("side-light")
@click.argument("folder", metavar="DIR", type=FOLDER)
def side_light(folder: Path) -> None:
    """Measure faces lit from one side, on DIR/SUBJECT/IMAGE, with the state folder's models."""
    from sim.bench.traits.side_light import report

    click.echo(report(folder, state_folder().models))


@bench.command()
@click.argument("live", metavar="LIVE_DIR", type=FOLDER)
@click.argument("spoof", metavar="SPOOF_DIR", type=FOLDER)
@click.option("--json", "as_json", is_flag=True, help="Print the share of each folder's faces that is judged live.")
def liveness(live: Path, spoof: Path, as_json: bool) -> None:
    """Try the state folder's liveness check on frames of real people, and on frames of their pictures."""
    from sim.bench.traits.liveness import judge_folders

    tallies = dict(zip(("live", "spoof"), judge_folders(state_folder().models, live, spoof), strict=True))
    for name, tally in tallies.items():
        (tell if as_json else say)(f"{name}: {tally}")
    if as_json:
        click.echo(json.dumps({name: tally.share for name, tally in tallies.items()}))


@bench.command()
@click.argument("data", metavar="DIR", type=FOLDER)
@click.option("-o", "--output", type=OUTPUT, metavar="POLICY.json", required=True)
def policy(data: Path, output: Path) -> None:
    """Fit a policy as the shipped one was, and check its tails on what the fit left out."""
    from sim.bench.fusion.shipped_policy import calibrate

    fitted, check = calibrate(data)
    output.write_text(fitted.model_dump_json(exclude_defaults=True) + "\n")
    click.echo(check)


@bench.command()
@eyes_option
@folder_option("--fit", help="Write the two traits' fitted files here, as in device/traits.")
def iris(data: Path | None, fit: Path | None) -> None:
    """Measure the iris and periocular matchers, and open and attack the iris's vaults."""
    from sim.bench.traits.iris.report import report

    _print(report(data, fit))


@bench.command()
@eyes_option
def cancelable(data: Path | None) -> None:
    """Measure revocable iris and finger templates, alone and fused."""
    from sim.bench.traits.cancelable import report

    _print(report(data))


@bench.command()
@recordings_option
@fit_option
def hand(data: Path | None, fit: Path | None) -> None:
    """Measure the palm and the veins, and attack the palm's vault."""
    from sim.bench.traits.hand.report import report

    _print(report(data, fit))


@bench.command()
@recordings_option
@fit_option
def motion(data: Path | None, fit: Path | None) -> None:
    """Measure gait on rendered walkers, activity, and what their syndromes and keys hide."""
    from sim.bench.traits.motion import report

    _print(report(data, fit))


@bench.command()
@recordings_option
def features(data: Path | None) -> None:
    """Fuse veins, palm and eye at the level of features, by Gabor filters, LBP and PCA."""
    from sim.bench.papers.feature_fusion import report

    _print(report(data))


@bench.command()
@click.argument("scores", metavar="[SCORES.csv]", type=Path, required=False)
@click.option("-o", "--output", type=OUTPUT, metavar="REPORT.html", default="fusion.html", show_default=True)
@far_option
@click.option("--splits", type=click.IntRange(2, 200), help="Default: 20, or 5 of generated scores.")
@matchers_option
def fusion(scores: Path | None, output: Path, far: float | None, splits: int | None, matchers: list[str]) -> None:
    """Compare every fusion rule on random halves of a score file, or of generated scores."""
    from device.inputs.scores import read_scores
    from sim.bench.fusion.report import page, tables
    from sim.bench.fusion.rules import generated, measure, supported_rate

    require_apart(output, scores)
    table, splits = (read_scores(scores, matchers), splits or 20) if scores else (generated(), splits or 5)
    source = (
        f"{scores.name if scores else 'Generated scores, which say nothing of real matchers'}: "
        f"{table.genuine.sum():,} genuine and {(~table.genuine).sum():,} impostor rows, {splits} half splits."
    )
    results = measure(table, far or supported_rate(table), splits)
    say(source)
    for section in tables(results):
        for line in ["", *str(section).splitlines()]:
            say(line)
    output.write_text(page(results, table, source), "utf-8")
    tell(f"The report is in {output}.")


def _print(sections: Iterable[str]) -> None:
    for section in sections:
        click.echo(section + "\n")
