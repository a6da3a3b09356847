"""Who may use the console: accounts, API tokens and the one-time code.

They live in a file of their own, which holds only hashes and is left out of backups: a restore must not bring back a
removed account, an old password or a revoked token. Each change is logged first, so none can go unlogged.
"""

import fcntl
import hashlib
import secrets
import threading
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from pydantic import BaseModel, Field, TypeAdapter

from device import names
from device.access.hours import parse_date
from device.errors import DoorvaultError
from device.files import write_private
from device.rpc.operations import AccountRole
from device.schema.events import Kind
from device.schema.message import Message, Stored
from device.schema.tokens import JOBS, Job
from device.service.service import Service
from device.store.folder import Folder
from device.store.versioned import read_versioned

VERSION = 2
"""Written only while a token has a job or a last day. A reader of version 1 would overlook those limits."""
SHORTEST_PASSWORD, LONGEST_PASSWORD, FEWEST_CHARACTERS = 12, 200, 5
MOST = 100
COMMAND_LINE = "the command line"
"""The maker of a token that no account made."""
CODE_SECONDS = 3600
CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
COST = [2**14, 8, 5]
"""scrypt's n, r and p: 16 MB, which the door can spare, and a high p to keep each guess slow."""

_hashing = threading.Lock()


class PasswordHash(Stored):
    """A password's scrypt hash, with its salt and cost."""

    cost: list[int]
    salt: str
    hash: str


class AccountInfo(Message):
    """An account of the console."""

    name: str
    role: AccountRole


class Account(AccountInfo, Stored):
    """An account, with its password's hash."""

    password: PasswordHash


class Token(AccountInfo):
    """An API token, without its secret. `by` is the account that made it."""

    id: str
    by: str
    job: Job | None = None
    """The one job that it may do."""
    expires: str | None = None
    """The last day on which it works."""

    @property
    def terms(self) -> str:
        return ", ".join(
            filter(None, (f"{self.job} only" if self.job else self.role, self.expires and f"until {self.expires}"))
        )


class NewToken(Token):
    """A token that has just been made. This is the only time that its secret can be read."""

    token: str


class SetUpCode(Stored):
    """The one-time code. It sets the password of the account `name`, or without one makes an owner."""

    hash: str
    ends: float
    name: str | None


class AccountsFile(BaseModel):
    """The whole file: the accounts by the key of their name, and the tokens by their hash."""

    version: int = 1
    accounts: dict[str, Account] = Field(default_factory=dict)
    tokens: dict[str, Token] = Field(default_factory=dict)
    code: SetUpCode | None = None


ACCOUNTS = TypeAdapter(dict[str, Account])


