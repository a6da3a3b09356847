"""Declares which methods can be called from another process, and by whom.

An operation's type annotations are its contract. Its arguments are validated against them wherever it runs, and a
proxy validates the answer.
"""

import functools
import inspect
import os
import pwd
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from device.errors import DoorvaultError

AccountRole = Literal["viewer", "enroller", "owner"]
Role = Literal[AccountRole, "administrator", "link", "site"]
"""An administrator is a command on the device itself. A link is the process for MQTT and the metrics, and
"site" is that for NATS."""
RANKS: tuple[Role, ...] = ("viewer", "enroller", "owner", "administrator")
"""Each may do all that those before it may. The other roles have no rank, and may call only what names them."""

Method = TypeVar("Method", bound=Callable[..., Any])
Interface = TypeVar("Interface")
Call = Callable[[str, tuple[object, ...], dict[str, object]], object]
"""Carries out an operation, given its dotted name, its arguments and its keyword arguments."""


@dataclass
class Caller:
    """Who is calling, for the length of one connection."""

    uid: int = field(default_factory=os.getuid)
    role: Role = "administrator"
    account: str | None = None
    """The name under which the caller's operations are logged, beside the Unix user."""
    unfinished: list[Callable[[], None]] = field(default_factory=list)
    """What must be undone when the caller leaves, such as an enrolment that holds the sensors."""

    @functools.cached_property
    def user(self) -> str:
        try:
            return pwd.getpwuid(self.uid).pw_name
        except KeyError:
            return f"uid {self.uid}"

    def may(self, *roles: Role) -> bool:
        return self.role in roles or (self.role in RANKS and bool(set(roles) & set(RANKS[: RANKS.index(self.role)])))

    def leave(self) -> None:
        while self.unfinished:
            self.unfinished.pop()()


def operation(*roles: Role) -> Callable[[Method], Method]:
    """Makes a method an operation that these roles, and those that rank above them, may call."""

    def declare(method: Method) -> Method:
        signature = inspect.signature(method)

        @functools.wraps(method)
        def validated(*arguments: object, **keywords: object) -> object:
            call = signature.bind(*arguments, **keywords)
            for name in list(call.arguments)[1:]:
                call.arguments[name] = _validate(method, name, call.arguments[name])
            return method(*call.args, **call.kwargs)

        vars(validated)["roles"] = roles
        return cast(Method, validated)

    return declare


def dispatcher(target: object, caller: Caller) -> Call:
    """Runs the operations of `target`, and of the parts that its class declares, as far as the caller's role allows."""

    def call(name: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
        part, _, method_name = name.rpartition(".")
        owner = getattr(target, part) if part in parts_of(cast(type, type(target))) else None if part else target
        method = getattr(owner, method_name, None)
        if not (roles := getattr(method, "roles", None)):
            raise DoorvaultError(f"there is no operation called {name[:60]}")
        if not caller.may(*roles):
            raise DoorvaultError(f"{name} needs the role {roles[0]}, and this caller's is {caller.role}")
        return cast(Callable[..., object], method)(*arguments, **keywords)

    return call


def proxy(interface: type[Interface], call: Call) -> Interface:
    """An object that looks like an instance of `interface`, and passes each of its operations to `call`."""
    return cast(Interface, _Proxy(interface, call, ""))


@dataclass(frozen=True)
class _Proxy:
    _interface: type
    _call: Call
    _prefix: str

    def __getattr__(self, name: str) -> object:
        if part := parts_of(self._interface).get(name):
            return _Proxy(part, self._call, f"{name}.")
        method = getattr(self._interface, name).__wrapped__
        return lambda *given, **named: _validate(method, "return", self._call(self._prefix + name, given, named))


@functools.cache
def parts_of(interface: type) -> dict[str, type]:
    """The groups of operations that a class declares in its annotations, by name."""
    return typing.get_type_hints(interface)


@functools.cache
def _adapter(method: Callable[..., Any], name: str) -> TypeAdapter[Any]:
    return TypeAdapter(typing.get_type_hints(method, include_extras=True)[name])


def _validate(method: Callable[..., Any], name: str, value: object) -> object:
    try:
        return _adapter(method, name).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise DoorvaultError(f"{'.'.join(map(str, first['loc']))[:60] or name}: {first['msg']}") from None
