"""A form that is sent twice, as by a double tap, acts once and gets the same answer both times.

Each page has a random ID, which its forms send in the field `page`. Two requests are the same if they have the same
address and the same fields, which include that ID and the session's CSRF token or the password.
"""

import functools
import hashlib
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from flask import current_app, g, make_response, request
from flask.typing import ResponseReturnValue
from werkzeug import Response

from device.console.notices import Notice

KEPT_SECONDS = 120
MOST_KEPT = 500


@dataclass(repr=False)
class Submission:
    """One sending of a form, and the redirect that answered it."""

    running: threading.Lock = field(default_factory=threading.Lock)
    expires: float = field(default_factory=lambda: time.monotonic() + KEPT_SECONDS)
    headers: list[tuple[str, str]] | None = None
    notice: Notice | None = None


class Submissions:
    """The forms that were sent lately. They are kept in memory only."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._recent: dict[bytes, Submission] = {}

    def find_or_add(self, key: bytes) -> Submission:
        with self._mutex:
            now, newest = time.monotonic(), list(self._recent.items())[-MOST_KEPT:]
            self._recent = {at: one for at, one in newest if one.expires > now or one.running.locked()}
            return self._recent.setdefault(key, Submission())


def page_id() -> str:
    """A page that refreshes a part of itself sends its ID in X-Live, so that its forms stay the same."""
    return g.setdefault("page_id", request.headers.get("X-Live") or secrets.token_urlsafe(12))


def acts_once(view: Callable[..., ResponseReturnValue]) -> Callable[..., ResponseReturnValue]:
    """For a view that takes a form and, once it has acted, answers with a redirect."""

    @functools.wraps(view)
    def answer(*arguments: Any, **keywords: Any) -> ResponseReturnValue:
        if not request.form.get("page"):
            return view(*arguments, **keywords)
        key = hashlib.sha256(repr((request.path, list(request.form.lists()))).encode()).digest()
        submission = current_app.extensions["submissions"].find_or_add(key)
        with submission.running:
            if submission.headers is not None:
                if g.caller and submission.notice:
                    g.caller.notice = replace(submission.notice)
                return Response(status=303, headers=submission.headers)
            response = make_response(view(*arguments, **keywords))
            if response.status_code == 303:
                submission.headers = [pair for pair in response.headers if pair[0] in ("Location", "Set-Cookie")]
                submission.notice = g.get("notice_left")
            return response

    return answer


def leave_notice(notice: Notice) -> None:
    """Sets what the caller's next page says, and what a repeat of this form will say."""
    g.caller.notice = g.notice_left = notice
