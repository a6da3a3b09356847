"""The pages. They show what the operations answer; their forms go to the operations."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from flask import Blueprint, Response, g, render_template, request

from device.backup.create import SHORTEST_PASSPHRASE
from device.console import admin_api, alerts, backup_api, door_api, people_api, reports, roster
from device.console.context import console, door
from device.console.guards import allow
from device.console.people_api import PAGE
from device.console.wording import SHOWN
from device.errors import DoorvaultError
from device.schema.events import Event, Kind, LogQuery
from device.schema.tokens import JOBS
from device.service.backups import UPLOAD_MB
from device.service.log_csv import csv_lines

pages = Blueprint("pages", __name__)
pages.add_url_rule("/roster", view_func=roster.roster, methods=["GET", "POST"])
pages.add_url_rule("/alerts", "alerts", alerts.alerts_page)
pages.add_url_rule("/attendance", "attendance", reports.attendance_page)


@pages.get("/")
@allow("viewer")
def home() -> str:
    return render_template("door.html", door=door_api.door_state(), events=door_api.events(12))


@pages.get("/people")
@allow("viewer")
def people() -> str:
    text, group, offset = request.args.get("text", "")[:120], request.args.get("group", ""), _number("offset") or 0
    found = people_api.people(text, group, offset)
    return render_template(
        "people.html", **vars(found), text=text, group=group, offset=offset, page=PAGE, groups=door_api.groups()
    )


@pages.get("/people/new")
@allow("enroller")
def new_person() -> str:
    return render_template("new_person.html", groups=door_api.groups(), starting=door().people.starting_groups())


@pages.get("/people/<person_id>")
@allow("viewer")
def person(person_id: str) -> str:
    who, events = people_api.person(person_id), door_api.events(6, person_id=person_id)
    return render_template(
        "person.html", person=who, events=events, groups=door_api.groups(), door=door().lock.status()
    )


@pages.get("/enrolment")
@allow("enroller")
def enrolment() -> str:
    return render_template("enrolment.html", **vars(people_api.enrolment()))


@pages.get("/enrolment/preview.jpg")
@allow("enroller")
def preview() -> Response:
    own = people_api.own_enrolment()
    return Response(door().enrolment.preview(own.token, own.state.preview or "face"), mimetype="image/jpeg")


@pages.get("/schedules")
@allow("viewer")
def schedules() -> str:
    return render_template(
        "schedules.html", groups=door_api.groups(), holidays=door_api.holidays(), mode=door().lock.mode()
    )


@pages.get("/log")
@allow("viewer")
def log() -> str:
    filters = _filters()
    events = door_api.events(PAGE + 1, before=_number("before"), **filters)
    query = {key: value for key in ("show", "person", "door", "start", "end") if (value := request.args.get(key))}
    who = people_api.person(filters["person_id"]) if filters["person_id"] else None
    return render_template("log.html", events=events[:PAGE], more=len(events) > PAGE, query=query, person=who)


@pages.get("/log/<int:seq>")
@allow("viewer")
def event(seq: int) -> str:
    return render_template("event.html", event=door_api.event(seq))


@pages.get("/log.csv")
@allow("viewer")
def export() -> Response:
    filters = _filters()
    first = door_api.events(1000, **filters)
    door().log.note(Kind.LOG_EXPORTED)
    connection, service = console().dial(g.caller)

    def events(page: list[Event]) -> Iterator[Event]:
        while page:
            yield from page
            page = service.log.read(LogQuery(before=page[-1].seq, newest_first=True, **filters))

    response = Response(csv_lines(events(first)), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename="doorvault-log.csv")
    response.call_on_close(connection.close)
    return response


@pages.get("/security")
@allow("viewer")
def security() -> str:
    return render_template("security.html", **vars(door_api.security()))


@pages.get("/settings")
@allow("viewer")
def settings() -> str:
    shown: dict[str, Any] = {}
    if g.caller.may("owner"):
        shown = {"accounts": admin_api.accounts(), "tokens": admin_api.tokens()}
        for name, read in (("settings", admin_api.settings), ("backup", backup_api.backup)):
            try:
                shown[name] = read()
            except DoorvaultError as error:  # A broken file must not keep an owner from revoking a token.
                shown["error"] = str(error)
    return render_template("settings.html", shortest=SHORTEST_PASSPHRASE, upload_mb=UPLOAD_MB, jobs=JOBS, **shown)


def _filters() -> dict[str, Any]:
    asked = request.args
    kinds = SHOWN[asked["show"]][1] if asked.get("show") in SHOWN else ()
    return {
        "kinds": kinds,
        "door": asked.get("door", ""),
        "person_id": asked.get("person", ""),
        "start": asked.get("start", ""),
        "end": asked.get("end", ""),
    }


def _number(name: str) -> int | None:
    number = request.args.get(name, type=int)
    return None if number is None else min(max(number, 0), 2**62)
