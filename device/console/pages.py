"""The pages. They show what the operations answer; their forms go to the operations."""

from contextlib import suppress
from typing import Any

from flask import Blueprint, Response, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import ServiceUnavailable

from device.backup.create import SHORTEST_PASSPHRASE
from device.console import admin_api, alerts, backup_api, door_api, log_pages, people_api, reports, roster
from device.console.context import door
from device.console.guards import allow
from device.console.people_api import PAGE
from device.errors import DoorvaultError
from device.schema.tokens import JOBS
from device.service.backups import UPLOAD_MB

pages = Blueprint("pages", __name__)
pages.add_url_rule("/roster", view_func=roster.roster, methods=["GET", "POST"])
pages.add_url_rule("/log", view_func=log_pages.log)
pages.add_url_rule("/log/<int:seq>", view_func=log_pages.event)
pages.add_url_rule("/log.csv", view_func=log_pages.export)
pages.add_url_rule("/alerts", "alerts", alerts.alerts_page)
pages.add_url_rule("/attendance", "attendance", reports.attendance_page)


@pages.get("/")
@allow("viewer")
def home() -> str:
    return render_template("door.html", door=door_api.door_state(), events=door_api.events(12))


@pages.get("/banners")
@allow("viewer")
def banners() -> str:
    return render_template("banners.html", door=door().lock.status())


@pages.get("/people")
@allow("viewer")
def people() -> str:
    asked, offset = request.args, min(max(request.args.get("offset", 0, type=int), 0), 2**62)
    query = {name: value[:120] for name in ("text", "group", "state", "order") if (value := asked.get(name))}
    found = people_api.people(offset=offset, **people_api.PeopleFilters.checked(query))
    shown = {
        "query": query,
        "offset": offset,
        "page": PAGE,
        "groups": door_api.groups(),
        "today": door().people.today(),
    }
    return render_template("people.html", **vars(found), **shown)


@pages.get("/people/new")
@allow("enroller")
def new_person() -> str:
    return render_template("new_person.html", groups=door_api.groups(), starting=door().people.starting_groups())


@pages.get("/people/<person_id>")
@allow("viewer")
def person(person_id: str) -> str:
    who, events = people_api.person(person_id), door_api.events(6, person_id=person_id)
    return render_template(
        "person.html",
        person=who,
        events=events,
        groups=door_api.groups(),
        door=door().lock.status(),
        today=door().people.today(),
    )


@pages.get("/enrolment")
@allow("enroller")
def enrolment() -> ResponseReturnValue:
    if not people_api.find_own_enrolment():  # Back has led here after it was finished.
        return redirect(url_for(".people"), 303)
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


@pages.get("/security")
@allow("viewer")
def security() -> str:
    return render_template("security.html", door=door().lock.status(), **vars(door_api.security()))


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
        with suppress(DoorvaultError, ServiceUnavailable):  # The door is restarting.
            shown["in_force"] = door().lock.settings_in_force()
    return render_template("settings.html", shortest=SHORTEST_PASSPHRASE, upload_mb=UPLOAD_MB, jobs=JOBS, **shown)
