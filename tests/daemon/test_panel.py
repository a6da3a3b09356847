"""Reader mode, against libosdp's control panel on a pseudo-terminal."""

import os
import select
import tty
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import osdp
import pytest
from osdp import commands, events

from device.errors import DoorvaultError
from device.traits.base import Sample
from firmware_bridge.base import Cue, Input, Output
from firmware_bridge.wiegand import Card
from tests.service.helpers import enrol

ADDRESS, KEY, OTHER_KEY = 7, bytes(range(1, 17)), bytes(range(2, 18))
CARD = "37:4242:314159"


class Bus(osdp.Channel):
    def __init__(self):
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.path, self.heard = os.ttyname(self.slave), b""

    def read(self, max_bytes):
        data = os.read(self.master, max_bytes) if select.select([self.master], [], [], 0)[0] else b""
        self.heard += data
        return data

    def write(self, buf):
        return os.write(self.master, buf)

    def flush(self):
        self.read(4096)

    @contextmanager
    def panel(self, key, *flags):
        panel = osdp.ControlPanel([osdp.PDInfo(ADDRESS, self, key, flags=list(flags))], osdp.LogLevel.Emergency)
        panel.start()
        try:
            yield panel
        finally:
            panel.teardown()


@pytest.fixture
def bus():
    bus = Bus()
    yield bus
    os.close(bus.master), os.close(bus.slave)


@pytest.fixture
def reader(make_site, bus, resident):
    site = make_site(faces=True, panel={"port": bus.path, "address": ADDRESS})
    site.start()
    with site.service(write=True) as door:
        enrol(door, resident.name, {"proof": [Sample(resident.touch()) for _ in range(2)]}, card=CARD)
    return site


def secured(site, panel):
    site.rig.wait_until(lambda: panel.is_sc_active(ADDRESS) and site.status()["panel"] == "secure", 30, pause=0.05)


def test_a_paired_panel_gets_the_card_and_drives_the_light_and_buzzer(reader, bus, resident, neighbour, stranger):
    site, rig, card = reader, reader.rig, Card.parse(CARD)
    assert "not paired" in rig.wait_until(lambda: site.status()["alarms"].get("panel"))
    pairing = ThreadPoolExecutor(1).submit(site.command, "pair")
    rig.wait_until(lambda: "secure channel" in site.status()["alarms"]["panel"])
    with bus.panel(KEY, osdp.LibFlag.InstallMode) as panel:
        secured(site, panel)
        assert pairing.result().stdout == "paired, and connected\n" and len(site.events("paired")) == 1
        assert site.visit([stranger.touch()])["kind"] == "refused"
        assert "no card number" in neighbour.enter(site)["reason"]
        assert panel.get_event(ADDRESS, 0.2) is None
        assert resident.enter(site)["kind"] == "granted"
        assert panel.get_event(ADDRESS) == events.CardRead(data=card.frame(), bits=37)

        rig.wait_until(lambda: not rig.active(Output.BUZZER))
        beeps, shown = len(rig.history(Output.BUZZER)), len(rig.sensor.cues)
        green = commands.TemporaryLEDParams(on_color=osdp.LEDColor.Green, on_count=1, timer_count=40)
        red = commands.PermanentLEDParams(on_color=osdp.LEDColor.Red, on_count=1)
        panel.submit_command(ADDRESS, commands.LED(temporary=green, permanent=red))
        panel.submit_command(ADDRESS, commands.Buzzer(on_count=2, off_count=2, rep_count=15))  # A stall skips some.
        rig.wait_until(lambda: rig.sensor.cues[shown:][-2:] == [Cue.GRANTED, Cue.REFUSED])
        rig.wait_until(lambda: len(rig.history(Output.BUZZER)) >= beeps + 6)
        rig.set(Input.TAMPER, True)
        assert panel.get_event(ADDRESS) == events.Status(type=osdp.StatusReportType.Local, report=b"\1\0")
        rig.set(Input.TAMPER, False)

    # The panel has gone, which a reader cannot know at once. The card must not wait for its return.
    mark = site.mark()
    resident.enter(site)
    rig.wait_until(lambda: any("panel" in e["reason"] for e in site.events("fault", "refused", after=mark)))
    with bus.panel(KEY, osdp.LibFlag.EnforceSecure) as panel:
        secured(site, panel)
        assert not any(isinstance(event, events.CardRead) for event in iter(lambda: panel.get_event(ADDRESS, 1), None))
    with site.service(write=True) as door, pytest.raises(DoorvaultError, match="panel works the lock"):
        door.lock.unlock()
    site.stop()
    stored = b"".join(path.read_bytes() for path in site.folder.root.iterdir() if path.is_file())
    kept = stored + site.output.read_bytes()
    assert not any(form in kept for form in (card.frame(), b"314159", card.data.to_bytes(5), KEY))
    assert card.frame() not in bus.heard and rig.unlocks == 0


def test_outside_pairing_neither_the_default_key_nor_another_nor_plain_text_is_served(reader, bus, resident):
    site = reader
    assert "neither zeros" in site.command("pair", "--key", typed=bytes(range(0x30, 0x40)).hex()).stderr
    with site.service(write=True) as door:
        door.lock.pair(KEY)
    site.stop()
    site.start()
    for key, flags in [(OTHER_KEY, [osdp.LibFlag.InstallMode]), (None, [])]:
        bus.heard = b""
        with bus.panel(key, *flags) as panel:
            site.rig.wait_until(lambda: bus.heard, what="the reader to say who it is")
            assert resident.enter(site)["reason"] == "there is no secure channel to the panel"
            assert not panel.sc_wait(ADDRESS, 1) and panel.get_event(ADDRESS, 0.1) is None
    assert len(site.events("paired")) == 1
    with bus.panel(KEY, osdp.LibFlag.EnforceSecure) as panel:
        secured(site, panel)
        panel.submit_command(ADDRESS, commands.Keyset(data=OTHER_KEY))
        site.rig.wait_until(lambda: len(site.events("paired")) == 2, 30, "the panel to change the key")
    site.stop()
    site.start()
    with bus.panel(OTHER_KEY, osdp.LibFlag.EnforceSecure) as panel:
        secured(site, panel)
