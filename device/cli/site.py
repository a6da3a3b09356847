"""Commands about a site of many doors."""

from pathlib import Path

import click

from device.cli.common import doorvault, folder, json_option, service
from device.command_line import print_json, say, tell, typed_or_piped
from device.errors import DoorvaultError
from device.files import read_text
from device.schema.site import DoorInfo, Expelled, MergePlan
from device.site.invitation import LONGEST_INVITATION

address_option = click.option(
    "--address",
    "addresses",
    multiple=True,
    metavar="HOST:PORT",
    help="Where the doors find the hub, if not at the --listen address. Repeat it for several.",
)


@doorvault.group()
def site() -> None:
    """Manage many doors from one hub."""


@site.command()
@click.option("--listen", metavar="HOST:PORT", help="Where the hub's broker listens, such as 0.0.0.0:4222.")
@address_option
@click.option("--cluster", multiple=True, metavar="HOST:PORT", help="Use your own NATS servers. Repeat it for each.")
@click.option("--ca", type=Path, metavar="FILE", help="With --cluster: the certificate of its authority.")
@click.option("--name", default="hub", show_default=True, help="The name of the hub's own door.")
def create(listen: str | None, addresses: list[str], cluster: list[str], ca: Path | None, name: str) -> None:
    """Make this state folder a site's hub. Its people and groups become the site's."""
    if bool(listen) == bool(cluster) or bool(cluster) != bool(ca) or (cluster and addresses):
        raise click.UsageError("give either --listen HOST:PORT, or --cluster and --ca")
    with service(write=True) as door:
        broker = door.site.create(name, listen, [*addresses, *cluster], _certificates(ca) if ca else None)
    _start_link()
    say(f"this is now a site's hub; its doors will connect to {' or '.join(broker.addresses)}")
    if cluster:
        tell(f"`doorvault site run` keeps the users that the cluster needs in {folder().broker / 'users.conf'}.")


@site.command()
@click.argument("name", metavar="DOOR")
@click.option("--enrol", "enrols", is_flag=True, help="Let people be enrolled there. It then holds every vault.")
@click.option("--replace", is_flag=True, help="Expel the door of this name, and give the new one its groups.")
def invite(name: str, enrols: bool, replace: bool) -> None:
    """On the hub: print an invitation. It works once, within 7 days, and is a secret until then."""
    with service(write=True) as door:
        invitation, expelled = door.site.invite(name, enrols, replace)
    click.echo(invitation)
    for line in _held_by(expelled) if expelled else ():
        tell(line)
    tell("On the door, run `doorvault site join` and paste this line.")
    if not replace:
        tell("It lets nobody in until a group names it: see `doorvault group doors --help`.")


@site.command()
def join() -> None:
    """On a door: read an invitation from standard input, and join that site."""
    text = typed_or_piped("Paste the invitation", LONGEST_INVITATION + 1, "replace", hidden=False)
    with service(write=True) as door:
        joined = door.site.join(text)
    _start_link()
    say(f"joined the site at {joined.hub} as {joined.name}; `doorvault site run` keeps this door in step")
    if joined.people:
        say(f"{len(joined.people)} of this door's people wait to be merged, and until then it goes by its own rules")
        say(f"on the hub, see what will be merged and what conflicts with: doorvault site merge {joined.name}")
    if joined.open_hours_end:
        say("its open hours will end, as the site lacks its keyholders or holidays; set those first, then the hours")
    if joined.fobs_and_codes:
        say(f"fobs and codes cannot be carried over, for: {', '.join(joined.fobs_and_codes)}")


@site.command()
@click.argument("name", metavar="DOOR")
@click.option("--apply", is_flag=True, help="Make the changes. Without this, they are only shown.")
@click.option("--same-names", is_flag=True, help="Take people with equal names to be the same people.")
def merge(name: str, apply: bool, same_names: bool) -> None:
    """On the hub: take in the people whom a door had before it joined."""
    with service(write=True) as door:
        plan = door.site.merge(name, same_names)
        _show_plan(plan)
        if plan.conflicts:
            raise DoorvaultError("nothing was merged; settle the conflicts first, or see --same-names in the help")
        if apply:
            door.site.merge(name, same_names, plan.confirm)
    say("merged") if apply else tell("Nothing has changed yet. To do this, run the command again with --apply.")


@site.command()
@click.option("--needs-daemon", is_flag=True, help="Never open the store itself. The systemd unit runs it this way.")
def run(needs_daemon: bool) -> None:
    """Keep the site in step, in the foreground. On the hub, this also runs nats-server."""
    from device.links.site.process import run as run_link

    if not needs_daemon:
        folder().require()
    run_link(folder(), needs_daemon=needs_daemon)


