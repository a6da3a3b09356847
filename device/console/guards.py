"""The checks that every request must pass before its view runs. A view that names no role is for owners only."""

import ipaddress
import secrets
from collections.abc import Callable
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

from flask import abort, current_app, g, redirect, request, url_for
from werkzeug import Response
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from device.console.accounts import Account, Token, today
from device.console.context import console, door
from device.console.sessions import SignedIn
from device.errors import DoorvaultError
from device.rpc.operations import AccountRole
from device.schema.tokens import JOBS
from device.service.backups import UPLOAD_MB

View = TypeVar("View", bound=Callable[..., Any])

COOKIE = "doorvault"
READING = ("GET", "HEAD")
BODY_BYTES, ROSTER_BYTES = 64 << 10, 2 << 20
UPLOAD_BYTES = (UPLOAD_MB << 20) + BODY_BYTES
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def allow(
    role: AccountRole | Literal["anyone"], *, tokens: bool = False, body: int = BODY_BYTES
) -> Callable[[View], View]:
    def mark(view: View) -> View:
        vars(view)["guard"] = role, tokens, body
        return view

    return mark


def in_api() -> bool:
    return f"{request.path}/".startswith("/api/")


def admit() -> Response | None:
    g.caller = None
    _check_host()
    if request.endpoint == "static":
        return None
    # The browser says where a request came from, and a page cannot make it lie.
    if request.method not in READING and request.origin not in (None, request.host_url.rstrip("/")):
        abort(403, "This request came from another site.")
    view = current_app.view_functions.get(request.endpoint or "")
    unmarked: Any = ("owner", False, BODY_BYTES) if view else ("viewer", True, BODY_BYTES)
    role, tokens, body = getattr(view, "guard", unmarked)
    g.caller = caller = _identify()
    if role != "anyone":
        if caller is None and in_api():
            raise Unauthorized("Give a token: Authorization: Bearer TOKEN", www_authenticate=WWWAuthenticate("Bearer"))
        if caller is None:
            return redirect(url_for("entry.sign_in"), 303)
        if caller.token:
            _check_limits(caller.token)
        if not caller.may(role):
            abort(403, f"This needs the role {role}, and yours is {caller.role}.")
        if not (caller.password or tokens):
            abort(403, "This needs a signed-in person, not a token.")
    request.max_content_length = request.max_form_memory_size = body
    if (request.content_length or 0) > body:
        abort(413, f"This is too large; the limit is {f'{body >> 20} MB' if body >> 20 else f'{body >> 10} kB'}.")
    if role != "anyone" and caller and caller.password and request.method not in READING:
        given = request.headers.get("X-CSRF-Token") or request.form.get("csrf", "")
        if not secrets.compare_digest(given.encode(), caller.csrf.encode()):
            abort(403, "This page is out of date. Load it again.")
    return None


def require_password(password: str) -> None:
    """Checks the password again, so that a stolen session is not enough. Wrong tries count as at sign-in."""
    name, address = g.caller.name, request.remote_addr or ""
    console().attempts.take(address, name)
    if not console().accounts.by_password(name, password):
        raise DoorvaultError("your account's present password is wrong")
    console().attempts.forgive(address, name)


def protect(response: Response) -> Response:
    response.headers.update(HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response


def signed_in(account: Account, destination: str) -> Response:
    console().sessions.close(request.cookies.get(COOKIE, ""))
    response = redirect(destination, 303)
    key = console().sessions.open(account)
    response.set_cookie(COOKIE, key, secure=request.is_secure, httponly=True, samesite="Lax")
    return response


def _identify() -> SignedIn | None:
    if in_api() and (given := request.authorization):
        token = console().accounts.by_token(given.token or "") if given.type == "bearer" else None
        return SignedIn(f"token {token.name}"[:120], token.role, token=token) if token else None
    return console().sessions.find(request.cookies.get(COOKIE, ""))


def _check_limits(token: Token) -> None:
    if token.expires and token.expires < today(door()):
        raise Unauthorized(f"This token expired after {token.expires}.", www_authenticate=WWWAuthenticate("Bearer"))
    if token.job and request.endpoint not in [f"do.api_{name}" for name in JOBS[token.job].operations]:
        abort(403, f"This token may only {JOBS[token.job].summary}.")


def _check_host() -> None:
    """Refuses unknown host names, to stop DNS rebinding. That attack needs a name, so any IP address is allowed."""
    try:
        host = urlsplit(f"//{request.host}").hostname or ""
        if host not in console().hosts:
            ipaddress.ip_address(host)
    except ValueError:
        abort(400, "The console does not answer to this name. See `doorvault console open --help`.")
