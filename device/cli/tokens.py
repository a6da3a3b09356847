"""Commands for the API's tokens."""

import typing

import click

from device import names
from device.cli.common import doorvault, folder, json_option, service
from device.command_line import print_json, say, tell
from device.errors import DoorvaultError
from device.rpc.operations import AccountRole
from device.schema.tokens import Job


@doorvault.group()
def token() -> None:
    """Make, list and revoke tokens, with which scripts use the API."""


@token.command()
@click.argument("name")
@click.option("--job", type=click.Choice(typing.get_args(Job)), help="Let it do this one job, and nothing else.")
@click.option("--role", type=click.Choice(typing.get_args(AccountRole)), help="Or let it do all that this role may.")
@click.option("--expires", metavar="DATE", help="The last day on which it works.")
def add(name: str, job: Job | None, role: AccountRole | None, expires: str | None) -> None:
    """Make a token, and print it this once. NAME says what it is for, and is what the log calls it."""
    from device.console.accounts import COMMAND_LINE, Accounts

    with service(write=True) as door:
        made = Accounts(folder()).issue_token(door, name, role, COMMAND_LINE, job=job, expires=expires)
    say(made.token)
    tell(f"This is the token {made.name}: {made.terms}. It cannot be shown again.")


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens, without their secrets."""
    from device.console.accounts import Accounts

    folder().require()
    tokens = Accounts(folder()).tokens()
    if as_json:
        print_json([one.as_json() for one in tokens])
        return
    for one in tokens:
        say(f"{one.name}: {one.terms}, made by {one.by}")


@token.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Revoke a token at once."""
    from device.console.accounts import Accounts

    with service(write=True) as door:
        accounts = Accounts(folder())
        if not (found := [one for one in accounts.tokens() if names.key(one.name) == names.key(name)]):
            raise DoorvaultError(f"there is no token called {name}; `doorvault token list` shows them")
        accounts.revoke_token(door, found[0].id)
    say(f"revoked the token {found[0].name}")