@site.command()
@json_option
def doors(as_json: bool) -> None:
    """List the doors, and how far behind each is."""
    with service(write=True, confirm=False) as door:
        listed = door.site.doors()
    if as_json:
        print_json([one.model_dump(mode="json") for one in listed])
        return
    for one in listed:
        say(f"{one.name}: {'; '.join(_summary(one))}")
        for alarm, cause in one.state.alarms.items() if one.state else ():
            say(f"  alarm, {alarm}: {cause}")
    if not listed:
        tell("There are no doors yet; `doorvault site invite DOOR` invites one.")


@site.command()
@click.argument("name", metavar="DOOR")
@click.argument("choice", type=click.Choice(["on", "off"], case_sensitive=False))
def enrolment(name: str, choice: str) -> None:
    """On the hub: mark a door for enrolment, or end that."""
    with service(write=True) as door:
        door.site.mark_for_enrolment(name, choice == "on")
    say("people can be enrolled there, and it holds every vault" if choice == "on" else "it holds only its own people")


@site.command()
@click.argument("name", metavar="DOOR")
def expel(name: str) -> None:
    """On the hub: cut a door off, and list what it held."""
    with service(write=True) as door:
        for line in _held_by(door.site.expel(name)):
            say(line)


@site.command()
def leave() -> None:
    """On a door: leave the site, and keep the people who may use this door."""
    with service(write=True) as door:
        door.site.leave()
    say("this door now works alone; on the hub, remove it with `doorvault site expel`")


@site.command()
@click.argument("addresses", metavar="HOST:PORT...", nargs=-1, required=True)
@click.option("--listen", metavar="HOST:PORT", help="On the hub: where its broker listens from now on.")
def address(addresses: list[str], listen: str | None) -> None:
    """After the hub has moved: give its new address, on the hub and on each door."""
    with service(write=True) as door:
        say(f"the hub is at {' or '.join(door.site.move(listen, list(addresses)).addresses)}")


def _start_link() -> None:
    """systemd watches this file, and starts `site run` when it is written."""
    folder().broker.parent.mkdir(mode=0o700, exist_ok=True)
    folder().broker.with_name("start").write_bytes(b"")


def _certificates(path: Path) -> str:
    import ssl

    text = read_text(path, 1)
    if "PRIVATE KEY" in text:
        raise DoorvaultError(
            f"{path} holds a private key, which must not go into invitations; give the certificate alone"
        )
    try:
        ssl.create_default_context(cadata=text)
    except (ssl.SSLError, TypeError):
        raise DoorvaultError(f"{path} holds no certificate in PEM form") from None
    return text


def _summary(door: DoorInfo) -> list[str]:
    parts = [door.problem or "connected"]
    if door.state and door.state.running:
        parts.append("locked down" if door.state.lockdown else "unlocked" if door.state.unlocked else "locked")
    if door.stage == "member" and (door.connected or door.behind):
        removals = f", {door.removals} of which may take access away" if door.removals else ""
        parts.append(f"{door.behind} change(s) behind{removals}" if door.behind else "up to date")
    parts.append(f"opened by {', '.join(door.groups) or 'no group'}")
    parts += ["marked for enrolment"] * (door.enrols and not door.is_hub)
    parts += [f"version {door.version}"] * bool(door.version)
    return parts + [f"last contact {door.last_contact}"] * bool(door.last_contact and not door.connected)


def _held_by(expelled: Expelled) -> list[str]:
    held = {
        "it held the vaults of": expelled.records,
        "if it was stolen, issue new fobs to": expelled.fobs,
        "if it was stolen, issue new codes to": expelled.codes,
        "if it was stolen, change the passwords of": expelled.accounts,
    }
    lines = [f"{lead}: {', '.join(names)}" for lead, names in held.items() if names]
    return [f"expelled {expelled.name}; if it still runs, it goes on letting in those whom it last knew", *lines]


def _show_plan(plan: MergePlan) -> None:
    lists = {
        "add": plan.added,
        "already at the hub": plan.matched,
        "new group, for this door alone": plan.groups,
        "fob or code cannot be carried over, and must be issued again": plan.fobs_and_codes,
        "note": plan.notes,
        "conflict": plan.conflicts,
    }
    for lead, entries in lists.items():
        for entry in entries:
            say(f"{lead}: {entry}")
