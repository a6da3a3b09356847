"""Alerts, sent by the real Apprise to servers on loopback."""

import json
import socketserver
import threading
import time
from email import message_from_bytes, policy

import pytest
from click.testing import CliRunner

from device.alerts.files import AlertFiles
from device.cli.alerts import alerts
from device.cli.backup import backup
from device.doctor.checks import examine
from device.links.alerts import OUTAGE_SECONDS, Heartbeat, Sender
from device.links.daemon_client import link_service
from device.rpc.server import Server
from device.schema.events import EventDetail
from device.service.connect import local_host
from device.service.service import Service
from device.settings import TEMPLATE
from firmware_bridge.base import Input
from tests.links.conftest import wait_until
from tests.links.receiver import SECRET, Receiver
from tests.store.conftest import folder, store  # noqa: F401


@pytest.fixture
def phone():
    with Receiver() as receiver:
        yield receiver


class Hub:
    """A store whose socket is served with no door behind it, as on a hub."""

    def __init__(self, store):  # noqa: F811
        self.store, self.folder, self.files = store, store.folder, AlertFiles(store.folder)
        self.folder.settings.write_text(TEMPLATE)

    def start(self):
        host = local_host(self.store)
        self.lock, self.server = self.folder.try_lock(), Server(self.folder, lambda caller: Service(host, caller))
        threading.Thread(target=self.server.serve, daemon=True).start()

    def stop(self):
        self.server.close()
        self.lock.close()

    def run(self, *words, typed=None, command=alerts):
        return CliRunner().invoke(command, ["--state", str(self.folder.root), *words], input=typed)

    def add(self, url, *flags):
        assert self.run("add", *flags, typed=url).exit_code == 0
        return self.sender()

    def sender(self):
        return Sender(self.files, self.files.settings().destinations[-1], link_service(self.folder, "alerts"))

    def log(self, kind, person=None, **detail):
        self.store.audit.append(kind, person, EventDetail(**detail))


@pytest.fixture
def hub(store):  # noqa: F811
    hub = Hub(store)
    hub.start()
    yield hub
    hub.stop()


def test_the_real_door_alerts_once_across_a_restart_of_the_links(premises, links, phone):
    assert premises.command("alerts", "add", typed=phone.url("ntfy") + "\n").returncode == 0
    monitor = Receiver()
    assert premises.command("alerts", "heartbeat", typed=monitor.url("http")).returncode == 0
    before = premises.mark()
    premises.rig.open_door()  # Before the links have started.
    (forced,) = wait_until(lambda: [e for e in premises.events("alarm", after=before) if e["alarm"] == "forced-open"])
    premises.rig.close_door()
    files, mark = AlertFiles(premises.folder), forced["seq"]
    settings = premises.folder.settings.read_text()
    try:
        premises.folder.settings.write_text("[door")  # Neither a slip in the settings nor its mending stops the alerts.
        links.start()
        with monitor:
            wait_until(lambda: monitor.accepted and files.progress(files.settings().destinations[0]).place[0] >= mark)
        assert files.sender_is_running() and links.stop() == 0 and not files.sender_is_running()
    finally:
        premises.folder.settings.write_text(settings)
    links.start()
    premises.rig.set(Input.TAMPER, True)
    wait_until(lambda: "Tamper alarm: the case is open" in phone.headlines())
    premises.rig.set(Input.TAMPER, False)
    assert phone.headlines().count("Door forced open") == 1 and phone.accepted[0]["topic"] == SECRET
    assert SECRET not in links.output.read_text() + json.dumps(premises.events())


def test_only_events_that_matter_and_that_are_new_are_sent(hub, phone):
    hub.log("alarm", alarm="tamper")
    sender = hub.add(phone.url("json"))
    for alarm in ("held-open", "lockdown", "duress", "code-guessing", "reader", "clock", "panel"):
        hub.log("alarm", alarm=alarm)
    for kind in ("granted", "alarm-cleared", "doorbell", "door-silent", "door-back"):
        hub.log(kind, door="Side gate")
    assert sender.step(0) and sender.step(0) and hub.sender().step(0)
    expected = ["Door held open", "Fingerprint reader is not working", "Alarm: panel", "Doorbell rang"]
    assert phone.headlines() == [*expected, "Door has gone silent", "Door is back"]
    assert all("(Side gate)" in message["message"] for message in phone.accepted[3:])


def test_a_name_is_sent_only_where_it_was_asked_for(hub, phone):
    with hub.store.transaction():
        hub.store.people.save(person := hub.store.people.new("Zoë Berg").changed(member="8675309"))
    senders = [hub.add(phone.url("json")), hub.add(phone.url("json") + "/2", "--names", "--only", "duress")]
    hub.log("duress", person.id)
    hub.log("doorbell")
    assert all(sender.step(0) for sender in senders)
    assert phone.headlines() == ["Duress finger used", "Doorbell rang", "Duress finger used"]
    assert ["Berg" in str(message) for message in phone.accepted] == [False, False, True]
    assert "8675309" not in str(phone.accepted)


