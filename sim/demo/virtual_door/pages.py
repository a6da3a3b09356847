"""The virtual door's routes, and the demo's sign-in link."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Iterable
from pathlib import Path

from flask import Blueprint, abort, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from device.console.context import console, door
from device.console.guards import allow, signed_in
from device.errors import DoorvaultError
from device.schema.decisions import TreeNode, TreeStep
from sim.demo.virtual_door.visits import SIGHTS, SPARE_FINGERS, TOUCHES, VISITORS, Visits


def blueprint(visits: Visits, key: str, account: str) -> Blueprint:
    pages = Blueprint("simulator", __name__, url_prefix="/virtual-door", template_folder="templates")
    pages.app_context_processor(lambda: {"fingers_to_press": [*SPARE_FINGERS, *VISITORS]})

    @pages.get("/enter")
    @allow("anyone")
    def enter() -> ResponseReturnValue:
        known = secrets.compare_digest(request.args.get("key", "").encode(), key.encode())
        if not (known and (owner := console().accounts.account(account))):
            abort(403, "Use the link that the demo printed.")
        return signed_in(owner, url_for(".try_door"))

    @pages.route("/", methods=["GET", "POST"])
    @allow("viewer")
    def try_door() -> str:
        chosen = {
            "who": _one_of("who", VISITORS),
            "touch": _one_of("touch", TOUCHES),
            "sight": _one_of("sight", SIGHTS),
        }
        outcome = None
        if request.method == "POST":
            if door().lock.status().enrolling:
                raise DoorvaultError("someone is being enrolled; finish or cancel that first")
            outcome = visits.visit(**chosen)
        tree = outcome.tree if outcome else door().policy.statistics().tree
        taken = branches_taken(tree, outcome.event.walk) if outcome else None
        return render_template(
            "simulator/door.html", visitors=VISITORS, chosen=chosen, outcome=outcome, tree=tree, taken=taken
        )

    @pages.post("/press")
    @allow("enroller")
    def press() -> ResponseReturnValue:
        visits.press(_one_of("finger", [*SPARE_FINGERS, *VISITORS]))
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
