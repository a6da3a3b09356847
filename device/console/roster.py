"""The roster's operation and its page."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from flask import g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from device.console.context import door
from device.console.guards import ROSTER_BYTES, allow
from device.console.operation import operation
from device.errors import DoorvaultError
from device.service.roster_acts import read_roster


@operation("POST /roster", "owner", body=ROSTER_BYTES)
def sync_roster(csv: str, confirm: str | None = None) -> dict[str, Any]:
    """Preview a roster. Send it again with the preview's `confirm` to apply it."""
    with os.fdopen(os.memfd_create("roster"), "wb", buffering=0) as file:  # A file that lies in memory only.
        file.write(csv.encode())
        path = Path(f"/proc/self/fd/{file.fileno()}")
        try:
            lines = read_roster(path)
        except DoorvaultError as error:
            raise DoorvaultError(str(error).replace(str(path), "the roster")) from None
    return door().sync_roster(lines, confirm)


@allow("owner", body=ROSTER_BYTES)
def roster() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("roster.html")
    try:
        csv = request.files["file"].read().decode("utf-8-sig") if "file" in request.files else request.form["csv"]
        plan = sync_roster(csv, request.form.get("confirm"))
    except UnicodeDecodeError:
        return render_template("roster.html", error="the roster is not UTF-8 text; save it as CSV UTF-8"), 400
    except DoorvaultError as error:
        return render_template("roster.html", error=f"nothing was changed: {error}"), 400
    if not plan["applied"]:
        return render_template("roster.html", plan=plan, csv=csv)
    g.caller.notice = {"done": f"The roster is applied: {len(plan['changes'])} changed."}
    return redirect(url_for(".people"), 303)
