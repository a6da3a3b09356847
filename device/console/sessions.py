"""Who is signed in, and who has guessed too often. All of it is kept in memory only."""

import math
import secrets
import threading
import time
from dataclasses import dataclass, field

from werkzeug.exceptions import TooManyRequests

from device import names
from device.console.accounts import Account, Accounts, Token
from device.console.notices import Notice
from device.rpc.operations import RANKS, AccountRole
from device.schema.roster import RosterChoices

SESSION_SECONDS = 12 * 3600
MOST_SESSIONS = 500
WINDOW_SECONDS = 600
TRIES = {"address": 5, "account": 20}
"""The wrong passwords allowed in one window. An account gets more, so that one stranger cannot lock its owner out."""


@dataclass(frozen=True, repr=False)
class RosterDraft:
    """An uploaded file and the answers so far. The session holds it, so that its preview has an address for Back."""

    data: bytes
    stated: RosterChoices
    forget: bool
    id: str = field(default_factory=secrets.token_urlsafe)


@dataclass(repr=False)
class SignedIn:
    """The person or API token behind a request."""

    name: str
    role: AccountRole
    password: object = None
    """The account's hash at sign-in. A token's caller has none."""
    token: Token | None = None
    csrf: str = field(default_factory=secrets.token_urlsafe)
    ends: float = field(default_factory=lambda: time.monotonic() + SESSION_SECONDS)
    notice: Notice | None = None
    """A message that the next page shows once."""
    roster: RosterDraft | None = None

    def may(self, role: AccountRole) -> bool:
        return RANKS.index(self.role) >= RANKS.index(role)


class Sessions:
    """The open sessions, by their cookies."""

    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._callers: dict[str, SignedIn] = {}

    def open(self, account: Account) -> str:
        for oldest in list(self._callers)[:-MOST_SESSIONS]:
            self.close(oldest)
        key = secrets.token_urlsafe()
        self._callers[key] = SignedIn(account.name, account.role, account.password)
        self._callers[key].notice = Notice()  # Like any page that answers a form, the first ignores a second tap.
        return key

    def find(self, key: str) -> SignedIn | None:
        """A new password, or the account's removal, ends its sessions at once. A new role applies at once."""
        if (caller := self._callers.get(key)) and time.monotonic() < caller.ends:
            account = self._accounts.account(caller.name)
            if account and account.password == caller.password:
                caller.role = account.role
                return caller
        return None

    def close(self, key: str) -> None:
        self._callers.pop(key, None)


class Attempts:
    """Limits guesses at passwords. A try is counted before it is judged, so guesses sent side by side count too."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._tries: list[tuple[float, dict[str, str]]] = []

    def take(self, address: str, account: str) -> None:
        now, this = time.monotonic(), {"address": address, "account": names.key(account)}
        with self._mutex:
            self._tries = [(at, who) for at, who in self._tries if at > now - WINDOW_SECONDS]
            for kind, most in TRIES.items():
                if len(times := [at for at, who in self._tries if who[kind] == this[kind]]) >= most:
                    wait = math.ceil(times[0] + WINDOW_SECONDS - now)
                    raise TooManyRequests(f"Too many tries. Wait {math.ceil(wait / 60)} min.", retry_after=wait)
            self._tries.append((now, this))

    def forgive(self, address: str, account: str) -> None:
        """Forgets the tries at this account only. Otherwise signing in to one account would buy guesses at another."""
        with self._mutex:
            this = {"address": address, "account": names.key(account)}
            self._tries = [(at, who) for at, who in self._tries if who != this]
