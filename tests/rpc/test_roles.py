"""Who may call what, over the real socket."""

import grp
import inspect
import os
import threading
import typing
from contextlib import ExitStack
from functools import partial

import pytest

from device.errors import DoorvaultError
from device.rpc.client import calls_over, dial
from device.rpc.operations import Role
from device.rpc.server import Server
from device.service.connect import local_host
from device.service.service import Service
from device.worker.engine import Engine

PARTS = {"": Service} | {f"{name}.": part for name, part in typing.get_type_hints(Service).items()}
METHODS = {
    prefix + name: method
    for prefix, part in PARTS.items()
    for name, method in inspect.getmembers(part, inspect.isfunction)
}
OPERATIONS = {name for name in METHODS if not name.rpartition(".")[2].startswith("_")}


def operations(**parts):
    return {"identify", *(f"{part}.{name}" for part, names in parts.items() for name in names.split())}


VIEWER = operations(
    people="find named get starting_groups today",
    fobs="format warnings",
    visitors="all",
    rules="groups holidays",
    lock="status mode",
    log="read attendance before_last check_kinds local_time note",
    policy="statistics",
    site="info doors door_names unconfirmed",
)
ENROLLER = VIEWER | operations(
    people="add amend rename issue_code issue_fob withdraw",
    enrolment="from_samples begin state step skip end preview",
    fobs="presented issue_presented withdraw_one set_pin",
    visitors="add",
    lock="unlock acknowledge lock_now",
    site="order",
)
LINK = operations(lock="status unlock_remotely end_hold", log="read before_last note_refused_command")
SITE = operations(site_link="access exchange")
OWNER = OPERATIONS - operations(
    keys="wait release",
    lock="pair confirm_time unlock_remotely",
    log="note_refused_command",
    policy="in_force gathered_scores reload use revert",
    site="create move join leave",
    site_link="access exchange",
) | {"identify"}


@pytest.fixture
def caller(folder, store):
    """Opens a connection with a role, or with None as the one that the daemon gives it."""
    server = Server(folder, partial(Service, local_host(store)))
    threading.Thread(target=server.serve, daemon=True).start()
    with ExitStack() as stack:

        def connect(role):
            call = calls_over(stack.enter_context(dial(folder)))
            if role:
                call("identify", ("p01", role), {})
            return call

        yield connect
    server.close()


def allowed(call):
    """An unknown argument keeps each operation from running, and is noticed only after the role is checked."""

    def passes(name):
        with pytest.raises(DoorvaultError, match=r"needs the role|TypeError") as refusal:
            call(name, (), {"no_such_argument": 1})
        return "needs the role" not in str(refusal.value)

    return set(filter(passes, OPERATIONS))


def test_each_public_method_is_an_operation_with_a_role():
    of_engine = [method for name, method in inspect.getmembers(Engine, inspect.isfunction) if name[0] != "_"]
    for method in [*map(METHODS.get, OPERATIONS), *of_engine]:
        assert method.roles and set(method.roles) <= set(typing.get_args(Role)), method


@pytest.mark.parametrize(
    ("role", "theirs"), [("viewer", VIEWER), ("enroller", ENROLLER), ("owner", OWNER), ("link", LINK), ("site", SITE)]
)
def test_a_role_gets_its_own_operations_and_cannot_become_another(caller, role, theirs):
    call = caller(role)
    for other in set(typing.get_args(Role)) - {role}:
        with pytest.raises(DoorvaultError, match="cannot take another"):
            call("identify", ("p01", other), {})
    assert allowed(call) == theirs


def test_a_process_in_the_links_group_is_a_link_without_saying_so(caller, monkeypatch):
    monkeypatch.setattr("device.rpc.server.LINKS_GROUP", grp.getgrgid(os.getegid()).gr_name)
    call = caller(None)
    for name, arguments, cause in [
        ("identify", (None, "administrator"), "cannot take another"),
        ("backups.begin_download", ("five words chosen at random",), "needs the role owner"),
        ("people.find", (), "needs the role viewer"),
    ]:
        with pytest.raises(DoorvaultError, match=cause):
            call(name, arguments, {})
    assert allowed(call) == LINK


def test_nothing_undeclared_can_be_called(caller):
    call = caller(None)
    odd = ["", ".", "people", "people.", "_caller.leave", "people._store.close", "people.find.__wrapped__", "__class__"]
    for name in [*METHODS.keys() - OPERATIONS, *odd]:
        with pytest.raises(DoorvaultError, match="there is no operation"):
            call(name, (), {})
