"""The operations on accounts, tokens and settings. A token cannot create accounts or other tokens."""

from typing import Literal

from flask import g

from device.console import tuning
from device.console.accounts import AccountInfo, NewToken, Token
from device.console.context import console, door
from device.console.guards import in_api, require_password
from device.console.operation import Seen, note_changes, operation
from device.rpc.operations import AccountRole
from device.schema.tokens import Job
from device.settings.tunable import Tunable

Blank = Literal[""] | None
"""A choice that was left open."""


@operation("GET /accounts", "owner", tokens=False)
def accounts() -> list[AccountInfo]:
    """The console's accounts."""
    return console().accounts.accounts()


@operation("POST /accounts", "owner", "The account is added.", tokens=False)
def add_account(name: str, role: AccountRole, password: str) -> None:
    """Add an account."""
    console().accounts.add(door(), name, role, password)


@operation("PATCH /accounts", "owner", "The role is changed, and applies at once.", tokens=False)
def change_role(name: str, role: AccountRole) -> None:
    """Give an account another role. An owner who stops being one loses the tokens that they made."""
    console().accounts.set_role(door(), name, role)


@operation("PUT /accounts/password", "owner", "Their password is changed, and they are signed out.", tokens=False)
def reset_password(name: str, new_password: str, password: str) -> None:
    """Set another account's password. `password` is the caller's own."""
    require_password(password)
    console().accounts.set_password(door(), name, new_password)


@operation("DELETE /accounts", "owner", "The account is removed, with its tokens.", tokens=False)
def remove_account(name: str) -> None:
    """Remove an account, its sessions and the tokens that it made."""
    console().accounts.remove(door(), name)


@operation("PUT /password", "viewer", "Your password is changed, and your other devices are signed out.", tokens=False)
def change_password(password: str, new_password: str) -> None:
    """Change the caller's own password."""
    require_password(password)
    g.caller.password = console().accounts.set_password(door(), g.caller.name, new_password).password


@operation("GET /tokens", "owner", tokens=False)
def tokens() -> list[Token]:
    """The API's tokens, without their secrets."""
    return console().accounts.tokens()


@operation("POST /tokens", "owner", "This is the token. It cannot be shown again.", tokens=False)
def issue_token(
    name: str, role: AccountRole | Blank = None, job: Job | Blank = None, expires: str | None = None
) -> NewToken:
    """Make a token, with either a `role` or one `job`. `expires` is the last day on which it works."""
    if job and not in_api():  # The form always sends a role.
        role = None
    return console().accounts.issue_token(door(), name, role or None, g.caller.name, job=job or None, expires=expires)


@operation("DELETE /tokens/<token_id>", "owner", "The token is revoked.", tokens=False)
def revoke_token(token_id: str) -> None:
    """Revoke a token at once."""
    console().accounts.revoke_token(door(), token_id)


@operation("GET /settings", "owner")
def settings() -> Tunable:
    """The settings that can be changed in the console, as they are in the file."""
    return tuning.read(console().folder)


@operation("PATCH /settings", "owner", "Saved.", more=Tunable)
def change_settings(seen: Seen = None, **changes: float | None) -> Tunable:
    """Change settings, at once; but `false_accept_rate` and `demand_face` wait for a restart. Omitted ones stay."""
    note_changes(seen, lambda: settings().as_json())
    return tuning.change(console().folder, door(), changes, seen)


@operation("POST /door/restart", "owner", "The door is restarting, and stays locked meanwhile.")
def restart() -> None:
    """Have systemd start the daemon afresh."""
    door().lock.restart()
