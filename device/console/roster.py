"""The roster's operation and its page."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from flask import g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from device.console.context import door
from device.console.guards import ROSTER_BYTES, allow
from device.console.operation import operation
from device.errors import DoorvaultError
from device.inputs.roster import ColumnChoices, Roster, UnclearColumns, parse_roster
from device.schema.people import RosterPlan

IGNORE = "ignore"
"""The page's choice for a column that is to be passed over."""


@operation("POST /roster", "owner", body=ROSTER_BYTES)
def sync_roster(
    csv: str,
    confirm: str | None = None,
    map: dict[str, str] | None = None,
    ignore: list[str] | None = None,
    allow_many: bool = False,
) -> RosterPlan:
    """Preview a roster. Send it again with the preview's `confirm` to apply it.

    `map` gives columns their meanings and `ignore` passes over columns. `allow_many` goes ahead even if many members
    lose access, or their end dates.
    """
    try:
        read = _read(csv, ColumnChoices(map or {}, ignore or ()))
    except UnclearColumns as unclear:
        name, likely = unclear.columns[0].name, unclear.columns[0].likely
        fields = f'"map": {{"{name}": "{likely}"}} or "ignore": ["{name}"]'
        raise DoorvaultError(f"{unclear}: map or ignore each such column, as in {fields}") from None
    return door().roster.sync(read.lines, confirm, allow_many).changed(ignored_columns=read.ignored_columns)


@allow("owner", body=ROSTER_BYTES)
def roster() -> ResponseReturnValue:
    """Asks for a file, then about any unclear columns, and then for approval of the changes."""
    if request.method != "POST":
        return render_template("roster.html")
    try:
        csv = request.files["file"].read().decode("utf-8-sig") if "file" in request.files else request.form["csv"]
    except UnicodeDecodeError:
        return render_template("roster.html", error="the roster is not UTF-8 text; save it as CSV UTF-8"), 400
    answers = zip(request.form.getlist("column"), request.form.getlist("meaning"), strict=False)
    meanings = {column: meaning for column, meaning in answers if meaning}
    page = partial(render_template, "roster.html", csv=csv, meanings=meanings)
    mapped = {column: meaning for column, meaning in meanings.items() if meaning != IGNORE}
    try:
        read = _read(csv, ColumnChoices(mapped, [column for column in meanings if column not in mapped]))
        plan = door().roster.sync(read.lines)
    except UnclearColumns as unclear:
        return page(unclear=unclear.columns)
    except DoorvaultError as error:
        return page(error=f"nothing was changed: {error}"), 400
    page = partial(page, plan=plan, ignored_columns=read.ignored_columns)
    if "confirm" not in request.form:
        return page()
    return _apply(read, plan, page)


def _apply(read: Roster, plan: RosterPlan, page: Callable[..., str]) -> ResponseReturnValue:
    """`plan` is a fresh preview. If it is empty, as after a second tap on Apply, there is nothing left to do."""
    done, allow_many = "The door already agrees with this roster.", "allow_many" in request.form
    if plan.many_affected and not allow_many:
        return page(error="nothing was changed: tick the box if these members should lose access"), 400
    if plan.changes:
        try:
            door().roster.sync(read.lines, request.form["confirm"], allow_many)
        except DoorvaultError as error:
            return page(error=f"nothing was changed: {error}"), 400
        done = f"The roster is applied: {len(plan.changes)} changed."
    g.caller.notice = {"done": done}
    return redirect(url_for(".people"), 303)


def _read(csv: str, choices: ColumnChoices) -> Roster:
    return parse_roster(csv, "the roster", choices, [group.name for group in door().rules.groups()])
