"""Commands that show and check the audit log."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator

import click

from device.access.hours import parse_date
from device.cli.common import doorvault, json_option, person_named, service
from device.command_line import print_json, say, tell
from device.errors import DoorvaultError
from device.schema.events import Event, LogQuery
from device.service import log_follower
from device.service.log_follower import read_events
from device.service.service import Service
from device.service.spreadsheet_csv import attendance_lines, csv_lines

FOLLOW_SECONDS = 0.5


def period_options(command: Callable[..., None]) -> Callable[..., None]:
    start = click.option("--from", "--since", "start", metavar="DATE", default="", help="The first day.")
    end = click.option("--to", "--until", "end", metavar="DATE", default="", help="The last day.")
    return start(end(command))


@doorvault.group(invoke_without_command=True)
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe to open in a spreadsheet.")
@click.option("--last", type=click.IntRange(0, 10**9), metavar="N", help="Only the newest N events.")
@click.option("--person", metavar="NAME", help="Only this person's events.")
@click.option("--kind", multiple=True, help="Only this kind, such as granted, refused or alarm. Repeat it for several.")
@click.option("--door", "door_name", metavar="DOOR", default="", help="On a hub: only this door's events.")
@period_options
@click.option("--after", metavar="CURSOR", help="Only the events after this one. Give its cursor or its seq.")
@click.option("--follow", "-f", is_flag=True, help="Keep running, and print each new event.")
def log(
    as_json: bool,
    as_csv: bool,
    last: int | None,
    person: str | None,
    kind: tuple[str, ...],
    door_name: str,
    start: str,
    end: str,
    after: str | None,
    follow: bool,
) -> None:
    """Show the audit log, oldest first."""
    if click.get_current_context().invoked_subcommand:
        return
    if as_json and as_csv:
        raise click.UsageError("choose --json or --csv")
    _check_period(start, end)
    with service(write=False) as door:
        door.log.check_kinds(list(kind))
        query = LogQuery(kinds=kind, door=door_name, person_id=_person_id(door, person), start=start, end=end)
        seen = 0 if after is None else log_follower.resume_after(door, log_follower.parse_cursor(after))
        query = query.changed(after=seen if last is None else max(seen, door.log.before_last(last, query)))
        if not follow:
            _print(read_events(door, query), as_json, as_csv)
            return
    _print(_follow(query), as_json, as_csv)


@doorvault.command()
@period_options
@click.option("--person", metavar="NAME", help="Only this person.")
def attendance(start: str, end: str, person: str | None) -> None:
    """Print each person's first and last entry on each day, as CSV."""
    _check_period(start, end)
    with service(write=False) as door:
        sys.stdout.writelines(attendance_lines(door, start, end, _person_id(door, person)))


@log.command()
@click.option("--door", "door_name", metavar="DOOR", help="On a hub: also check that this door's events are all there.")
def verify(door_name: str | None) -> None:
    """Check that no event was altered, deleted or cut off."""
    with service(write=False) as door:
        chain = door.site.verify_log(door_name) if door_name else door.log.verify()
    say(f"the log is intact: {chain.last - chain.first + 1} events, up to {chain.last} ({chain.link[:16]})")


def _follow(query: LogQuery) -> Iterator[Event]:
    """Connects afresh for each look, so that it outlasts a restart of the daemon and a restore."""
    place, fault = log_follower.Place(query.after or 0), None
    while True:
        try:
            with service(write=False) as door:
                newest, after = log_follower.end(door), log_follower.resume_after(door, place)
                for event in read_events(door, query.changed(after=after, before=newest.seq + 1)):
                    yield event
                    place = log_follower.parse_cursor(event.cursor)
                place, fault = newest if newest.seq >= after else place, None
        except DoorvaultError as error:
            if fault != (fault := str(error)):
                tell(f"{fault}; still following")
        sys.stdout.flush()
        time.sleep(FOLLOW_SECONDS)


def _print(events: Iterable[Event], as_json: bool, as_csv: bool) -> None:
    if as_csv:
        sys.stdout.writelines(csv_lines(events))
        return
    for event in events:
        if as_json:
            print_json(event.as_json())
        else:
            say(_line(event))


def _check_period(start: str, end: str) -> None:
    first, last = (day and parse_date(day) for day in (start, end))
    if first and last and last < first:
        raise DoorvaultError(f"the last day, {last}, is before the first, {first}")


def _person_id(door: Service, name: str | None) -> str:
    return "" if name is None else person_named(door, name).id


def _line(event: Event) -> str:
    took = None if event.ms is None else f"{event.ms} ms"
    by = event.by and "by " + " as ".join(filter(None, (event.account, event.by)))
    who = event.person and event.member and f"{event.person} ({event.member})"
    picture = "(the camera saw a picture, not a live face)" if event.saw_picture else None
    parts = (event.door, who or event.person, event.alarm, event.use, "+".join(event.traits), took, event.reason, by)
    return f"{event.seq:6}  {event.time}  {event.kind:13}  {'  '.join(filter(None, (*parts, picture)))}".rstrip()
