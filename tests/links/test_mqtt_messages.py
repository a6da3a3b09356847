import json
from contextlib import closing

import pytest

from device.errors import DoorvaultError
from device.links.mqtt import messages
from device.links.mqtt.discovery import announcements
from device.links.mqtt.files import Files
from device.links.mqtt.outbox import Outbox
from device.rpc.operations import Caller, dispatcher, proxy
from device.schema.door import Status
from device.schema.events import Event
from device.service import log_follower
from device.service.connect import local_host
from device.service.service import Service
from device.settings import TEMPLATE, read_settings
from device.store.folder import Folder
from device.store.store import Store

BROKER = '[mqtt]\nid = "front"\nhost = "127.0.0.1"\n'


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "settings.toml").write_text(f"{TEMPLATE}\n{text}")
        return read_settings(tmp_path / "settings.toml")

    return read


def entities(settings):
    told = announcements(settings, settings.mqtt).items()
    return {"/".join(topic.split("/")[1:4:2]): json.loads(payload) for topic, payload in told if payload}


def test_the_defaults_are_safe(read):
    assert read("").mqtt is None and read("").metrics is None
    settings = read(f"{BROKER}[metrics]")
    assert settings.mqtt.tls and settings.mqtt.address[1] == 8883 and settings.metrics.address == "127.0.0.1"
    assert not (settings.mqtt.names or settings.mqtt.remote_unlock)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BROKER + 'password = "hunter2"', "doorvault links password"),
        (BROKER.replace("127.0.0.1", "mqtt://door:hunter2@127.0.0.1"), "without mqtt://"),
        (BROKER.replace("127.0.0.1", "a..b"), "host name"),
        (BROKER.replace("front", "front/#"), "letters, digits"),
        (BROKER + 'discovery_prefix = "+"', "letters, digits"),
        (BROKER + "remote_unlock = true", "username or a certificate"),
        (BROKER.replace("127.0.0.1", "broker.invalid") + "remote_unlock = true\ntls = false", "needs tls"),
        (BROKER + 'tls = false\nca = "ca.pem"', "need tls"),
        (BROKER + 'key = "door.key"', "needs a certificate"),
        ('[metrics]\naddress = "everywhere"', "IP addresses"),
    ],
)
def test_a_slip_in_the_settings_is_named(read, text, cause):
    with pytest.raises(DoorvaultError, match=cause) as refusal:
        read(text)
    assert "hunter2" not in str(refusal.value)


def test_only_what_is_wired_and_works_is_announced(read):
    always = {"binary_sensor/alarm", "binary_sensor/lockdown", "binary_sensor/duress", "event/access"}
    watched = entities(read(BROKER))
    assert watched.keys() == always | {"binary_sensor/lock"}
    assert not any("command_topic" in entity for entity in watched.values())
    settings = read(BROKER + 'username = "door"\nremote_unlock = true')
    assert entities(settings).keys() == always | {"lock/lock"}
    assert announcements(settings, settings.mqtt)["homeassistant/binary_sensor/doorvault_front/lock/config"] == ""
    lockless = settings.model_copy(update={"pins": settings.pins.model_copy(update={"lock": None})})
    assert entities(lockless).keys() == always
    assert entities(read(BROKER + 'discovery_prefix = ""')) == {}


def test_only_listed_kinds_and_fields_leave():
    head = {"seq": 7, "time": "", "timestamp": 0.0, "kind": "granted", "person": "Zoë", "person_id": "00"}
    event = Event(**head, scores={"finger": 0.9}, path=["finger: 1"], walk=[{"kind": "accept"}])
    bare = {"event_type": "granted", "seq": 7, "time": "1970-01-01T00:00:00.000+00:00"}
    assert messages.record(event, names=False) == bare
    assert messages.record(event, names=True) == bare | {"person": "Zoë"}
    assert messages.record(event.changed(kind="enrolled"), names=True) is None
    login = {"use": "login", "granted": False}
    assert messages.record(event.changed(kind="terminal", **login), names=False) == bare | login | {
        "event_type": "terminal"
    }


def test_duress_sets_off_nothing_but_its_own_entity():
    state = messages.state(Status(running=True, ready=True, alarms={"duress": "why"}), [])
    assert state["duress"] and not state["alarms"] and "duress" not in messages.ACCESS


def direct(store):
    """The service with a link's rights on a real log, without the socket."""
    caller = Caller(role="link")
    return proxy(Service, dispatcher(Service(local_host(store), caller), caller))


@pytest.fixture
def store(tmp_path):
    folder = Folder(tmp_path / "state")
    folder.make()
    folder.settings.write_text(TEMPLATE)
    with closing(Store.create(folder)) as store:
        yield store


def follow(store, place, backlog=1000):
    seen = []
    while events := log_follower.following(direct(store), place, backlog):
        seen += [event.as_json() for event, _ in events]
        place = events[-1][1]
    return seen


def fill(store, count):
    with store.transaction():
        for _ in range(count):
            store.audit.append("exit")
    return log_follower.end(direct(store))


@pytest.mark.parametrize(("backlog", "keep", "kept"), [(250, 999, 250), (249, 999, 249), (999, 250, 250), (999, 7, 7)])
def test_what_was_skipped_is_told_exactly(store, backlog, keep, kept):
    place, newest = fill(store, 5), fill(store, 250).seq
    store.audit.prune(keep=keep)
    seen = follow(store, place, backlog)
    if kept < 250:
        notice = seen.pop(0)
        assert (notice["kind"], notice["first"], notice["last"]) == ("skipped", place.seq + 1, newest - kept)
    assert [event["seq"] for event in seen] == list(range(newest - kept + 1, newest + 1))


@pytest.mark.parametrize("beyond", [3, 900])
def test_another_log_is_followed_from_where_it_becomes_news(store, beyond):
    old = fill(store, 150)
    fill(store, 250)
    notice, *seen = follow(store, log_follower.Place(old.seq + beyond, old.time))
    assert notice["kind"] == "log-replaced"
    assert [event["seq"] for event in seen] == list(range(old.seq + 1, old.seq + 251))


def test_a_place_in_the_first_format_is_followed_without_a_break(store):
    place = fill(store, 5)
    (store.folder.root / "links").mkdir()
    text = json.dumps({"version": 1, "seq": place.seq, "time": place.time})
    (store.folder.root / "links/mqtt-place.json").write_text(text)
    fill(store, 2)
    assert [event["seq"] for event in follow(store, Files(store.folder).place())] == [place.seq + 1, place.seq + 2]


@pytest.mark.parametrize("text", ["", "{", '{"version": 1, "seq": "7"}', '{"version": 2}'])
def test_a_place_that_cannot_be_read_replays_nothing(store, read, caplog, text):
    files = Files(store.folder)
    files.set_place(log_follower.Place(0))
    (store.folder.root / "links/mqtt-place.json").write_text(text)
    newest = fill(store, 5)
    Outbox(files, read(BROKER).mqtt, direct(store)).prepare()
    assert files.place() == newest and "going on from the newest" in caplog.text