def _alerts_finding(state):
    return next(finding.text for finding in examine(state) if finding.check == "alerts")


def test_a_refused_alert_waits_and_then_goes_once(hub, phone):
    sender, phone.status = hub.add(phone.url("json")), 503
    hub.log("alarm", alarm="forced-open")
    assert not sender.step(0) and not hub.sender().step(0) and phone.refused == 2
    assert "failing" in (listed := hub.run("list").output) and SECRET not in listed
    assert "not running" in _alerts_finding(hub.folder)
    with hub.files.as_only_sender():
        assert "1 (JSON) is failing" in _alerts_finding(hub.folder)
    phone.status = 200
    assert sender.step(0) and sender.step(0) and phone.headlines() == ["Door forced open"]
    assert "failing" not in hub.run("list").output


def test_a_backlog_comes_in_a_few_messages_and_loses_nothing(hub, phone):
    sender = hub.add(phone.url("json"))
    with hub.store.transaction():
        for number in range(42):
            hub.log("alarm", alarm="tamper", reason=f"<{number}>")
            for _ in range(9):
                hub.log("exit")
    assert sender.step(0) and len(phone.accepted) == 4
    assert [str(phone.accepted).count(f"<{number}>") for number in range(42)] == [1] * 42


def test_a_daemon_that_stays_away_is_told_of_once_and_gets_no_heartbeat(hub, phone):
    hub.add(phone.url("json")).step(0)
    with Receiver() as monitor:
        hub.run("heartbeat", typed=monitor.url("http"))
        hub.stop()
        sender, heartbeat = hub.sender(), Heartbeat(hub.files, link_service(hub.folder, "alerts"))
        assert sender.step(0) and not heartbeat.step() and phone.accepted == monitor.accepted == []
        later = time.monotonic() + OUTAGE_SECONDS + 1
        assert sender.step(later) and sender.step(later) and hub.sender().step(2 * later)
        hub.start()
        assert sender.step(0) and heartbeat.step() and len(monitor.accepted) == 1
    assert phone.headlines() == ["Door is out of order", "Door is back"]


def test_a_failed_backup_is_told_of_at_once(hub, phone, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    assert (
        hub.run("setup", str(drive), "--same-disk", typed="five words chosen at random", command=backup).exit_code == 0
    )
    sender = hub.add(phone.url("json"))
    drive.rename(tmp_path / "unplugged")
    assert hub.run(command=backup).exit_code == 1
    assert sender.step(0) and phone.headlines() == ["Backup failed"] and "mount the drive" in str(phone.accepted)


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 here\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.mail = b"".join(iter(self.rfile.readline, b".\r\n"))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


def test_the_test_needs_no_daemon_and_reaches_each_destination_that_works(store, phone):  # noqa: F811
    run = Hub(store).run
    assert "no alerts are set up" in str(run("test").exception)
    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as smtp, Receiver() as broken:
        threading.Thread(target=smtp.handle_request, daemon=True).start()
        broken.status, mail = 500, f"mailto://127.0.0.1:{smtp.server_address[1]}?from=a@example.org&to=b@example.org"
        for url in (broken.url("json"), phone.url("ntfy"), phone.url("ntfy"), mail + "&smtp=127.0.0.1"):
            run("add", typed=url)
        result = run("test")
    assert result.exit_code == 1 and result.stdout.splitlines() == ["sent to 2 (ntfy)", "sent to 3 (E-Mail)"]
    assert "could not send to 1 (JSON)" in result.stderr and phone.headlines() == ["Test alert"]
    assert message_from_bytes(smtp.mail, policy=policy.default)["Subject"].startswith("Test alert")
    assert (store.folder.root / "links/alerts.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("command", ["add", "heartbeat"])
@pytest.mark.parametrize("typed", ["", "hunter2", "nope://hunter2", "json://127.0.0.1/hunter2\nx", "http://[hunter2"])
def test_a_bad_url_is_refused_and_not_repeated(hub, command, typed):
    result = hub.run(command, typed=typed)
    assert "URL" in str(result.exception) and "hunter2" not in str(result.exception) and not hub.files.exist


def test_a_number_is_never_given_again(hub, phone):
    sender = hub.add(phone.url("json"))
    hub.run("remove", "1")
    sender.run()  # It returns, as its destination is gone.
    hub.add(phone.url("json"))
    assert "no destination 1" in str(hub.run("remove", "1").exception)
    assert [one["number"] for one in json.loads(hub.run("list", "--json").stdout)["destinations"]] == [2]
