"""The virtual door's routes, and the demo's sign-in link."""

import itertools
import re
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from flask import Blueprint, abort, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from device.console.context import console, door
from device.console.guards import allow, signed_in
from device.console.people_api import own_enrolment
from device.console.repeats import acts_once
from device.errors import DoorvaultError
from device.schema.decisions import TreeNode, TreeStep
from sim.demo.virtual_door.visits import FINGERS, FOB, SIGHTS, SPARE_FINGERS, TOUCHES, VISITORS, Choice, Outcome, Visits

KEPT_VISITS = 20


@dataclass(frozen=True, repr=False)
class Owner:
    """The demo's account. `key` is the secret in the link that signs it in."""

    name: str
    password: str
    key: str


def blueprint(visits: Visits, owner: Owner) -> Blueprint:
    pages = Blueprint("simulator", __name__, url_prefix="/virtual-door", template_folder="templates")
    pages.app_context_processor(lambda: {"fingers_to_press": [*SPARE_FINGERS, *VISITORS]})
    outcomes: dict[int | None, Outcome] = {}
    numbers = itertools.count(1)

    @pages.get("/enter")
    @allow("anyone")
    def enter() -> ResponseReturnValue:
        known = secrets.compare_digest(request.args.get("key", "").encode(), owner.key.encode())
        if not (known and (account := console().accounts.account(owner.name))):
            abort(403, "Use the link that the demo printed.")
        return signed_in(account, url_for(".try_door"))

    @pages.get("/")
    @allow("viewer")
    def try_door() -> str:
        outcome = outcomes.get(request.args.get("visit", type=int))
        tree = outcome.tree if outcome else door().policy.statistics().tree
        walks = [step.walk for step in outcome.event.steps[:-1] if step.walk] if outcome and outcome.rescued else []
        return render_template(
            "simulator/door.html",
            visits=visits,
            fingers=FINGERS,
            fob=FOB,
            owner=owner,
            chosen=outcome.choice if outcome else Choice(next(iter(visits.doors))),
            outcome=outcome,
            tree=tree,
            earlier=branches_taken(tree, walks[-1]) if walks else None,
            taken=branches_taken(tree, outcome.event.walk) if outcome and outcome.touches else None,
        )

    @pages.post("/")
    @allow("viewer")
    @acts_once
    def visit() -> ResponseReturnValue:
        """The outcome has an address of its own, so that Back and a reload show it again and send nobody."""
        choice = Choice(
            _one_of("door", visits.doors), _one_of("who", FINGERS), _one_of("touch", TOUCHES), _one_of("sight", SIGHTS)
        )
        way, digits = _one_of("way", ("finger", "code", "fob")), request.form.get("digits", "").replace(" ", "")
        if way != "finger" and not re.fullmatch("[0-9]{4,20}", digits):
            raise DoorvaultError("a code or a fob's number has 4 to 20 digits")
        outcome = visits.visit(choice) if way == "finger" else visits.type(choice, digits, fob=way == "fob")
        outcomes[number := next(numbers)] = outcome
        outcomes.pop(number - KEPT_VISITS, None)
        return redirect(url_for(".try_door", visit=number, _anchor="outcome"), 303)

    @pages.post("/press")
    @allow("enroller")
    def press() -> ResponseReturnValue:
        visits.press(_one_of("finger", FINGERS), own_enrolment().person.name)
        return "", 204  # The browser stays on the enrolment's page.

    @pages.get("/door.css")
    @allow("viewer")
    def style() -> ResponseReturnValue:
        return send_file(Path(__file__).with_name("door.css"))

    return pages


def branches_taken(tree: TreeNode | str | None, walk: Iterable[TreeStep]) -> list[int | str]:
    """The branches that a walk took, each a number or "unopened". They end where the walk does not fit the tree."""
    taken: list[int | str] = []
    for step in walk:
        if not isinstance(tree, TreeNode) or tree.ask != step.trait or step.branch is None:
            break
        taken.append("unopened" if step.kind == "unopened" else step.branch)
        tree = tree.unopened if step.kind == "unopened" else tree.branches[step.branch]
    return taken


def _one_of(field: str, options: Collection[str]) -> str:
    if (value := request.form.get(field, next(iter(options)))) not in options:
        raise DoorvaultError(f"{field} must be one of {', '.join(options)}")
    return value
