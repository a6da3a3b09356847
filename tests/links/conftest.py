"""A real Mosquitto on loopback, with TLS and passwords; the real daemon; and the links as a process of their own."""

import getpass
import json
import os
import shutil
import signal
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.subscribeoptions import SubscribeOptions

from device.access.door import LATCH_GRACE
from device.links.mqtt.files import Files
from sim.hardware import Rig
from sim.simulated_door import DOORVAULT, SimulatedDoor
from tests.peers import program
from tests.ports import reserved_port

PASSWORD = "pässword of the broker"
wait_until = Rig.wait_until


class Mosquitto:
    """`port` asks for a password, and `mutual_port` for a certificate. The user "mute" may publish no events."""

    def __init__(self, home, certificates, port, mutual_port):
        self.home, self.certificates, self.port, self.mutual_port = home, certificates, port, mutual_port
        home.mkdir()
        (home / "passwords").touch(0o600)
        for user in ("door", "mute", "watcher"):
            subprocess.run([program("mosquitto_passwd"), "-b", home / "passwords", user, PASSWORD], check=True)
        rights = ["user door", "topic #", "user watcher", "topic #", "user mute", "topic #", "topic deny +/+/log"]
        (home / "acl").write_text("\n".join(rights) + "\n")
        tls = [f"cafile {certificates}/ca.pem", f"certfile {certificates}/broker.pem"]
        tls += [f"keyfile {certificates}/broker.key"]
        lines = [f"user {getpass.getuser()}"]
        lines += [f"password_file {home}/passwords", f"acl_file {home}/acl", "set_tcp_nodelay true"]
        lines += [f"listener {self.port} 127.0.0.1", *tls, f"listener {self.mutual_port} 127.0.0.1", *tls]
        lines += ["require_certificate true", "use_identity_as_username true"]
        (home / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def start(self):
        output = self.home / "output.txt"
        with output.open("w") as file:
            self.process = subprocess.Popen([program("mosquitto"), "-c", self.home / "mosquitto.conf"], stderr=file)
        wait_until(lambda: " running" in output.read_text(), 20, "Mosquitto to start")

    def stop(self):
        self.process.terminate()
        self.process.wait(20)

    def settings(self, **changes):
        usual = {"id": "front", "host": "127.0.0.1", "port": self.port, "username": "door"}
        chosen = usual | {"ca": str(self.certificates / "ca.pem")} | changes
        return {name: value for name, value in chosen.items() if value is not None}


class Watcher:
    """Sees all that is published, with the sender's retain flag. Like Home Assistant, it keeps no session."""

    def __init__(self, broker, name):
        self.messages, subscribed = [], threading.Event()
        self.client = client = Client(CallbackAPIVersion.VERSION2, name, protocol=MQTTProtocolVersion.MQTTv5)
        client.on_message = lambda _client, _data, message: self.messages.append(message)
        client.on_subscribe = lambda *_: subscribed.set()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(broker.certificates / "ca.pem")
        client.tls_set_context(context)
        client.username_pw_set("watcher", PASSWORD)
        client.reconnect_delay_set(0.1, 0.1)
        client.on_connect = lambda *_: client.subscribe("#", options=SubscribeOptions(1, retainAsPublished=True))
        client.connect("127.0.0.1", broker.port)
        client.loop_start()
        assert subscribed.wait(20)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def leave(self):
        left = threading.Event()
        self.client.on_unsubscribe = lambda *_: left.set()
        self.client.unsubscribe("#")
        assert left.wait(20)

    def send(self, topic, payload, retain=False):
        self.client.publish(topic, payload, 1, retain).wait_for_publish(20)

    def texts(self, leaf):
        return [message.payload.decode() for message in self.messages if message.topic == f"doorvault/front/{leaf}"]

    def last(self, leaf):
        return (self.texts(leaf) or [None])[-1]

    def events(self, kind=None, leaf="log"):
        return [event for event in map(json.loads, self.texts(leaf)) if kind in (None, event["event_type"])]

    def state(self):
        return json.loads(self.last("state") or "{}")

    def await_availability(self, word):
        wait_until(lambda: self.last("availability") == word, what=f"availability to be {word}")


class Links:
    def __init__(self, site, output):
        self.site, self.output, self.process = site, output, None
        output.touch()

    def start(self, **settings):
        if settings:
            self.site.configure(door={"unlock_seconds": 0.5}, **settings)
        with self.output.open("ab") as file:
            self.process = subprocess.Popen([*DOORVAULT, "links"], env=self.site.environment, stderr=file)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(20)

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def await_line(self, text):
        wait_until(lambda: text in self.output.read_text(), what=f"the links to say {text!r}")


class Premises(SimulatedDoor):
    def open(self):
        """Waits for the last event of the start, which would otherwise fall among those that a test counts."""
        mark = self.mark()
        self.start()
        wait_until(lambda: self.events("ready", after=mark), what="the start to be logged")

    def is_latched(self):
        """Whether an earlier test's release is over, so that opening the door would force it."""
        changed_at, released = self.rig.lock_history[-1]
        return not released and time.monotonic() > changed_at + LATCH_GRACE


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """An authority, the broker's and the door's certificates from it, and another authority."""
    home = tmp_path_factory.mktemp("certificates")

    def make(name, *options):
        command = [program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=home, check=True, capture_output=True)

    for name in ("ca", "other-ca"):
        make(name)  # As in mosquitto-tls(7), it states no key usage, which Python 3.13 asks for by default.
    signed = ("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
    make("broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    make("door", *signed)
    return home


@pytest.fixture
def broker(tmp_path, certificates):
    with reserved_port() as port, reserved_port() as mutual_port:
        broker = Mosquitto(tmp_path / "broker", certificates, port, mutual_port)
        broker.start()
        yield broker
        broker.stop()


@pytest.fixture
def watch(broker):
    watchers = []

    def watch():
        watchers.append(Watcher(broker, f"watcher-{len(watchers)}"))
        return watchers[-1]

    yield watch
    for watcher in watchers:
        watcher.close()


@pytest.fixture(scope="session")
def premises(tmp_path_factory):
    """One running daemon for all these tests, each of which leaves it running."""
    with Rig() as rig, Premises(tmp_path_factory.mktemp("premises"), rig, door={"unlock_seconds": 0.5}) as site:
        site.open()
        yield site


@pytest.fixture
def links(premises, tmp_path):
    wait_until(premises.is_latched, what="the door to latch")
    shutil.rmtree(premises.folder.root / "links", ignore_errors=True)
    Files(premises.folder).set_password(PASSWORD)
    links = Links(premises, tmp_path / "links.txt")
    yield links
    if links.process:
        links.stop(signal.SIGKILL)
    assert not any(word in links.output.read_text() for word in ("Traceback", "internal error", PASSWORD))


@pytest.fixture
def port():
    with reserved_port() as port:
        yield port
