"""The benchmark of the fusion rules."""

from __future__ import annotations

from pathlib import Path

import click

from device.cli.bench import OUTPUT, bench
from device.cli.calibrate import far_option, matchers_option, require_apart
from device.cli.common import state_option
from device.command_line import say, tell


@bench.command()
@click.argument("scores", metavar="[SCORES.csv]", type=Path, required=False)
@click.option("-o", "--output", type=OUTPUT, metavar="REPORT.html", default="fusion.html", show_default=True)
@far_option
@click.option("--splits", type=click.IntRange(2, 200), help="Default: 20, or 5 of generated scores.")
@matchers_option
@state_option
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
