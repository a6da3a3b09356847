"""Commands for the web console and its accounts."""

import signal
from contextlib import suppress
from typing import BinaryIO

import click

from device.cli.common import doorvault, folder, service
from device.command_line import say, tell
from device.files import write_private
from device.schema.events import Kind

PORT = 8420
RESTART = "It takes effect when the console restarts: sudo systemctl restart doorvault-console"


@doorvault.group(invoke_without_command=True)
@click.option("--port", type=click.IntRange(0, 65535), default=PORT, show_default=True)
def console(port: int) -> None:
    """Serve the web console and the API, on loopback until `console open`."""
    if click.get_current_context().invoked_subcommand:
        return
    from device.console import server
    from device.console.app import create_app

    folder().require()
    certificate = path if (path := server.certificate_file(folder())).exists() else None
    hosts = server.inspect(certificate.read_bytes())[0] if certificate else ["127.0.0.1"]
    app = create_app(folder(), hosts)
    listener = server.listen(app, port, certificate)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        say(f"{'https' if certificate else 'http'}://{[*hosts, 'localhost'][0]}:{listener.bind_addr[1]}/")
        if not app.extensions["console"].accounts.accounts():
            tell("There is no account yet. `doorvault admin reset` shows the one-time code that makes the first.")
        with suppress(KeyboardInterrupt):
            listener.serve()
    finally:
        listener.stop()


@console.command("open")
@click.option("--name", "names", multiple=True, help="A further host name to answer to. It can be repeated.")
@click.option(
    "--certificate", type=click.File("rb"), metavar="PEM", help="Your own, with its key. - is standard input."
)
def open_up(names: list[str], certificate: BinaryIO | None) -> None:
    """Open the console to the network, over TLS. It answers to its addresses and its certificate's names."""
    from device.console import server

    if names and certificate:
        raise click.UsageError("a certificate brings its own names; leave --name out")
    pem = certificate.read(1 << 20) if certificate else server.self_signed(names)
    hosts, fingerprint = server.inspect(pem)
    with service(write=True) as door:
        door.log.note(Kind.CONSOLE_OPENED, ", ".join(hosts))
    write_private(server.certificate_file(folder()), pem)
    say(f"open, as {', '.join(hosts)}; the certificate's SHA-256 fingerprint is {fingerprint}")
    tell(RESTART)


@console.command()
def close() -> None:
    """Keep the console to loopback again."""
    from device.console import server

    server.certificate_file(folder()).unlink(missing_ok=True)
    with service(write=True) as door:
        door.log.note(Kind.CONSOLE_CLOSED)
    say("closed")
    tell(RESTART)


@doorvault.group()
def admin() -> None:
    """The console's accounts."""


@admin.command()
@click.argument("name", required=False)
@click.option("--new-owner", is_flag=True, help="Make another owner, on a door that already has accounts.")
def reset(name: str | None, new_owner: bool) -> None:
    """Print a one-time code that sets the password of the account NAME, or that makes the door's first owner."""
    from device.console.accounts import Accounts

    if name is not None and new_owner:
        raise click.UsageError("--new-owner takes no NAME; the new owner chooses one on the set-up page")
    with service(write=True) as door:
        say(Accounts(folder()).new_code(door, name, new_owner=new_owner))
    tell(f"This code sets the password of {name}, whose role stays." if name else "This code makes a new owner.")
    tell("Type it within an hour on the console's page /set-up. It works once.")


@admin.command("list")
def list_accounts() -> None:
    """List the accounts and the API's tokens."""
    from device.console.accounts import Accounts

    folder().require()
    for account in Accounts(folder()).accounts():
        say(f"{account.name}: {account.role}")
    for token in Accounts(folder()).tokens():
        say(f"token {token.name}: {token.terms}, made by {token.by}")
