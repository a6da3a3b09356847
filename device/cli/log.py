"""Commands that show and check the audit log."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from typing import Any

import click

from device.cli.common import json_option, say, service, state_option
from device.service.log_csv import csv_lines
from device.service.service import Service
from device.store.audit import Kinds
from device.store.names import plain


@click.group(invoke_without_command=True)
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe to open in a spreadsheet.")
@click.option("--last", type=click.IntRange(0, 10**9), metavar="N", help="Only the newest N events.")
@click.option("--person", metavar="NAME", help="Only this person's events.")
@click.option("--kind", multiple=True, help="Only this kind, such as granted, refused or alarm. Repeat it for several.")
@state_option
def log(as_json: bool, as_csv: bool, last: int | None, person: str | None, kind: tuple[str, ...]) -> None:
    """Show the audit log, oldest first."""
    if click.get_current_context().invoked_subcommand:
        return
    if as_json and as_csv:
        raise click.UsageError("choose --json or --csv")
    with service(write=False) as door:
        if kind:
            door.check_kinds(kind)
        events = read_events(door, 0 if last is None else door.before_last(last, person, kind), person, kind)
        if as_csv:
            sys.stdout.writelines(csv_lines(events))
        else:
            for event in events:
                click.echo(json.dumps(event, ensure_ascii=False) if as_json else plain(_line(event)))


@log.command()
@state_option
def verify() -> None:
    """Check that no event was altered, deleted or cut off."""
    with service(write=False) as door:
        chain = door.verify_log()
    say(f"the log is intact: {chain['last'] - chain['first'] + 1} events, up to {chain['last']} ({chain['link'][:16]})")


def read_events(door: Service, after: int, name: str | None, kind: Kinds) -> Iterator[dict[str, Any]]:
    while page := door.events(after, name=name, kind=kind):
        for event, time in zip(page, door.local_times([event["time"] for event in page]), strict=True):
            yield event | {"time": time}
        after = page[-1]["seq"]


def _line(event: dict[str, Any]) -> str:
    traits = "+".join(event.get("traits", ()))
    took = f"{event['ms']} ms" if "ms" in event else None
    by = "by " + " as ".join(event[key] for key in ("account", "by") if key in event) if "by" in event else None
    parts = (event["person"], event.get("alarm"), event.get("use"), traits, took, event.get("reason"), by)
    return f"{event['seq']:6}  {event['time']}  {event['kind']:13}  {'  '.join(filter(None, parts))}".rstrip()


COMMANDS = [log]
