"""An event in plain words. The lists, the event's page and the export all use these."""

from collections.abc import Iterable, Iterator

from device.console import wording
from device.console.plain_words import plainly
from device.schema.events import Event, Kind
from device.service.conflicts import label
from device.service.spreadsheet_csv import spreadsheet_lines
from device.service.tries import PROOF_USE

COLUMNS = ("event", "time", "what", "person", "member", "door", "detail", "by")
VISIT_LEADS = {
    Kind.UNUSABLE: "The touch could not be read",
    Kind.LOCKED_OUT: "Someone was turned away, after too many refusals in a row",
    Kind.FAULT: "A fault kept the door from deciding",
}


def headline(event: Event) -> str:
    if event.use == PROOF_USE:
        return "Finger checked for an enrolment" if event.granted else "Finger refused for an enrolment"
    return wording.HEADLINES.get(event.kind) or wording.sentence(event.kind.replace("-", " "))


def detail(event: Event) -> str:
    """The reason, or else what was used, or else the alarm's name."""
    if event.kind == Kind.AMENDED and event.reason:
        return wording.sentence(", ".join(map(label, event.reason.split(", "))))
    if event.kind == Kind.SETTINGS_CHANGED and event.reason:
        changes = (change.partition(".")[2].partition(" = ") for change in event.reason.split(", "))
        return "; ".join(f"{wording.SETTINGS.get(name, name)}: {value}" for name, _, value in changes)
    if event.reason:  # An administrator's reason may begin with a name, which keeps its spelling.
        return event.reason if event.by else plainly(wording.reason(event.reason)).removesuffix(".")
    used = map(wording.trait if event.by else wording.sample, event.traits)
    return wording.sentence(" + ".join(used) or (event.alarm or "").replace("-", " "))


def summary(event: Event) -> str | None:
    """One sentence on how a visit ended. None for any other event."""
    why, who = wording.reason(event.reason or ""), event.person or "Someone who has since been erased"
    if event.kind == Kind.GRANTED:
        return f"{who} was let in{_means(event)}."
    if event.kind == Kind.REFUSED and event.person:
        return plainly(f"the door knew {who}, but a rule refused: {why}")
    if event.kind == Kind.REFUSED:
        return plainly(f"the door refused someone: {why}")
    lead = next((lead for kind, lead in VISIT_LEADS.items() if kind == event.kind), None)
    return lead and plainly(f"{lead}: {why}" if why else lead)


def csv_lines(events: Iterable[Event], own_door: str | None) -> Iterator[str]:
    """`own_door` is the name for the events that name no door."""
    rows = (
        (
            *(event.seq, wording.when(event.time, "%Y-%m-%d %H:%M:%S"), headline(event), event.person, event.member),
            *(event.door or own_door, detail(event), event.account or event.by),
        )
        for event in events
    )
    return spreadsheet_lines(COLUMNS, rows, quote_all=True)


def _means(event: Event) -> str:
    names = [f"a {name}" if name == "second touch" else f"their {name}" for name in map(wording.sample, event.traits)]
    return f" with {' and '.join(names)}" if names else ""
