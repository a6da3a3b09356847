"""Fitting a policy to any matchers' scores, and deciding by it. Neither needs a door."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.common import doorvault
from device.command_line import tell
from device.errors import DoorvaultError
from device.files import read_bytes
from device.fusion.names import IDENTIFICATION, VERIFICATION

if TYPE_CHECKING:
    from device.fusion.comparisons import Comparisons
    from device.fusion.policy import Policy

RATE = click.FloatRange(1e-15, 1, max_open=True)
LONGEST_SECONDS = 300


def _names(_: click.Context, __: click.Parameter, text: str | None) -> list[str]:
    return list(dict.fromkeys(name.strip().casefold() for name in text.split(","))) if text else []


def _seconds(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    costs = {}
    for name, _equals, value in (pair.rpartition("=") for text in texts for pair in text.split(",")):
        costs[name.strip().casefold()] = seconds = click.FLOAT(value)
        if not (name and 0 < seconds <= LONGEST_SECONDS):
            raise click.BadParameter(f"write it as face=0.5, above 0 and at most {LONGEST_SECONDS}")
    return costs


def _real(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value != value:
        raise click.BadParameter("it must be a number")
    return value


rate_option = partial(click.option, "--far", type=RATE, callback=_real)
far_option = rate_option(help="The false-accept rate for one comparison: 0.0001 is 0.01%.")
matchers_option = click.option("--matchers", metavar="A,B", callback=_names, help="Use only these. Default: all.")
seconds_option = click.option(
    "--seconds", metavar="NAME=S", multiple=True, callback=_seconds, help="What a matcher costs the tree and SPRT."
)
cost_option = click.option(
    "--false-accept-cost",
    type=click.FloatRange(0, 2, min_open=True, max_open=True),
    callback=_real,
    help="For chair-varshney. A false reject costs 2 less this. The false-accept rate still holds.",
)
output_option = click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), metavar="POLICY.json", required=True
)


@doorvault.command()
@click.argument("scores", metavar="SCORES.csv", type=Path)
@click.option("--rule", type=click.Choice([*VERIFICATION, *IDENTIFICATION]), default="tree", show_default=True)
@far_option
@output_option
@matchers_option
@seconds_option
@click.option("--depth", type=click.IntRange(1, 6), help="The most matchers that the tree may ask.")
@click.option("--failure", type=float, multiple=True, help="A value that stands for no score. Most are found unaided.")
@click.option("--trait", metavar="A,B", multiple=True, help="For mcw-ds: matchers of one trait. Can be repeated.")
@cost_option
@click.option("--closed-set", is_flag=True, help="For identification: always name someone. Takes the place of --far.")
def calibrate(
    scores: Path,
    rule: str,
    far: float | None,
    output: Path,
    matchers: list[str],
    seconds: dict[str, float],
    depth: int | None,
    failure: tuple[float, ...],
    trait: tuple[str, ...],
    false_accept_cost: float | None,
    closed_set: bool,
) -> None:
    """Fit a fusion rule to columns probe, reference, and one for each matcher."""
    if closed_set == (far is not None) or (closed_set and rule not in IDENTIFICATION):
        raise DoorvaultError("give --far, or for an identification rule either --far or --closed-set")
    if len(failure) > 4 or not all(abs(value) < 1e100 for value in failure):
        raise DoorvaultError("--failure takes a finite number, at most four times")
    require_fitting(rule, false_accept_cost)
    require_apart(output, scores)
    from device.fusion.fitting.calibrate import calibrate
    from device.fusion.fitting.training import Choices
    from device.inputs.scores import read_scores

    table = read_scores(scores, matchers, tell)
    traits = [[name.strip().casefold() for name in text.split(",")] for text in trait]
    require_known([*seconds, *(name for names in traits for name in names)], table.matchers)
    policy = calibrate(table, rule, far or 1.0, Choices(seconds, depth, failure, traits, false_accept_cost, closed_set))
    write_policy(output, policy)
    _report(policy, table)


@doorvault.command()
@click.argument("path", metavar="POLICY.json", type=Path)
@click.argument("scores", metavar="SCORES.csv", type=Path)
@rate_option(help="For a policy that holds several rates. Default: its most lenient.")
def decide(path: Path, scores: Path, far: float | None) -> None:
    """Print accept and asked for each row."""
    from device.inputs.scores import read_scores

    policy = read_policy(path)
    if not (point := policy.operating_point(far or float("inf"))):
        raise DoorvaultError(f"the policy's strictest rate is {min(point.far for point in policy.operating_points):g}")
    table = read_scores(scores, policy.columns(point))
    accepted, asked = policy.decide(point, table)
    rows = (f"{int(accept)},{count}" for accept, count in zip(accepted.tolist(), asked.tolist(), strict=True))
    click.echo("\n".join(["accept,asked", *rows]))


def read_policy(path: Path) -> Policy:
    from device.fusion.policy import LIMIT_MB, Policy

    return Policy.parse(read_bytes(path, LIMIT_MB))


def write_policy(path: Path, policy: Policy) -> None:
    text = policy.dump()
    policy.parse(text)  # What could not be read again must not replace a good file.
    path.write_text(text, "utf-8")


def require_fitting(rule: str, false_accept_cost: float | None) -> None:
    if false_accept_cost and rule != "chair-varshney":
        raise DoorvaultError("--false-accept-cost is for the rule chair-varshney")
    if not find_spec("sklearn"):
        raise DoorvaultError('fitting needs scikit-learn: pip install ".[fit]"')


def require_apart(output: Path, scores: Path | None) -> None:
    if scores and output.exists() and scores.exists() and output.samefile(scores):
        raise DoorvaultError(f"{output} holds the scores; name another file for the output")


def require_known(names: Iterable[str], known: list[str]) -> None:
    if unknown := set(names) - set(known):
        raise DoorvaultError(f"there is no matcher called {min(unknown)}; there are {', '.join(known)}")


def _report(policy: Policy, table: Comparisons) -> None:
    """What was read into the columns, so that a wrong guess is seen."""
    for name in table.matchers:
        if not (matcher := policy.matchers.get(name)):
            tell(f"{name}: left out, as it has too few scores or all are alike")
            continue
        marks = [f"{mark:g}" for mark in matcher.failures if (table.columns[name] == mark).any()]
        kind = "a distance" if matcher.warp and matcher.warp.scale < 0 else "a similarity"
        tell(f"{name}: {kind}" + (f"; {' or '.join(marks)} marks a failure" if marks else ""))
    accepted, asked = policy.decide(policy.operating_points[0], table)
    genuine = table.genuine
    tell(
        f"On these same rows, {policy.rule} accepts {accepted[genuine].mean():.1%} of {genuine.sum():,} genuine, "
        f"asking {asked[genuine].mean():.2f} matchers on average, "
        f"and {accepted[~genuine].sum():,} of {(~genuine).sum():,} impostors."
    )
