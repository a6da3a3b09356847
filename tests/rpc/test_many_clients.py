"""However many clients hold the daemon's socket, a command gets through or is refused at once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from device.errors import DoorvaultError
from device.rpc import server as channel
from device.rpc.client import dial
from device.rpc.server import Remote, Server
from device.service.connect import NoDaemon
from device.service.service import Service

PATIENCE_SECONDS = 60


@pytest.fixture
def connection(folder, store):
    server = Server(folder, Service(store, None, None, NoDaemon(folder, store)))
    threading.Thread(target=server.serve, daemon=True).start()
    with ExitStack() as stack:

        def another():
            made = stack.enter_context(dial(folder))
            made.settimeout(PATIENCE_SECONDS)
            return made

        yield another
    server.close()


@pytest.mark.parametrize("sent", [b"", b"\0\0"], ids=["silent", "half a request"])
def test_a_lockdown_gets_past_idle_clients(connection, store, sent):
    for _ in range(2 * channel.MOST_CLIENTS):
        connection().sendall(sent)
    Remote(connection()).set_lockdown(True)
    assert store.rules.read().lockdown


def test_busy_clients_are_not_cut_off_and_a_further_one_is_told_why(connection, monkeypatch):
    began, finish = threading.Semaphore(0), threading.Event()
    monkeypatch.setattr(channel, "MOST_CLIENTS", 2)
    monkeypatch.setattr(NoDaemon, "status", lambda _: began.release() or finish.wait(PATIENCE_SECONDS))
    with ThreadPoolExecutor() as pool:
        busy = [pool.submit(Remote(connection()).status) for _ in range(2)]
        assert all(began.acquire(timeout=PATIENCE_SECONDS) for _ in busy)
        for _ in range(20):
            with pytest.raises(DoorvaultError, match="busy with too many"):
                Remote(connection()).set_lockdown(True)
        finish.set()
        assert all(call.result() for call in busy)
    Remote(connection()).set_lockdown(True)
