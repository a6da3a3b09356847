"""Turns a function into a route of the API, an entry in its OpenAPI description and the target of a form."""

from __future__ import annotations

import inspect
import json
import re
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from flask import Blueprint, Response, g, jsonify, redirect, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from werkzeug.datastructures import MultiDict

from device.console import hours_grid
from device.console.field_errors import Invalid, complaint, field_at_fault
from device.console.guards import BODY_BYTES, View, allow
from device.console.notices import Notice, Refusal
from device.console.repeats import acts_once, leave_notice
from device.errors import Conflict, DoorvaultError
from device.rpc.operations import AccountRole
from device.schema import message
from device.service.conflicts import changed_since

routes = Blueprint("do", __name__)
OPERATIONS: list[Endpoint] = []
SECRET = re.compile("pin|password|passphrase|url")
OWN_PAGE = re.compile(r"/(?!/)[\w/?=&%+.-]*", re.ASCII)
Seen = Annotated[
    message.Seen | None,
    Field(description="What GET gave you. With it, a change that would undo someone else's is refused with 409."),
]


class Fields(BaseModel):
    """The base of an operation's request."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, given: Mapping[str, object]) -> dict[str, Any]:
        return _checked(lambda: cls.model_validate(given))


@dataclass(frozen=True)
class Endpoint:
    """One operation of the API, and of the forms."""

    method: str
    path: str
    role: AccountRole
    tokens: bool
    act: Callable[..., Any]
    fields: type[BaseModel]
    done: str | None
    then: Callable[[Any], str] | None
    upload: bool
    """The body is a multipart form, with a `file` beside the fields."""

    @property
    def answer_type(self) -> object:
        return typing.get_type_hints(self.act)["return"]

    def answer(self, **place: object) -> ResponseReturnValue:
        if self.method == "GET":
            given = self.read(request.args)
        elif self.upload:
            given = self.read(request.form)
        else:
            given = _checked(lambda: self.fields.model_validate_json(request.get_data() or b"{}", strict=True))
        result = self.act(**place, **given)
        if isinstance(result, Response):
            return result
        headers = {"X-Changed-Meanwhile": ", ".join(g.meanwhile)} if g.get("meanwhile") else {}
        return ("", 204, headers) if result is None else (jsonify(_as_json(result)), headers)

    @acts_once
    def submit(self, **place: object) -> ResponseReturnValue:
        """After an error the form's page is shown again, with what was typed."""
        form = MultiDict(request.form)
        form.poplist("csrf")
        form.poplist("page")
        back = form.pop("back", "")
        back = back if OWN_PAGE.fullmatch(back) else url_for("pages.home")
        seen = _seen(form)
        grid, hours_before = hours_grid.take_edited(form), form.pop("grid_was", "never")
        try:
            given = form.copy()
            if grid:
                given["hours"] = hours_grid.as_text(grid, form.get("hours", ""), hours_before)
            result = self.act(**place, **self.read(given))
        except DoorvaultError as error:
            leave_notice(Notice(refusal=self._refusal(error, form, seen, grid)))
            return redirect(back, 303)
        if isinstance(result, Response):
            return result
        once = getattr(result, "token", None) or getattr(result, "new_code", None)
        answers = {self.act.__name__: result}
        leave_notice(Notice(self.done or "", once, answers, tuple(g.get("meanwhile", ()))))
        return redirect(self.then(result) if self.then else back, 303)

    def _refusal(
        self, error: DoorvaultError, form: MultiDict[str, str], seen: dict[str, Any], grid: list[hours_grid.Row] | None
    ) -> Refusal:
        typed: dict[str, Any] = {key: value for key, value in form.items() if not SECRET.search(key)}
        typed |= {key: form.getlist(key) for key in self._lists if key in form}
        return Refusal(
            form=request.path,
            error=complaint(error),
            at_field=field_at_fault(error, form),
            conflict=isinstance(error, Conflict),
            typed=typed | {"grid": grid},
            dropped=any(value and key not in typed for key, value in form.items()),
            seen=seen,
        )

    @property
    def _lists(self) -> set[str]:
        return {name for name, field in self.fields.model_fields.items() if typing.get_origin(field.annotation) is list}

    def read(self, texts: MultiDict[str, str]) -> dict[str, Any]:
        """Validates a form or a query. A field's last value counts, so a hidden one can stand in for an empty box."""
        lists = self._lists
        given: dict[str, Any] = {
            name: list(filter(None, values)) if name in lists else values[-1] for name, values in texts.lists()
        }
        if "seen" in given:
            given["seen"] = _seen(texts)
        return _checked(lambda: self.fields.model_validate(given))


def operation(
    route: str,
    role: AccountRole,
    done: str | None = None,
    *,
    then: Callable[[Any], str] | None = None,
    more: type[BaseModel] = Fields,
    tokens: bool = True,
    body: int = BODY_BYTES,
    upload: bool = False,
) -> Callable[[View], View]:
    """Declares an operation. Its fields are the function's parameters and those of `more`.

    With `done` it also takes forms: the next page shows that text, and `then` gives that page's address.
    """
    method, path = route.split()

    def register(act: View) -> View:
        hints = typing.get_type_hints(act, include_extras=True)
        own: dict[str, Any] = {
            name: (hints[name], ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in inspect.signature(act).parameters.items()
            if parameter.kind is not parameter.VAR_KEYWORD and name not in places(path)
        }
        name, guard = act.__name__, allow(role, tokens=tokens, body=body)
        this = Endpoint(method, path, role, tokens, act, create_model(name, __base__=more, **own), done, then, upload)
        OPERATIONS.append(this)
        routes.add_url_rule(f"/api{path}", f"api_{name}", guard(lambda **at: this.answer(**at)), methods=[method])
        if done is not None:
            address = "/".join(["/do", name, *(f"<{place}>" for place in places(path))])
            routes.add_url_rule(address, name, guard(lambda **at: this.submit(**at)), methods=["POST"])
        return act

    return register


def note_changes(seen: Seen, read: Callable[[], Mapping[str, Any]]) -> None:
    """Has the answer name the fields that someone else changed after the caller read them."""
    if seen:
        g.meanwhile = changed_since({field: value for field, value in seen.items() if field != "revisions"}, read())


def _as_json(result: object) -> object:
    if isinstance(result, list):
        return list(map(_as_json, result))
    return result.as_json() if isinstance(result, message.Message) else result


def _seen(form: MultiDict[str, str]) -> dict[str, Any]:
    try:
        return dict(json.loads(form.get("seen", "{}")))
    except (ValueError, TypeError, RecursionError):
        raise DoorvaultError("this form is damaged; load the page again") from None


def places(path: str) -> list[str]:
    return re.findall(r"(\w+)>", path)


def _checked(validate: Callable[[], BaseModel]) -> dict[str, Any]:
    try:
        return validate().model_dump(exclude_unset=True)
    except ValidationError as error:
        raise Invalid(error) from None
