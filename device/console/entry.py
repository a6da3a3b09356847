"""Signing in and out, and the one-time code. These are the only pages that a stranger sees."""

import logging

from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import ServiceUnavailable

from device.console.context import console, door
from device.console.guards import COOKIE, allow, signed_in
from device.console.repeats import acts_once
from device.console.sessions import SignedIn
from device.errors import DoorvaultError
from device.names import LONGEST
from device.schema.events import Kind

pages = Blueprint("entry", __name__)
log = logging.getLogger(__name__)


@pages.route("/sign-in", methods=["GET", "POST"])
@allow("anyone")
@acts_once
def sign_in() -> ResponseReturnValue:
    g.caller = None
    if not console().accounts.accounts():
        return redirect(url_for(".set_up"), 303)
    if request.method != "POST":
        return render_template("sign_in.html")
    name, address = request.form.get("name", "")[:LONGEST], request.remote_addr or ""
    console().attempts.take(address, name)
    if not (account := console().accounts.by_password(name, request.form.get("password", ""))):
        _note(Kind.SIGN_IN_REFUSED, f"from {address}")  # What was typed as the name may be a password.
        return render_template("sign_in.html", error="the name or the password is wrong"), 403
    console().attempts.forgive(address, name)
    g.caller = SignedIn(account.name, account.role)
    _note(Kind.SIGNED_IN, f"from {address}")
    return signed_in(account, url_for("pages.home"))


@pages.route("/set-up", methods=["GET", "POST"])
@allow("anyone")
@acts_once
def set_up() -> ResponseReturnValue:
    g.caller = None
    g.has_accounts = bool(console().accounts.accounts())
    if request.method != "POST":
        return render_template("set_up.html")
    code, name, password = (request.form.get(field, "") for field in ("code", "name", "password"))
    address = request.remote_addr or ""
    console().attempts.take(address, "")
    try:
        account = console().accounts.redeem(door(), code, name, password)
    except DoorvaultError as error:
        console().attempts.forgive(address, "")
        return render_template("set_up.html", error=str(error)), 400
    if not account:
        return render_template("set_up.html", error="this code is wrong, used, or over an hour old"), 403
    console().attempts.forgive(address, "")
    return signed_in(account, url_for("pages.home"))


@pages.post("/sign-out")
@allow("viewer")
def sign_out() -> ResponseReturnValue:
    console().sessions.close(request.cookies[COOKIE])
    response = redirect(url_for(".sign_in"), 303)
    response.delete_cookie(COOKIE)
    return response


def _note(kind: Kind, reason: str) -> None:
    """A door that is down must not keep its owner from signing in to see that."""
    try:
        door().log.note(kind, reason)
    except (ServiceUnavailable, DoorvaultError):
        log.warning("%s %s", kind, reason)
