"""The roster's operations and its page."""

import base64
from typing import Any

from flask import g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from device.console.context import door
from device.console.guards import ROSTER_BYTES, allow
from device.console.notices import Notice, Refusal
from device.console.operation import Fields, operation
from device.console.repeats import acts_once, leave_notice
from device.console.sessions import RosterDraft
from device.errors import DoorvaultError
from device.inputs.roster import MissingColumns, SeveralSheets, UnclearColumns
from device.inputs.roster_columns import stated_columns
from device.schema.roster import DateOrder, RosterChoices, RosterPlan
from device.service.roster_client import BadRows, RosterClient

SOURCE = "the roster"
PAGE_BYTES = 2 * ROSTER_BYTES
"""The page sends the file back with each answer, in base64."""


class Confirmation(Fields):
    """Whether a roster is to be applied. Without `confirm` or `apply` it is only previewed."""

    confirm: str | None = None
    apply: bool = False
    allow_many: bool = False


@operation("POST /roster", "owner", body=ROSTER_BYTES, more=Confirmation)
def sync_roster(
    csv: str,
    map: dict[str, str] | None = None,
    ignore: list[str] | None = None,
    dates: DateOrder | None = None,
    forget: bool = False,
    **confirmation: Any,
) -> RosterPlan:
    """Preview a roster. Send it again with the preview's `confirm` to apply it, or set `apply` to do both at once.

    `map` gives columns their meanings and `ignore` passes over columns. They and `dates` are remembered, until
    `forget`. `allow_many` goes ahead even if many members lose access, fobs or end dates.
    """
    stated = RosterChoices(columns=stated_columns(map or {}, ignore or ()), dates=dates)
    return _sync(RosterClient(door(), SOURCE, stated, forget=forget), csv, Confirmation(**confirmation))


@operation("POST /roster/file", "owner", body=ROSTER_BYTES, upload=True, more=Confirmation)
def sync_roster_file(
    map: list[str] = [],  # noqa: B006
    ignore: list[str] = [],  # noqa: B006
    dates: DateOrder | None = None,
    sheet: str | None = None,
    forget: bool = False,
    **confirmation: Any,
) -> RosterPlan:
    """The same as POST /roster, for a `file` in .xlsx, .ods or CSV. Each `map` is written as COLUMN=MEANING."""
    if "file" not in request.files:
        raise DoorvaultError("send the roster as `file`, in a multipart form")
    mapped = {column: meaning for column, _, meaning in (text.rpartition("=") for text in map)}
    stated = RosterChoices(columns=stated_columns(mapped, ignore), dates=dates, sheet=sheet)
    client = RosterClient(door(), SOURCE, stated, forget=forget)
    return _sync(client, client.text(request.files["file"].read()), Confirmation(**confirmation))


def _sync(client: RosterClient, text: str, asked: Confirmation) -> RosterPlan:
    try:
        read = client.read(text)
        confirm = client.sync(read).confirm if asked.apply and asked.confirm is None else asked.confirm
        return client.sync(read, confirm, asked.allow_many)
    except UnclearColumns as unclear:
        name, likely = unclear.columns[0].name, unclear.columns[0].likely
        fields = f'"map": {{"{name}": "{likely}"}} or "ignore": ["{name}"]'
        raise DoorvaultError(f"{unclear}: map or ignore each such column, as in {fields}") from None
    except MissingColumns as error:
        raise DoorvaultError(f'{error}: map one, as in "map": {{"COLUMN": "{error.missing}"}}') from None
    except BadRows as bad:
        g.refusal_details = {"bad_rows": [row.as_json() for row in bad.rows]}
        raise


@allow("owner", body=PAGE_BYTES)
@acts_once
def roster() -> ResponseReturnValue:
    """Asks for a file, then about whatever is unclear in it, and then for approval of the changes."""
    if request.method != "POST":
        draft = g.caller.roster
        return _preview(draft) if draft and draft.id == request.args.get("draft") else render_template("roster.html")
    draft = None
    try:
        g.caller.roster = draft = RosterDraft(_sent_file(), _sent_choices(), "forget" in request.form)
        if "confirm" in request.form:
            return _apply(draft)
    except DoorvaultError as error:
        leave_notice(Notice(refusal=Refusal(error=f"nothing was changed: {error}")))
    return redirect(url_for(".roster", draft=draft and draft.id), 303)


def _preview(draft: RosterDraft) -> ResponseReturnValue:
    shown: dict[str, Any] = vars(draft) | {"data": base64.b64encode(draft.data).decode()}
    try:
        client = RosterClient(door(), SOURCE, draft.stated, forget=draft.forget)
        read = client.read(client.text(draft.data))
        shown |= {"header": read.header, "columns": read.columns, "choices": read.choices}
        return render_template("roster.html", **shown, plan=client.sync(read))
    except UnclearColumns as unclear:
        return render_template("roster.html", **shown, unclear=unclear.columns)
    except MissingColumns as error:
        return render_template("roster.html", **shown, missing=True, header=error.header, columns=error.columns)
    except SeveralSheets as error:
        return render_template("roster.html", **shown, sheets=error.sheets)
    except BadRows as bad:
        return render_template("roster.html", **shown, bad_rows=bad.rows), 400
    except DoorvaultError as error:
        return render_template("roster.html", **shown, error=f"nothing was changed: {error}"), 400


def _apply(draft: RosterDraft) -> ResponseReturnValue:
    """If a fresh preview is empty, only the choices are left to save."""
    client = RosterClient(door(), SOURCE, draft.stated, forget=draft.forget)
    plan = client.sync(read := client.read(client.text(draft.data)))
    allow_many = "allow_many" in request.form
    if plan.many_affected and not allow_many:
        raise DoorvaultError("tick the box if these members should lose access")
    client.sync(read, request.form["confirm"] if plan.changes else plan.confirm, allow_many)
    done = (
        f"The roster is applied: {len(plan.changes)} changed."
        if plan.changes
        else "The door already agrees with this roster."
    )
    g.caller.roster = None
    leave_notice(Notice(done))
    return redirect(url_for(".people"), 303)


def _sent_file() -> bytes:
    try:
        data = request.files["file"].read() if "file" in request.files else base64.b64decode(request.form["data"])
    except ValueError:
        raise DoorvaultError("this form is damaged; choose the file again") from None
    if len(data) > ROSTER_BYTES:
        raise DoorvaultError(
            f"the file is over {ROSTER_BYTES >> 20} MB; sync it on the device, with `doorvault roster`"
        )
    return data


def _sent_choices() -> RosterChoices:
    form = request.form
    answers = zip(form.getlist("column"), form.getlist("meaning"), strict=False)
    columns = stated_columns({column: meaning for column, meaning in answers if meaning}, ())
    try:
        return RosterChoices.model_validate(
            {"columns": columns} | {one: form.get(one) or None for one in ("dates", "sheet")}
        )
    except ValidationError:
        raise DoorvaultError("this form is damaged; choose the file again") from None
