"""Builds the console's Flask application."""

from __future__ import annotations

import io
import logging
from collections.abc import Iterable
from typing import IO, Any

from flask import Flask, Request, g, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, InternalServerError, default_exceptions

from device.access.hours import parse_hours
from device.console import (
    entry,
    fob_api,
    guards,
    open_hours_api,  # noqa: F401 (Importing it declares its operations.)
    operation,
    pages,
    refill,
    repeats,
    site_pages,
    visitors,
    wording,
)
from device.console.context import Console, hang_up
from device.errors import Conflict, DoorvaultError, NotFound, whereabouts
from device.store.folder import Folder

STATUSES: dict[type, int] = {NotFound: 404, Conflict: 409}

log = logging.getLogger(__name__)


class InMemory(Request):
    """A request whose uploads never reach the disk."""

    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        """Werkzeug would put a large upload on the disk."""
        return io.BytesIO()


def create_app(folder: Folder, hosts: Iterable[str] = ()) -> Flask:
    app = Flask(__name__)
    app.request_class = InMemory
    app.config.update(MAX_CONTENT_LENGTH=guards.BODY_BYTES, PROVIDE_AUTOMATIC_OPTIONS=False)
    app.extensions["console"] = Console(folder, frozenset({"localhost", *hosts}))
    app.extensions["submissions"] = repeats.Submissions()
    app.before_request(guards.admit)
    app.before_request(_find_notice)
    app.after_request(guards.protect)
    app.teardown_request(hang_up)
    app.register_error_handler(Exception, _refuse)
    for blueprint in (entry.pages, pages.pages, site_pages.pages, visitors.pages, operation.routes):
        app.register_blueprint(blueprint)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(SHOWN=wording.SHOWN, PARTS=wording.PARTS, parse_hours=parse_hours)
    app.jinja_env.globals.update(page_id=repeats.page_id, refill=refill.refill, field_text=refill.field_text)
    app.jinja_env.globals.update(presented_fobs=fob_api.presented_fobs, fob_format=fob_api.fob_format)
    for name in ("sentence", "trait", "sample", "headline", "reason", "tone", "when", "path_step", "walks"):
        app.add_template_filter(getattr(wording, name))
    app.context_processor(_take_notice)
    return app


def _find_notice() -> None:
    g.waiting_notice = g.caller and g.caller.notice


def _take_notice() -> dict[str, Any]:
    """A page that is only refreshing itself leaves the notice for the one that the person is loading."""
    g.notice = {}
    if g.get("caller") and "X-Live" not in request.headers:
        g.notice = g.get("waiting_notice") or {}
        # A notice that came meanwhile, from a form that was sent again, is for a later page.
        if g.caller.notice is g.notice:
            g.caller.notice = None
    return {}


def _refuse(error: Exception) -> ResponseReturnValue:
    if isinstance(error, DoorvaultError):
        error = default_exceptions[STATUSES.get(type(error), 400)](str(error))
    elif not isinstance(error, HTTPException):
        log.error("%s failed: %s", request.endpoint, whereabouts(error))
        error = InternalServerError("The console met an internal error. The door is not affected.")
    headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
    body = (
        jsonify(error=error.description, **g.get("refusal_details", {}))
        if guards.in_api()
        else render_template("refused.html", refusal=error)
    )
    return body, error.code or 500, headers
