"""Builds the console's Flask application."""

import io
import logging
from collections.abc import Iterable
from typing import IO, Any

from flask import Flask, Request, g, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from jinja2 import Environment
from werkzeug.exceptions import HTTPException, InternalServerError, default_exceptions

from device.access.hours import parse_hours
from device.console import (
    entry,
    event_words,
    fob_api,
    guards,
    hours_grid,
    operation,
    pages,
    people_api,
    refill,
    repeats,
    site_pages,
    visitors,
    wording,
)
from device.console.context import Console, hang_up
from device.console.field_errors import complaint
from device.console.notices import Notice
from device.console.plain_words import plainly
from device.console.troubles import troubles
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
    _equip(app.jinja_env)
    app.context_processor(_take_notice)
    return app


def _equip(templates: Environment) -> None:
    """Gives the templates the functions and the tables of words that they use."""
    templates.trim_blocks = templates.lstrip_blocks = True
    templates.globals.update(SHOWN=wording.SHOWN, PARTS=wording.PARTS, STATES=wording.STATES, SETTINGS=wording.SETTINGS)
    functions = (
        *(refill.begin_form, refill.end_form, refill.field_error, refill.field_text, refill.refusal_of),
        *(fob_api.presented_fobs, fob_api.fob_format, people_api.unfinished_enrolment),
        *(parse_hours, repeats.page_id, troubles),
    )
    filters = (
        *(wording.sentence, wording.trait, wording.sample, wording.reason, wording.tone, wording.when),
        *(wording.path_step, wording.walks, event_words.headline, event_words.detail, event_words.summary, plainly),
    )
    templates.globals.update({function.__name__: function for function in functions}, grid_rows=hours_grid.rows)
    templates.filters.update({function.__name__: function for function in filters})


def _find_notice() -> None:
    g.waiting_notice = g.caller and g.caller.notice


def _take_notice() -> dict[str, Any]:
    """A page that is only refreshing itself leaves the notice for the one that the person is loading."""
    waiting = g.get("waiting_notice") if "X-Live" not in request.headers else None
    g.notice, g.follows_form = waiting or Notice(), bool(waiting)
    # A notice that came meanwhile, from a form that was sent again, is for a later page.
    if waiting and g.caller and g.caller.notice is waiting:
        g.caller.notice = None
    return {}


def _refuse(error: Exception) -> ResponseReturnValue:
    if isinstance(error, DoorvaultError):
        error = default_exceptions[STATUSES.get(type(error), 400)](str(error) if guards.in_api() else complaint(error))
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
