"""Calibrating a door to its own sensor and people."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli import calibrate
from device.cli.common import doorvault, json_option, service
from device.command_line import say, tell
from device.errors import DoorvaultError
from device.fusion.names import VERIFICATION
from device.schema.decisions import PolicyInForce
from device.service.policy import shipped_policy

if TYPE_CHECKING:
    from device.fusion.comparisons import Comparisons
    from device.fusion.density import Matcher
    from device.fusion.policy import Policy

PHOTO_RATE = 1e-4  # a visit, with the right photograph and a stranger's finger

scores_argument = click.argument("scores", metavar="[SCORES.csv]", type=Path, required=False)
policy_argument = click.argument("path", metavar="POLICY.json", type=Path)


@doorvault.group()
def policy() -> None:
    """Fit, compare and switch the rule that decides visits."""


@policy.command()
@json_option
def show(as_json: bool) -> None:
    """The policy in force."""
    in_force, door = _in_force()
    room = int(max(door.fingers, 1) * door.rate / in_force.reach)
    facts = {key: getattr(door, key) for key in ("rule", "source", "previous", "far", "fingers", "rate", "reached")}
    if as_json:
        click.echo(json.dumps(facts | {"fitted_on": in_force.fitted_on, "most_fingers": room}))
        return
    say(f"Rule: {in_force.rule}, from {door.source or 'the shipped policy'}")
    say(f"Fitted on: {in_force.fitted_on}")
    say(f"Rate: {door.far:g} a visit, so {door.rate:.2g} a comparison with {door.fingers:,} fingers enrolled")
    say(f"Reach: {in_force.reach:.2g} a comparison, by extrapolation, which is enough for {room:,} fingers")
    if in_force.reach > door.rate:
        say(f"That is not enough, so {'a tree decides instead' if door.reached else 'every finger is refused'}.")


@policy.command()
@scores_argument
@click.option("--rule", type=click.Choice(VERIFICATION), default="tree", show_default=True)
@calibrate.output_option
@calibrate.matchers_option
@calibrate.seconds_option
@calibrate.cost_option
def fit(
    scores: Path | None,
    rule: str,
    output: Path,
    matchers: list[str],
    seconds: dict[str, float],
    false_accept_cost: float | None,
) -> None:
    """Fit a policy for this door, and compare it with the one in force. The door does not change.

    Without a file, it is fitted to the scores that the door has logged.
    """
    calibrate.require_fitting(rule, false_accept_cost)
    calibrate.require_apart(output, scores)
    from device.fusion.fitting import site
    from device.fusion.fitting.training import Choices

    shipped, (in_force, door) = shipped_policy(), _in_force()
    calibrate.require_known([*matchers, *seconds], list(shipped.matchers))
    if table := _read(scores) if scores else None:
        densities = site.from_scores(table, shipped)
        fitted_on = f"{table.genuine.sum():,} genuine and {(~table.genuine).sum():,} impostor comparisons"
    else:
        with service(write=False) as connection:
            gathered = connection.policy.gathered_scores()
        judge = in_force.decision_rule(max(door.rate, in_force.reach))
        assert judge
        densities = site.from_use(gathered.scores, gathered.weak, in_force, judge, shipped)
        fitted_on = f"{len(gathered.scores['finger']):,} visits to this door"
    asked, choices = ["finger", *(matchers or densities)], Choices(seconds, false_accept_cost=false_accept_cost)
    fitted = site.fit_door(rule, densities, asked, choices, shipped, f"{fitted_on}, and the shipped policy", table)
    if rule == "quality-lr":
        tell("The door gives its rules no quality, so this one decides as product-lr does.")
    _compare(in_force, fitted, door.rate, table)
    calibrate.write_policy(output, fitted)


@policy.command()
@policy_argument
@scores_argument
def compare(path: Path, scores: Path | None) -> None:
    """Set a policy beside the one in force, at this door's rate."""
    candidate, (in_force, door) = calibrate.read_policy(path), _in_force()
    _compare(in_force, candidate, door.rate, _read(scores) if scores else None)