class Accounts:
    """Reads and changes the file of accounts."""

    def __init__(self, folder: Folder) -> None:
        self._path, self._from_hub = folder.accounts, folder.site_accounts

    @property
    def are_the_hubs(self) -> bool:
        """On a joined door the accounts are the site's, and only its tokens are its own."""
        return self._from_hub.exists()

    def accounts(self) -> list[AccountInfo]:
        return [AccountInfo(name=one.name, role=one.role) for _, one in sorted(self._read().accounts.items())]

    def tokens(self) -> list[Token]:
        return list(self._read().tokens.values())

    def account(self, name: str) -> Account | None:
        return self._read().accounts.get(names.key(name))

    def by_password(self, name: str, password: str) -> Account | None:
        """The account, if this is its password. The check takes as long for a name that has no account."""
        account = self.account(name)
        stored = account.password if account else PasswordHash(cost=COST, salt="00", hash="")
        return account if secrets.compare_digest(_stretch(password, stored), stored.hash) else None

    def by_token(self, token: str) -> Token | None:
        return self._read().tokens.get(_digest(token))

    def new_code(self, door: Service, name: str | None, *, new_owner: bool = False) -> str:
        """A code that sets the password of the account `name`, or else makes a new owner. Any earlier code is void.

        Once the door has accounts, a new owner must be asked for outright.
        """
        code = "".join(secrets.choice(CODE_LETTERS) for _ in range(16))
        with self._changing() as book:
            if book.accounts and not (name or new_owner):
                raise DoorvaultError(
                    "say whose password to reset: `doorvault admin reset NAME` (`doorvault admin list` shows the "
                    "names); or, to make another owner, `doorvault admin reset --new-owner`"
                )
            name = name and _existing(book, name).name
            door.log.note(Kind.ADMIN_RESET, name)
            book.code = SetUpCode(hash=_digest(code), ends=time.time() + CODE_SECONDS, name=name)
        return "-".join(code[at : at + 4] for at in range(0, 16, 4))

    def redeem(self, door: Service, code: str, name: str, password: str) -> Account | None:
        """The account that the code has set up, or None if the code is wrong, used or too old."""
        with self._changing() as book:
            given, issued = _digest("".join(filter(str.isalnum, code)).upper()), book.code
            if not (issued and issued.hash == given and time.time() < issued.ends):
                return None
            if issued.name and names.key(issued.name) != names.key(name):
                raise DoorvaultError(f"this code is for the account {issued.name}")
            if not issued.name and (taken := book.accounts.get(names.key(name))):
                raise DoorvaultError(
                    f"there is already an account called {taken.name}, and this code makes a new owner; "
                    "for a lost password, get a code with `doorvault admin reset NAME`"
                )
            role: AccountRole = _existing(book, name).role if issued.name else "owner"
            book.code = None
            return _put(book, door, Kind.ACCOUNT_SET_UP, name, role, password)

    def add(self, door: Service, name: str, role: AccountRole, password: str) -> None:
        with self._changing() as book:
            if names.key(name) in book.accounts:
                raise DoorvaultError(f"there is already an account called {names.clean(name)}")
            if len(book.accounts) >= MOST:
                raise DoorvaultError(f"a door can have at most {MOST} accounts")
            _put(book, door, Kind.ACCOUNT_ADDED, name, role, password)

    def set_password(self, door: Service, name: str, password: str) -> Account:
        with self._changing() as book:
            return _put(book, door, Kind.PASSWORD_CHANGED, name, _existing(book, name).role, password)

    def set_role(self, door: Service, name: str, role: AccountRole) -> None:
        """An owner who is given another role loses the tokens that they made, as those may hold an owner's rights."""
        with self._changing() as book:
            if (account := _existing(book, name)).role == role:
                return
            if not _other_owners(book, account):
                raise DoorvaultError("the last owner must stay an owner; make someone else an owner first")
            door.log.note(Kind.ROLE_CHANGED, f"{account.name}, {role}")
            book.accounts[names.key(name)] = account.changed(role=role)
            _drop_tokens(book, name)

    def remove(self, door: Service, name: str) -> None:
        """Removes an account, and the tokens that it made."""
        with self._changing() as book:
            account = _existing(book, name)
            if not _other_owners(book, account):
                raise DoorvaultError("the last owner cannot be removed")
            door.log.note(Kind.ACCOUNT_REMOVED, account.name)
            del book.accounts[names.key(name)]
            _drop_tokens(book, name)

    def issue_token(
        self,
        door: Service,
        name: str,
        role: AccountRole | None,
        by: str,
        *,
        job: Job | None = None,
        expires: str | None = None,
    ) -> NewToken:
        if job and not role:
            role = JOBS[job].role
        elif job or not role:
            raise DoorvaultError(f"a token needs either a role, or one job: {', '.join(JOBS)}")
        if (expires := parse_date(expires) if expires else None) and expires < today(door):
            raise DoorvaultError(f"the token's last day, {expires}, has already passed")
        token = "dv_" + secrets.token_urlsafe(32)
        entry = Token(id=secrets.token_hex(8), name=names.clean(name), role=role, by=by, job=job, expires=expires)
        with self._changing(tokens_only=True) as book:
            if any(names.key(other.name) == names.key(name) for other in book.tokens.values()):
                raise DoorvaultError(f"there is already a token called {entry.name}")
            if len(book.tokens) >= MOST:
                raise DoorvaultError(f"a door can have at most {MOST} tokens")
            door.log.note(Kind.TOKEN_ISSUED, f"{entry.name}, {entry.terms}")
            book.tokens[_digest(token)] = entry
        return NewToken(**vars(entry), token=token)

    def revoke_token(self, door: Service, token_id: str) -> None:
        with self._changing(tokens_only=True) as book:
            if not (found := [at for at, one in book.tokens.items() if one.id == token_id]):
                raise DoorvaultError("there is no such token")
            door.log.note(Kind.TOKEN_REVOKED, book.tokens.pop(found[0]).name)

    def _read(self) -> AccountsFile:
        remedy = "delete it and run `doorvault admin reset`"
        book = read_versioned(self._path, AccountsFile, VERSION, remedy) or AccountsFile()
        if self.are_the_hubs:
            book.accounts, book.code = ACCOUNTS.validate_json(self._from_hub.read_bytes()), None
            makers = {key for key, one in book.accounts.items() if one.role == "owner"} | {names.key(COMMAND_LINE)}
            book.tokens = {at: one for at, one in book.tokens.items() if names.key(one.by) in makers}
        return book

    @contextmanager
    def _changing(self, *, tokens_only: bool = False) -> Iterator[AccountsFile]:
        if self.are_the_hubs and not tokens_only:
            raise DoorvaultError("this door is part of a site, so accounts and passwords are changed at its hub")
        with self._path.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            book = self._read()
            yield book
            book.version = VERSION if any(one.job or one.expires for one in book.tokens.values()) else 1
            if book != self._read():
                write_private(self._path, book.model_dump_json().encode())


def today(door: Service) -> str:
    """The day by which tokens expire. The door's time counts too, so that a clock that was set back revives none."""
    mode = door.lock.mode()
    return max(moment[:10] for moment in (mode.time or date.today().isoformat(), mode.last_trusted) if moment)


def _existing(book: AccountsFile, name: str) -> Account:
    if account := book.accounts.get(names.key(name)):
        return account
    raise DoorvaultError(f"there is no account called {names.clean(name)}")


def _other_owners(book: AccountsFile, account: Account) -> bool:
    return any(other.role == "owner" for other in book.accounts.values() if other is not account)


def _drop_tokens(book: AccountsFile, maker: str) -> None:
    book.tokens = {at: one for at, one in book.tokens.items() if names.key(one.by) != names.key(maker)}


def _put(book: AccountsFile, door: Service, kind: Kind, name: str, role: AccountRole, password: str) -> Account:
    name = names.clean(name)
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise DoorvaultError(f"a password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters")
    if len(set(password)) < FEWEST_CHARACTERS or names.key(password) == names.key(name):
        raise DoorvaultError("this password is too easy to guess; four random words make a good one")
    stored = PasswordHash(cost=COST, salt=secrets.token_hex(16), hash="")
    account = Account(name=name, role=role, password=stored.changed(hash=_stretch(password, stored)))
    door.log.note(kind, f"{name}, {role}")
    book.accounts[names.key(name)] = account
    return account


def _stretch(password: str, stored: PasswordHash) -> str:
    with _hashing:  # One at a time, or a crowd of guesses could take the door's memory.
        scrypt = Scrypt(bytes.fromhex(stored.salt), 32, *stored.cost)
        return scrypt.derive(unicodedata.normalize("NFKC", password).encode()).hex()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
