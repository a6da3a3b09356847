"""Commands about visitors."""

from datetime import datetime

import click

from device.cli.common import doorvault, json_option, service
from device.command_line import print_json, say, tell
from device.schema.visitors import VisitorInfo


@doorvault.command()
@click.argument("name")
@click.option("--until", "ends", required=True, metavar="TIME", help="When the code stops working.")
@click.option("--from", "starts", metavar="TIME", help="When it starts working. Default: at once.")
@click.option("--uses", type=int, metavar="N", help="How often it lets them in. Default: any number of times.")
@click.option("--door", "doors", multiple=True, metavar="DOOR", help="On a site: a door that they may use. Repeat it.")
def visitor(name: str, ends: str, starts: str | None, uses: int | None, doors: list[str]) -> None:
    """Print a code for a visitor, who is erased when its time is over.

    A TIME is like "2027-03-25 17:00", "friday 5pm", "tomorrow 09:00" or "17:00".
    """
    with service(write=True) as door:
        added = door.visitors.add(name, ends, starts, uses, list(doors))
    say(added.new_code)
    tell(f"{added.name}: {_terms(added)}. The code cannot be shown again.")
    for warning in added.warnings:
        tell(f"Warning: {warning}.")


@doorvault.command()
@json_option
def visitors(as_json: bool) -> None:
    """List the visitors, with their times and how often they have come in."""
    with service(write=False) as door:
        everyone = door.visitors.all()
    if as_json:
        print_json([one.as_json() for one in everyone])
        return
    for one in everyone:
        say(f"{one.name}: {'cancelled' if one.cancelled else _terms(one)}; entries so far: {one.used}")


def _terms(visitor: VisitorInfo) -> str:
    times = {"from": visitor.starts, "until": visitor.ends}
    span = " ".join(f"{word} {datetime.fromisoformat(at):%a %Y-%m-%d %H:%M}" for word, at in times.items() if at)
    span += f", at {', '.join(visitor.doors)}" if visitor.doors else ""
    return span if visitor.uses is None else f"{span}, {'once' if visitor.uses == 1 else f'{visitor.uses} times'}"
