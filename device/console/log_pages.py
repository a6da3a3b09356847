"""The log's pages and its export, which share their filters."""

from dataclasses import dataclass, field

from flask import render_template, request
from flask.typing import ResponseReturnValue

from device import names
from device.console import door_api, event_words
from device.console.context import door, download
from device.console.guards import allow
from device.console.people_api import PAGE
from device.console.wording import SHOWN
from device.errors import DoorvaultError
from device.schema.events import Kind, LogQuery
from device.schema.people import PersonInfo
from device.service.log_follower import read_events

FILTERS = ("show", "who", "person", "door", "start", "end")
MOST_SUGGESTED = 500


@dataclass(frozen=True, repr=False)
class Selection:
    """The events that the page's filters choose. There is no `query` if the person's name fits nobody, or several."""

    query: LogQuery | None
    person: PersonInfo | None = None
    candidates: list[PersonInfo] = field(default_factory=list)


@allow("viewer")
def log() -> str:
    chosen, before = _selection(), request.args.get("before", type=int)
    page = chosen.query and chosen.query.changed(limit=PAGE + 1, before=before and min(max(before, 0), 2**62))
    events = door().log.read(page) if page else []
    return render_template(
        "log.html",
        chosen=chosen,
        events=events[:PAGE],
        more=len(events) > PAGE,
        query={key: value for key in FILTERS if (value := request.args.get(key))},
        suggested=door().people.find("", "", 0, MOST_SUGGESTED).people,
    )


@allow("viewer")
def event(seq: int) -> str:
    return render_template("event.html", event=door_api.event(seq))


@allow("viewer")
def export() -> ResponseReturnValue:
    if not (query := _selection().query):
        return log()
    door().log.read(query.changed(limit=1))  # A bad filter is refused before the download begins.
    door().log.note(Kind.LOG_EXPORTED)
    return download(event_words.csv_lines(read_events(door(), query), door().site.info().name), "doorvault-log.csv")


def _selection() -> Selection:
    """`person` is an ID, from a link. It gives way to `who` once another name is typed there, or none."""
    asked = request.args
    person: PersonInfo | None = door().people.get(asked["person"]) if asked.get("person") else None
    if (who := asked.get("who")) is not None and not (person and person.name == who):
        if len(who) > names.LONGEST:
            raise DoorvaultError(f"a name can have at most {names.LONGEST} characters")
        found = door().people.find(who, "", 0, PAGE).people if who.strip() else []
        found = [one for one in found if names.key(who) in (names.key(one.name), one.member)] or found
        if who.strip() and len(found) != 1:
            return Selection(None, candidates=found)
        person = found[0] if found else None
    kinds = SHOWN[asked["show"]][1] if asked.get("show") in SHOWN else ()
    places = {name: asked.get(name, "") for name in ("door", "start", "end")}
    return Selection(
        LogQuery(kinds=kinds, person_id=person.id if person else "", newest_first=True).changed(**places), person
    )
