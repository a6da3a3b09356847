"""The operations on accounts, tokens and settings. A token cannot make itself a successor or an account."""

from __future__ import annotations

from typing import Any

from flask import g
from pydantic import create_model

from device.console.context import console, door
from device.console.guards import require_password
from device.console.operation import Fields, Seen, note_changes, operation
from device.service import tuning
from device.service.accounts import Role

_ANY_OF: dict[str, Any] = {name: (kind | None, None) for name, (_, kind) in tuning.TUNABLE.items()}
Tunable = create_model("Tunable", __base__=Fields, **_ANY_OF)


@operation("GET /accounts", "owner", tokens=False)
def accounts() -> list[dict[str, Any]]:
    """The console's accounts."""
    return console().accounts.accounts()


@operation("POST /accounts", "owner", "The account is added.", tokens=False)
def add_account(name: str, role: Role, password: str) -> None:
    """Add an account."""
    console().accounts.add(door(), name, role, password)


@operation("DELETE /accounts", "owner", "The account is removed, with its tokens.", tokens=False)
def remove_account(name: str) -> None:
    """Remove an account, its sessions and the tokens that it made."""
    console().accounts.remove(door(), name)


@operation("PUT /password", "viewer", "Your password is changed, and your other devices are signed out.", tokens=False)
def change_password(password: str, new_password: str) -> None:
    """Change the caller's own password."""
    require_password(password)
    g.caller.password = console().accounts.set_password(door(), g.caller.name, new_password)["password"]


@operation("GET /tokens", "owner", tokens=False)
def tokens() -> list[dict[str, Any]]:
    """The API's tokens, without their secrets."""
    return console().accounts.tokens()


@operation("POST /tokens", "owner", "This is the token. It cannot be shown again.", tokens=False)
def issue_token(name: str, role: Role) -> dict[str, str]:
    """Make a token."""
    return console().accounts.issue_token(door(), name, role, g.caller.name)


@operation("DELETE /tokens/<token_id>", "owner", "The token is revoked.", tokens=False)
def revoke_token(token_id: str) -> None:
    """Revoke a token at once."""
    console().accounts.revoke_token(door(), token_id)


@operation("GET /settings", "owner")
def settings() -> dict[str, Any]:
    """The settings that can be changed from afar, as they are in the file."""
    return tuning.read(console().folder)


@operation("PATCH /settings", "owner", "Saved. The door takes them up when it restarts.", more=Tunable)
def change_settings(seen: Seen = None, **changes: float | None) -> dict[str, Any]:
    """Change settings, from the daemon's next start. What is left out stays."""
    note_changes(seen, settings)
    return tuning.change(console().folder, door(), changes, seen)


@operation("POST /door/restart", "owner", "The door is restarting, and stays locked meanwhile.")
def restart() -> None:
    """Have systemd start the daemon afresh."""
    door().restart()
