"""The hub's own nats-server. All of its folder is written from the hub's store, so deleting it loses nothing."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

from device.errors import DoorvaultError
from device.files import write_private
from device.hardening import PR_SET_PDEATHSIG, prctl
from device.links.site.subjects import broker_users
from device.schema.site import BrokerAccess

START_SECONDS, STOP_SECONDS = 30.0, 5.0
USERS = "users.conf"


class NoServer(DoorvaultError):
    """nats-server is not installed."""


def find_server() -> str:
    """Debian puts it in /usr/sbin, which only root has on the PATH."""
    if server := shutil.which("nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])):
        return server
    raise NoServer("nats-server is not installed; on Debian, run: sudo apt install nats-server")


class LocalBroker:
    """Keeps the broker's files in step with the hub's doors, and its process running if the site has no cluster."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._access: BrokerAccess | None = None
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def healthy(self) -> bool:
        runs = not self._process or self._process.poll() is None
        return runs and (self._folder / USERS).exists()

    async def keep(self, access: BrokerAccess) -> None:
        """A change of users takes only a reload, which also cuts off whoever is no longer among them."""
        if not self.healthy or not self._access or self._access.broker != access.broker:
            self.stop()
        elif access == self._access:
            return
        self._access = access
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(self._folder / USERS, f"users: {json.dumps(broker_users(access), indent=1)}\n".encode())
        if self._process:
            self._process.send_signal(signal.SIGHUP)
        elif access.broker.listen:
            self._start(access)
            await self._await_ready()

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()  # It holds nothing that would be worth a clean stop.
            process.wait(STOP_SECONDS)

    def failure(self) -> str | None:
        """Why the server has stopped, if it has."""
        if not self._process or self._process.poll() is None:
            return None
        fatal = [line.partition("[FTL] ")[2] for line in self._log().splitlines() if "[FTL]" in line]
        return f"nats-server stopped: {fatal[-1] if fatal else f'status {self._process.returncode}'}"

    async def _await_ready(self) -> None:
        """Until it is ready, a SIGHUP would kill it."""
        async with asyncio.timeout(START_SECONDS):
            while self.healthy and "Server is ready" not in self._log():
                await asyncio.sleep(0.02)

    def _log(self) -> str:
        log = self._folder / "nats-server.log"
        return log.read_text(errors="replace") if log.exists() else ""

    def _start(self, access: BrokerAccess) -> None:
        write_private(self._folder / "server.pem", (access.broker.certificate + (access.server_key or "")).encode())
        settings = [
            f"listen: {json.dumps(access.broker.listen)}",
            'tls: {cert_file: "server.pem", key_file: "server.pem", timeout: 10}',
            'jetstream: {store_dir: ".", max_file_store: 1MB}',
            f'authorization: {{timeout: 10, include "{USERS}"}}',
            'ping_interval: "20s"',
            'log_file: "nats-server.log"',
            "log_size_limit: 1MB",
        ]
        write_private(self._folder / "nats-server.conf", "\n".join([*settings, ""]).encode())
        for old_log in self._folder.glob("nats-server.log*"):
            old_log.unlink()
        self._process = subprocess.Popen(
            [find_server(), "--config", str(self._folder / "nats-server.conf")],
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=partial(prctl, PR_SET_PDEATHSIG, signal.SIGKILL),  # An orphan would keep the port.
        )
