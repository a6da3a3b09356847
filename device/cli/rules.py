"""Commands about groups, holidays, the lock and the clock."""

from datetime import datetime

import click

from device.cli.common import doorvault, json_option, service
from device.command_line import print_json, say, tell
from device.schema.door import GroupHours
from device.service.service import Service


@doorvault.group()
def group() -> None:
    """Groups of people, and their hours.

    HOURS are like "weekdays 8am-6pm; sat 22:00-02:00; hol 10:00-12:00", or "always" or "never".
    """


@group.command("list")
@json_option
def list_groups(as_json: bool) -> None:
    """List the groups."""
    with service(write=False) as door:
        groups = door.rules.groups()
    if as_json:
        print_json([each.as_json() for each in groups])
        return
    for each in groups:
        doors = f"; opens {', '.join(each.doors) or 'no door'}" if "doors" in each.model_fields_set else ""
        say(f"{each.name} ({each.members}): {each.hours}{doors}")


@group.command("add")
@click.argument("name")
@click.argument("hours")
def add_group(name: str, hours: str) -> None:
    """Make a group."""
    with service(write=True) as door:
        _say_group(door.rules.add_group(name, hours))
        if door.site.info().role:
            tell("It opens no door until you name some, with `doorvault group doors`.")


@group.command("doors")
@click.argument("name", metavar="GROUP")
@click.argument("doors", metavar="DOOR...", nargs=-1, required=True)
def group_doors(name: str, doors: list[str]) -> None:
    """On a site's hub: set all the doors that a group opens, or "none"."""
    wanted = [] if [one.casefold() for one in doors] == ["none"] else list(doors)
    with service(write=True) as door:
        say(f"{name} opens: {', '.join(door.site.set_group_doors(name, wanted)) or 'no door'}")


@group.command("hours")
@click.argument("name")
@click.argument("hours")
def group_hours(name: str, hours: str) -> None:
    """Replace a group's hours."""
    with service(write=True) as door:
        _say_group(door.rules.change_group(name, hours))


@group.command("rename")
@click.argument("name")
@click.argument("new_name")
def rename_group(name: str, new_name: str) -> None:
    """Rename a group. It keeps its members."""
    with service(write=True) as door:
        _say_group(door.rules.change_group(name, new_name=new_name))


@group.command("delete")
@click.argument("name")
def delete_group(name: str) -> None:
    """Delete a group. Its members lose its hours."""
    with service(write=True) as door:
        deleted = door.rules.delete_group(name)
    say(f"deleted {deleted.name}; {deleted.stranded} left in no group, and so not let in")


@doorvault.group()
def holiday() -> None:
    """Days on which only "hol" hours apply."""


@holiday.command("list")
def list_holidays() -> None:
    """List the holidays."""
    with service(write=False) as door:
        for day, label in door.rules.holidays().items():
            say(f"{day}  {label}".rstrip())


@holiday.command("add")
@click.argument("dates", metavar="DATE...", nargs=-1, required=True)
@click.option("--label", default="", help="What to call them.")
def add_holidays(dates: list[str], label: str) -> None:
    """Add holidays."""
    with service(write=True) as door:
        say(f"added {', '.join(door.rules.add_holidays(dates, label))}")


@holiday.command("delete")
@click.argument("date")
def delete_holiday(date: str) -> None:
    """Make a holiday an ordinary day again."""
    with service(write=True) as door:
        say(f"deleted {door.rules.delete_holiday(date)}")


@doorvault.command("open-hours")
@click.argument("hours", required=False)
def open_hours(hours: str | None) -> None:
    """Show or set the hours in which the door stands unlocked, such as "mon-fri 09:00-17:00" or "never"."""
    with service(write=hours is not None) as door:
        say(door.lock.mode().open_hours if hours is None else door.rules.set_open_hours(hours))


@doorvault.command()
@click.argument("groups", metavar="[GROUP]...", nargs=-1)
def keyholders(groups: tuple[str, ...]) -> None:
    """Show or set the groups whose first member to come in starts the open hours. With "none", the clock does."""
    with service(write=bool(groups)) as door:
        if groups:
            door.rules.set_keyholders([] if groups == ("none",) else list(groups))
        names = door.lock.mode().keyholders
    if names is None:
        say("none: the open hours start by the clock")
    else:
        say(", ".join(names) or "their groups are gone, so the open hours never start")


@doorvault.command("lock-now")
def lock_now() -> None:
    """End any hold, and the open hours for the rest of today. People still come in as usual."""
    with service(write=True) as door:
        door.lock.lock_now()
        _say_mode(door)


@doorvault.command()
def unlock() -> None:
    """Release the lock once, even in a lockdown."""
    with service(write=True) as door:
        door.lock.unlock()
    say("unlocked once")


@doorvault.command("hold-open")
@click.argument("minutes", type=float, required=False)
@click.option("--end", is_flag=True, help="End it early.")
def hold_open(minutes: float | None, end: bool) -> None:
    """Leave the door unlocked for MINUTES, up to a day."""
    if end == (minutes is not None):
        raise click.UsageError("give either MINUTES or --end")
    with service(write=True) as door:
        if minutes is None:
            door.lock.end_hold()
        else:
            door.lock.hold_open(minutes)
        _say_mode(door)


@doorvault.command()
@click.option("--end", is_flag=True, help="Go back to the usual rules.")
def lockdown(end: bool) -> None:
    """Let nobody in, until it is ended. The exit button and the fire input work as ever."""
    with service(write=True) as door:
        door.lock.end_lockdown() if end else door.lock.lock_down()
        _say_mode(door)


@doorvault.command()
@click.option("--confirm", is_flag=True, help="Vouch for the system clock until the next boot. Check `date` first.")
def clock(confirm: bool) -> None:
    """Show the time that the rules go by. With no network or clock module, use timedatectl, then --confirm."""
    with service(write=confirm) as door:
        before = door.lock.mode().time
        if confirm:
            door.lock.confirm_time()
        mode = door.lock.mode()
    if (
        confirm
        and before
        and mode.time
        and abs(leap := datetime.fromisoformat(mode.time) - datetime.fromisoformat(before)).days
    ):
        whither = "later" if leap.days > 0 else "earlier"
        tell(
            f"This is {abs(leap).days} days {whither} than the door had it. If that is wrong, set it and confirm again."
        )
    if mode.time_source:
        say(f"{mode.time}, by {mode.time_source}")
    else:
        say(f"unknown; last trusted: {mode.last_trusted or 'never'}")
        if mode.time:
            tell(f"Dates are judged by {mode.time}, which is that time plus the door's running time since.")
        tell("Those with set hours or a pass shorter than a month are refused, and open hours do not apply.")


def _say_group(group: GroupHours) -> None:
    say(f"{group.name}: {group.hours}")


def _say_mode(door: Service) -> None:
    mode = door.lock.mode()
    held = mode.held_open and f"the door stands unlocked, by {mode.held_open}"
    say("the door is locked down" if mode.lockdown else held or "the door is locked, under the usual rules")
    if mode.held_open == "its hours":
        tell("`doorvault lock-now` ends them for today.")
    if mode.unsaved:
        tell("This is in force, but the disk is full or failing, so nobody is let in: run `doorvault doctor`.")
