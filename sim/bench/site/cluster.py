"""Three nats-server processes on loopback, set up as docs/reference/site.md tells a large site to."""

import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

from device.certificates import broker_certificate
from device.links.site.broker import USERS, find_server
from sim.site.node import free_port

NODES = 3


class Cluster:
    """The servers take their users from the file that the hub writes. They are killed when `stack` unwinds."""

    def __init__(self, home: Path, hub_broker_folder: Path, stack: ExitStack) -> None:
        self._home, self._stack = home, stack
        self.certificate, key = broker_certificate(host="localhost")
        self._ports = [(free_port(), free_port()) for _ in range(NODES)]
        self.addresses = [f"localhost:{port}" for port, _ in self._ports]
        self.users = hub_broker_folder / USERS
        self.processes: list[subprocess.Popen[bytes]] = []
        home.mkdir()
        (home / "server.pem").write_text(self.certificate + key)
        (home / USERS).symlink_to(self.users)

    def start(self) -> None:
        routes = ", ".join(f'"nats://127.0.0.1:{route}"' for _, route in self._ports)
        for number, (port, route) in enumerate(self._ports):
            (settings := self._home / f"node-{number}.conf").write_text(
                f'server_name: "node-{number}"\nlisten: "127.0.0.1:{port}"\nlog_file: "node-{number}.log"\n'
                'tls: {cert_file: "server.pem", key_file: "server.pem", timeout: 10}\n'
                f'jetstream: {{store_dir: "node-{number}"}}\nauthorization: {{timeout: 10, include "{USERS}"}}\n'
                f'cluster: {{name: "site", listen: "127.0.0.1:{route}", routes: [{routes}]}}\n'
            )
            server = self._stack.enter_context(subprocess.Popen([find_server(), "--config", settings], cwd=self._home))
            self._stack.callback(server.kill)
            self.processes.append(server)

    def reload(self) -> None:
        for process in self.processes:
            process.send_signal(signal.SIGHUP)

    def kill_leader(self) -> None:
        """Kills the server that leads the site's stream, whose loss is the worst."""
        logs = [(self._home / f"node-{number}.log").read_text().splitlines() for number in range(NODES)]
        elections = [
            (line.split(maxsplit=1)[1], number)
            for number, log in enumerate(logs)
            for line in log
            if "new stream leader" in line
        ]
        self.processes[max(elections)[1]].kill()
