"""`web` is the console over the real service, store and socket, with no sensors. `demo` is the whole door."""

import itertools
import os
import shutil
import subprocess
import threading
import typing

import pytest

from device.console import accounts
from device.console.accounts import Accounts
from device.console.app import create_app
from device.rpc.operations import AccountRole, Caller
from device.rpc.server import Server
from device.service.connect import local_host
from device.service.service import Service
from device.service.setup import initialise
from device.store.folder import Folder
from device.store.store import Store
from sim.simulated_door import DOORVAULT
from tests.peers import program

PASSWORD = "correct horse battery"


class Web:
    password = PASSWORD

    def __init__(self, folder, store, door):
        self.folder, self.store, self.door = folder, store, door
        self.app, self.accounts, self._numbers = create_app(folder), Accounts(folder), itertools.count()

    def signed_in(self, name="owner", password=PASSWORD):
        """A browser that sends its session's CSRF token."""
        client = self.app.test_client()
        assert client.post("/sign-in", data={"name": name, "password": password}).status_code == 303
        caller = self.app.extensions["console"].sessions.find(client.get_cookie("doorvault").value)
        client.environ_base["HTTP_X_CSRF_TOKEN"] = caller.csrf
        return client

    def with_token(self, role="owner"):
        client = self.app.test_client()
        token = self.accounts.issue_token(self.door, f"script-{next(self._numbers)}", role, "owner").token
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
        return client


@pytest.fixture
def folder_contents():
    """A state folder for `bare` to start from. By default the door is new."""
    return


@pytest.fixture
def bare(tmp_path, monkeypatch, folder_contents):
    """With no account yet."""
    monkeypatch.setattr(accounts, "COST", [16, 1, 1])
    if folder_contents:
        shutil.copytree(folder_contents, tmp_path / "state")
    initialise(folder := Folder(tmp_path / "state"))
    store = Store(folder, writable=True)
    host = local_host(store)
    door, server = Service(host, Caller()), Server(folder, lambda caller: Service(host, caller))
    threading.Thread(target=server.serve, daemon=True).start()
    with folder.try_lock():
        yield Web(folder, store, door)
    server.close()
    store.close()


@pytest.fixture
def web(bare):
    for role in typing.get_args(AccountRole):
        bare.accounts.add(bare.door, role, role, PASSWORD)
    return bare


@pytest.fixture
def launch():
    """Starts a command, and returns the first address that it prints. It must stop cleanly."""
    started = []

    def start(*arguments, **environment):
        command = [*DOORVAULT, *map(str, arguments)]
        started.append(subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True))
        return next(line.strip() for line in started[-1].stdout if line.startswith("http"))

    start.processes = started
    yield start
    for process in started:
        process.terminate()
        assert process.wait(120) == 0
        process.stdout.close()


@pytest.fixture(scope="module")
def chromium():
    """One for each module, since Playwright's event loop must not outlast the tests that use it."""
    path = program("chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def browser(chromium):
    yield chromium
    for context in chromium.contexts:
        context.close()
