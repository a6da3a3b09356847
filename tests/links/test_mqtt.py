import json
import signal
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from device.cli import doorvault
from device.errors import DoorvaultError
from device.links.daemon_client import link_service
from device.links.mqtt import link as mqtt
from device.links.mqtt import outbox as mqtt_outbox
from device.links.mqtt.broker import Broker
from device.links.mqtt.files import Files
from device.settings.links import Mqtt
from firmware_bridge.base import Input
from sim.hardware import Rig
from tests.console.lookups import id_of

wait_until = Rig.wait_until


def note(site, *reasons):
    """Logs events of a kind that is published. Of those, a caller can add only refused commands."""
    with site.service() as door:
        door.identify("test", "link")
        for reason in reasons:
            door.log.note_refused_command(str(reason))


def reasons(watcher, leaf="log"):
    return [event["reason"] for event in watcher.events("remote-refused", leaf)]


def later(seconds):
    return SimpleNamespace(time=lambda: time.time() + seconds, monotonic=lambda: time.monotonic() + seconds)


def announced(watcher):
    configs = {message.topic: message.payload for message in watcher.messages if message.topic.endswith("/config")}
    return {"/".join(topic.split("/")[1:4:2]) for topic, payload in configs.items() if payload}


def test_a_door_is_announced_and_followed(premises, broker, links, watch):
    with premises.service() as door:
        door.people.add("Zoë Follower")
        code = door.people.issue_code(id_of(door, "Zoë Follower"))
    note(premises, "history")
    watcher, rig = watch(), premises.rig
    links.start(mqtt=broker.settings())
    watcher.await_availability("online")
    sensors = ("lock", "door", "alarm", "forced-open", "held-open", "tamper", "fire", "lockdown", "duress")
    assert announced(watcher) == {"event/access", *(f"binary_sensor/{name}" for name in sensors)}
    assert watcher.state()["lock"] == "LOCKED"

    rig.open_door()
    wait_until(lambda: watcher.state()["door_open"] and "forced-open" in watcher.state()["alarms"])
    rig.close_door()
    wait_until(lambda: not watcher.state()["door_open"])
    rig.set(Input.TAMPER, True)
    wait_until(lambda: "tamper" in premises.status()["alarms"])
    rig.set(Input.TAMPER, False)
    wait_until(lambda: any("tamper" in text for text in watcher.texts("state")), what="a brief alarm to show")

    unlocks, logged = rig.unlocks + 1, premises.type(code)
    (event,) = wait_until(lambda: watcher.events("granted", "event"))
    assert event == {"event_type": "granted", "seq": logged["seq"], "time": event["time"], "traits": ["code"]}
    assert datetime.fromisoformat(event["time"]).timestamp() == pytest.approx(logged["timestamp"], abs=0.01)
    assert wait_until(lambda: watcher.events("granted")) == [event] and not reasons(watcher)
    assert not any(b"Follower" in message.payload for message in watcher.messages)
    wait_until(lambda: rig.unlocks == unlocks and not rig.unlocked)

    seen = len(watcher.messages)
    watcher.send("doorvault/front/command", "UNLOCK")
    watcher.send("homeassistant/status", "online")
    wait_until(lambda: any(message.topic.endswith("/availability") for message in watcher.messages[seen:]))
    assert any(message.topic.endswith("/access/config") for message in watcher.messages[seen:])
    assert rig.unlocks == unlocks and not watcher.texts("ticket")

    links.stop(signal.SIGKILL)
    watcher.await_availability("offline")
    retained = {message.topic for message in watcher.messages if message.retain and "/config" not in message.topic}
    assert retained == {"doorvault/front/state", "doorvault/front/availability"}


def test_events_wait_for_the_broker_and_arrive_in_order(premises, broker, links, watch):
    watcher = watch()
    links.start(mqtt=broker.settings(names=True))
    watcher.await_availability("online")
    broker.stop()
    note(premises, *range(3))
    broker.start()
    wait_until(lambda: len(reasons(watcher)) == 3)

    broker.stop()
    codes = {}
    for name in ("Stays", "Leaves"):
        with premises.service() as door:
            door.people.add(name)
            codes[name] = door.people.issue_code(id_of(door, name))
        premises.type(codes[name])
    with premises.service() as door:
        door.people.revoke(id_of(door, "Leaves"))
    assert links.stop() == 0
    note(premises, *range(3, 120))
    broker.start()
    links.start()
    wait_until(lambda: "119" in reasons(watcher))

    once = list({event["seq"]: event for event in watcher.events()}.values())
    assert [event["seq"] for event in once] == sorted(event["seq"] for event in once)
    assert [event["reason"] for event in once if event["event_type"] == "remote-refused"] == list(map(str, range(120)))
    assert [event.get("person") for event in watcher.events("granted")] == ["Stays", None]
    assert not any(b"Stays" in path.read_bytes() for path in (premises.folder.root / "links").iterdir())


def test_an_event_that_the_broker_refuses_is_kept_and_the_backlog_is_bounded(premises, broker, links, watch):
    watcher = watch()
    links.start(mqtt=broker.settings(username="mute"))
    watcher.await_availability("online")
    mark = premises.mark()
    note(premises, *range(10))
    links.await_line("it refused a message to doorvault/front/log: Not authorized")
    links.stop()
    newest = premises.mark()
    links.start(mqtt=broker.settings(backlog=4))
    wait_until(lambda: "9" in reasons(watcher))
    notice, *rest = watcher.events()
    assert notice["event_type"] == "skipped" and notice["first"] <= mark + 1 and notice["last"] >= newest - 4
    assert len(rest) <= 4 and rest[0]["seq"] > notice["last"]