@policy.command()
@policy_argument
def use(path: Path) -> None:
    """Check a policy and put it in force, at once."""
    text = calibrate.read_policy(path).dump().encode()
    with service(write=True) as connection:
        say(f"The door now decides by {connection.policy.use(text)}. `doorvault policy back` undoes this.")


@policy.command()
@click.option("--shipped", is_flag=True, help="Go all the way back to the shipped policy.")
def back(shipped: bool) -> None:
    """Go back to the policy before this one."""
    with service(write=True) as connection:
        say(f"The door is back on {connection.policy.revert(shipped)}.")


def _in_force() -> tuple[Policy, PolicyInForce]:
    from device.fusion.policy import Policy

    with service(write=False) as connection:
        door = connection.policy.in_force()
    return Policy.parse(door.text) if door.text else shipped_policy(), door


def _read(path: Path) -> Comparisons:
    """With a column for each of the door's matchers, empty where the file has none."""
    import numpy as np

    from device.inputs.scores import read_scores

    table, names = read_scores(path), list(shipped_policy().matchers)
    if "score" in table.columns:
        raise DoorvaultError(f"{path}: name each column of scores for its matcher: {', '.join(names)}")
    calibrate.require_known(table.columns, names)
    table.columns.update({name: np.full(len(table), np.nan) for name in names if name not in table.columns})
    return table


def _compare(in_force: Policy, candidate: Policy, rate: float, table: Comparisons | None) -> None:
    from device.fusion.forecast import vet

    vet(candidate, shipped_policy(), rate)
    truth = shipped_policy().matchers | candidate.matchers
    columns = [_figures(in_force, truth, rate, table), _figures(candidate, truth, rate, table)]
    say(f"At {rate:.2g} a comparison. Owners and strangers are simulated from the candidate's densities.")
    say(f"{'':<46}{'In force':>16}{'Candidate':>16}")
    for label in columns[1]:
        say(f"{label:<46}" + "".join(f"{column.get(label, '-'):>16}" for column in columns))
    _check_floor(truth["finger"])


def _figures(policy: Policy, truth: dict[str, Matcher], rate: float, table: Comparisons | None) -> dict[str, str]:
    from device.fusion.forecast import false_accepts, forecast, strangers_before

    figures = {"Rule": policy.rule}
    if not (point := policy.operating_point(rate)) or set(point.columns) - set(truth):
        return figures
    seen = forecast(policy, point, truth)
    figures |= {
        "Owners accepted, once their vault is open": f"{seen.accepted:.1%}",
        "  on one touch alone": f"{seen.at_once:.1%}",
        "  at worst, with no face or second finger": f"{seen.worst:.1%}",
        "Seconds asked of an owner": f"{seen.seconds:.1f}",
        "Strangers accepted (extrapolated)": f"{false_accepts(point, strangers_before(policy, truth)):.1e}",
    }
    if table:
        accepted, _ = policy.decide(point, table)
        for label, rows in (("Genuine", table.genuine), ("Impostor", ~table.genuine)):
            figures[f"{label} rows of the file accepted"] = f"{accepted[rows].sum():,} of {rows.sum():,}"
    return figures


def _check_floor(finger: Matcher) -> None:
    """The floor is the code's and not the policy's, so a sensor with a heavier tail can only be reported."""
    from device.fusion.forecast import FIRST
    from device.fusion.simulate import strangers
    from device.recognition.attempt import comparison_rate
    from device.traits.finger.trait import FingerTrait

    drawn = strangers({FIRST: finger}, FIRST)
    reaching, allowed = drawn.rate(drawn.rows.scores[FIRST] >= FingerTrait.floor), comparison_rate(PHOTO_RATE, 2)
    if reaching > allowed:
        tell(
            f"Warning: by extrapolation, {reaching:.1e} of strangers' touches reach the finger's floor, where "
            f"{allowed:.0e} is allowed. A photograph helps a stranger more at this door; consider the strict profile."
        )
