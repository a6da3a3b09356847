import json
import time

import pytest

from device.errors import DoorvaultError
from device.links.mqtt.commands import LONGEST_DELAY, Ticket
from sim.hardware import Rig

COMMAND = "doorvault/front/command"
wait_until = Rig.wait_until


def command(ticket, held, word="UNLOCK"):
    return json.dumps({"command": word, "ticket": ticket, "held": held}).encode()


class Sender:
    """Sends commands as Home Assistant's template makes them."""

    def __init__(self, watcher, site):
        self.watcher, self.site, self.used = watcher, site, set()

    def compose(self, word="UNLOCK"):
        wait_until(lambda: self.watcher.last("ticket") not in {None, *self.used}, what="a new ticket")
        letter = [message for message in self.watcher.messages if message.topic.endswith("/ticket")][-1]
        self.used.add(letter.payload.decode())
        return command(letter.payload.decode(), time.monotonic() - letter.timestamp, word)

    def outcome(self, mark):
        kinds = ("unlocked", "remote-refused", "hold-open-ended")
        (event,) = wait_until(lambda: self.site.events(*kinds, after=mark), what="the command to be judged")
        assert event["account"] == "MQTT"
        return event.get("reason")

    def send(self, payload, retain=False):
        mark = self.site.mark()
        self.watcher.send(COMMAND, payload, retain)
        return self.outcome(mark)


@pytest.fixture
def sender(premises, broker, links, watch):
    sender = Sender(watch(), premises)
    sender.watcher.send(COMMAND, "UNLOCK", retain=True)
    links.start(mqtt=broker.settings(remote_unlock=True))
    sender.watcher.await_availability("online")
    wait_until(lambda: not premises.rig.unlocked)
    return sender


def test_only_a_fresh_command_opens_the_door(premises, broker, sender):
    rig, watcher = premises.rig, sender.watcher
    unlocks = rig.unlocks + 1
    assert sender.send(good := sender.compose()) == "by remote command"
    wait_until(lambda: rig.unlocks == unlocks and not rig.unlocked)

    assert "ticket is used" in sender.send(good)
    assert "not JSON" in sender.send("UNLOCK")
    watcher.send(COMMAND, "x" * 100_000)
    assert "was retained" in sender.send(sender.compose(), retain=True)
    with premises.service() as door:
        door.lock.lock_down()
        assert "locked down" in sender.send(sender.compose())
        door.lock.end_lockdown()

    earlier = sender.compose()
    broker.stop()
    broker.start()
    sender.compose()
    assert "ticket is used" in sender.send(earlier)
    assert rig.unlocks == unlocks

    watcher.send("homeassistant/status", "online")
    with premises.service() as door:
        door.lock.hold_open(5)
    wait_until(lambda: watcher.state()["lock"] == "UNLOCKED")
    sender.send(sender.compose("LOCK"))
    wait_until(lambda: watcher.state()["lock"] == "LOCKED")

    premises.configure(mqtt=broker.settings())
    assert "turned off" in sender.send(sender.compose())
    assert rig.unlocks == unlocks + 1


def test_a_command_that_waited_in_a_stopped_process_is_refused(premises, links, sender):
    unlocks, mark, payload = premises.rig.unlocks, premises.mark(), sender.compose()
    with links.frozen():
        sender.watcher.send(COMMAND, payload)
        premises.rig.press_exit()
        wait_until(lambda: premises.rig.unlocks == unlocks + 1, what="the door to work without its links")
        time.sleep(LONGEST_DELAY + 0.1)
    assert sender.outcome(mark) == "the command came too late"
    with premises.service() as door, pytest.raises(DoorvaultError, match="too late"):
        door.identify("MQTT", "link")
        door.lock.unlock_remotely(time.clock_gettime(time.CLOCK_BOOTTIME) - 0.01)
    assert premises.rig.unlocks == unlocks + 1


def test_a_flood_of_commands_does_not_fill_the_log(premises, sender):
    mark = premises.mark()
    for _ in range(23):
        sender.watcher.send(COMMAND, "UNLOCK")
    wait_until(lambda: len(premises.events("remote-refused", after=mark)) >= 20, pause=0.05)
    sender.watcher.send(COMMAND, sender.compose())
    wait_until(lambda: premises.events("unlocked", after=mark))
    assert len(premises.events("remote-refused", after=mark)) == 20


@pytest.mark.parametrize(
    ("age", "held", "cause"),
    [
        (0.1, 0, None),
        (3000, 2996, None),
        (3000, 3000.5, None),
        (3000, 2994, "too late"),
        (10, 0, "too late"),
        (10, 70, "clock has jumped"),
        (1, -1, "clock has jumped"),
        (1, float("nan"), "clock has jumped"),
        (1, float("inf"), "clock has jumped"),
        (1, 10**100, "clock has jumped"),
    ],
)
def test_the_delay_is_judged_by_elapsed_times_alone(age, held, cause):
    ticket = Ticket(500.0)
    if cause:
        with pytest.raises(DoorvaultError, match=cause):
            ticket.redeem(command(ticket.text, held), False, 500 + age)
    else:
        assert ticket.redeem(command(ticket.text, held), False, 500 + age) == ("UNLOCK", 500 + held + LONGEST_DELAY)
    with pytest.raises(DoorvaultError, match="used"):
        ticket.redeem(command(ticket.text, age), False, 500 + age)


@pytest.mark.parametrize(
    "payload",
    [b"\xff", b"[" * 256, b"null", command("é\ud800", 0), command("", 0), command(1, 0), command("x", "0"), b" " * 300],
)
def test_nonsense_is_refused_and_does_not_spend_the_ticket(payload):
    ticket = Ticket(0.0)
    with pytest.raises(DoorvaultError):
        ticket.redeem(payload, False, 0.0)
    assert not ticket.is_due(1.0) and ticket.is_due(3601.0)