@pytest.fixture
def outbox(premises, broker, links):
    """With its connection, in this process, where the clocks can be moved."""
    settings = Mqtt(**broker.settings())
    outbox = mqtt_outbox.Outbox(Files(premises.folder), settings, link_service(premises.folder, "MQTT"))
    outbox.prepare()
    with closing(Broker(premises.folder, settings)) as connection:
        connection.connect()
        yield outbox, connection


def test_an_old_event_reaches_the_log_but_no_automation(premises, outbox, watch, monkeypatch):
    (outbox, connection), watcher = outbox, watch()
    for reason, age in (("old", 3600), ("new", 0)):
        note(premises, reason)
        monkeypatch.setattr(mqtt_outbox, "time", later(age))
        outbox.send_news(connection, outbox.news())
        outbox.send_backlog(connection)
    wait_until(lambda: "new" in reasons(watcher))
    assert reasons(watcher) == ["old", "new"] and reasons(watcher, "event") == ["new"]


def test_events_wait_a_while_for_a_subscriber(premises, outbox, watch, monkeypatch):
    outbox, connection = outbox
    note(premises, "kept")
    outbox.send_backlog(connection)
    watcher = watch()
    wait_until(lambda: outbox.send_backlog(connection))
    wait_until(lambda: reasons(watcher) == ["kept"])

    watcher.leave()
    note(premises, "for nobody")
    mark = premises.mark()
    outbox.send_backlog(connection)
    assert Files(premises.folder).place().seq < mark
    monkeypatch.setattr(mqtt_outbox, "time", later(mqtt_outbox.UNHEARD_SECONDS + 1))
    outbox.send_backlog(connection)
    assert Files(premises.folder).place().seq >= mark


def test_the_link_outlives_the_daemon_and_a_restore(premises, broker, links, watch):
    watcher = watch()
    links.start(mqtt=broker.settings())
    watcher.await_availability("online")
    note(premises, "in the backup")
    with premises.service() as door:
        door.backups.begin_download("a long enough passphrase")
        parts = list(iter(door.backups.download_part, b""))
    note(premises, "after the backup")
    wait_until(lambda: "after the backup" in reasons(watcher))

    premises.stop()
    watcher.await_availability("offline")
    with premises.folder.try_lock():
        assert links.process.poll() is None
    premises.open()
    watcher.await_availability("online")

    with links.frozen(), premises.service() as door:
        for part in parts:
            door.backups.upload_part(part)
        door.backups.restore_upload(
            door.backups.check_upload("a long enough passphrase").confirm, "a long enough passphrase"
        )
        note(premises, *range(20))  # The new log grows past the old place.
    wait_until(lambda: "19" in reasons(watcher))
    assert reasons(watcher) == ["in the backup", "after the backup", *map(str, range(20))]
    kinds = [event["event_type"] for event in watcher.events()]
    assert kinds.count("log-replaced") == 1 and kinds.index("log-replaced") < kinds.index("restored")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ca": None}, "certificate is not trusted"),
        ({"ca": "other-ca.pem"}, "certificate is not trusted"),
        ({"host": "localhost"}, "Hostname mismatch"),
        ({"ca": "missing.pem"}, "missing.pem: No such file"),
        ({"ca": "ca.key"}, "not a certificate"),
        ({"certificate": "door.pem", "key": "ca.key"}, "its own unencrypted key"),
        ({"username": "nobody"}, "refused the connection: Not authorized"),
        ({"username": None}, "refused the connection: Not authorized"),
        ({"tls": False, "ca": None}, "check port, tls"),
    ],
)
def test_a_connection_that_fails_says_why(premises, broker, links, changes, cause):
    files = {
        name: str(broker.certificates / changes[name]) for name in ("ca", "certificate", "key") if changes.get(name)
    }
    with pytest.raises(DoorvaultError, match=cause):
        mqtt.check(premises.folder, Mqtt(**broker.settings(**changes | files)))


def test_a_client_certificate_stands_in_for_a_password(premises, broker):
    mutual = {"port": broker.mutual_port, "username": None}
    with pytest.raises(DoorvaultError, match=r"certificate|cannot connect"):
        mqtt.check(premises.folder, Mqtt(**broker.settings(**mutual)))
    own = {"certificate": str(broker.certificates / "door.pem"), "key": str(broker.certificates / "door.key")}
    mqtt.check(premises.folder, Mqtt(**broker.settings(**mutual, **own)))


def test_the_password_is_set_from_a_pipe_and_tried(premises, broker, links):
    def run(*arguments, text=None):
        return CliRunner().invoke(doorvault, ["--state", premises.folder.root, "links", *arguments], input=text)

    right = Files(premises.folder).password()
    premises.configure(mqtt=broker.settings())
    assert run("password", text="a wrong one\n").exit_code == 0
    assert "Not authorized" in (cause := str(run("check").exception)) and "wrong one" not in cause
    for bad in (b"", b"two\nlines", b"\xff", b"x" * 100_000):
        assert "one line" in str(run("password", text=bad).exception)
    assert run("password", text=f"\ufeff{right}\r\n").exit_code == 0
    assert "over TLS" in run("check").output
    (file,) = (premises.folder.root / "links").iterdir()
    assert file.stat().st_mode & 0o077 == 0 and json.loads(file.read_text())["version"] == 1
    assert run("password", "--remove").exit_code == 0 and not file.exists()


def test_unconfigured_it_exits_and_it_never_loads_numpy(premises):
    premises.configure()
    code = (
        "import sys, device.cli, device.links.metrics\ntry: device.cli.main()\nfinally: print('numpy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code, "links"], env=premises.environment, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"False\n") and b"no link is set up" in done.stderr
