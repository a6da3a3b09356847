"""The real libosdp as a reader on a bus that it shares with seven others."""

import binascii
import io
import os

import osdp
import pytest
from serial.serialutil import Timeout

from firmware_bridge.panel import _Wire, drain, open_port

ADDRESS, POLL, ACK, REPLY = 7, 0x60, 0x40, 0x80


def packet(address, code, mark):
    body = bytes([0x53, address, 8, 0, 0b100, code])  # 8 bytes, with a CRC and sequence number 0
    return mark + body + binascii.crc_hqx(body, 0x1D0F).to_bytes(2, "little")


class Port:
    def __init__(self, arrived):
        self.read, self.sent = io.BytesIO(arrived).read, b""

    def write(self, data):
        self.sent += data
        return len(data)

    def reset_input_buffer(self):
        self.read()


@pytest.mark.parametrize("mark", [b"", b"\xff"], ids=["plain", "marked"])
@pytest.mark.parametrize("rounds", [1, 20])
def test_a_poll_behind_other_readers_packets_is_answered_in_one_refresh(rounds, mark):
    others = b"".join(packet(other, POLL, mark) + packet(other | REPLY, ACK, mark) for other in range(7))
    port = Port(others * rounds + packet(ADDRESS, POLL, mark))
    wire = _Wire(port)
    info = osdp.PDInfo(ADDRESS, wire, bytes(range(1, 17)))
    drain(osdp.PeripheralDevice(info, osdp.PDCapabilities([]), osdp.LogLevel.Emergency), wire)
    assert port.sent.removeprefix(b"\xff") == packet(ADDRESS | REPLY, ACK, b"")


def test_a_pause_of_the_process_during_a_write_is_not_a_broken_port(monkeypatch):
    master, slave = os.openpty()
    with open_port(os.ttyname(slave), 9600) as port:
        wire, times = _Wire(port), iter([0.0])
        monkeypatch.setattr(Timeout, "TIME", lambda _: next(times, 5.0))
        assert (wire.write(b"reply"), wire.broken) == (5, False)
        assert os.read(master, 9) == b"reply"
    os.close(master), os.close(slave)
