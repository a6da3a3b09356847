"""However many clients hold the daemon's socket, a command gets through or is refused at once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from device.errors import DoorvaultError
from device.rpc import server as channel
from device.rpc.client import dial
from device.rpc.server import Server
from device.schema.door import DaemonStatus
from device.service.connect import StoppedDoor, local_host, remote_service
from device.service.service import Service

PATIENCE_SECONDS = 60


@pytest.fixture
def connection(folder, store):
    server = Server(folder, partial(Service, local_host(store)))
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
    remote_service(connection()).lock.lock_down()
    assert store.rules.read().lockdown


def test_busy_clients_are_not_cut_off_and_a_further_one_is_told_why(connection, monkeypatch):
    began, finish = threading.Semaphore(0), threading.Event()
    monkeypatch.setattr(channel, "MOST_CLIENTS", 2)
    monkeypatch.setattr(
        StoppedDoor, "status", lambda _: began.release() or DaemonStatus(running=finish.wait(PATIENCE_SECONDS))
    )
    with ThreadPoolExecutor() as pool:
        busy = [pool.submit(remote_service(connection()).lock.status) for _ in range(2)]
        assert all(began.acquire(timeout=PATIENCE_SECONDS) for _ in busy)
        for _ in range(20):
            with pytest.raises(DoorvaultError, match="busy with too many"):
                remote_service(connection()).lock.lock_down()
        finish.set()
        assert all(call.result().running for call in busy)
    remote_service(connection()).lock.lock_down()
