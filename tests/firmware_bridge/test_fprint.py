"""The real libfprint, through its virtual_image driver. docs/internals/development.md has the set-up."""

import socket
import struct
from contextlib import closing

import numpy as np
import pytest

from firmware_bridge.base import BadCapture, HardwareError
from firmware_bridge.fprint import UsbReader
from sim.hardware import Rig

gi = pytest.importorskip("gi", reason="needs libfprint")
if not gi.Repository.get_default().enumerate_versions("FPrint"):
    pytest.skip("needs libfprint", allow_module_level=True)

RETRY, ERROR, AUTO_FINGER, FINGER = -1, -2, -3, -4  # sent in place of a width


@pytest.fixture(autouse=True)
def only_the_virtual_driver(monkeypatch):
    monkeypatch.setenv("FP_DRIVERS_WHITELIST", "virtual_image")
    monkeypatch.setenv("FP_DRIVERS_ALLOWLIST", "virtual_image")  # its name in later releases


@pytest.fixture
def reader(monkeypatch, tmp_path):
    monkeypatch.setenv("FP_VIRTUAL_IMAGE", str(tmp_path / "s"))
    with closing(UsbReader()) as reader:
        reader.open()
        yield reader


@pytest.fixture
def send(reader, tmp_path, stack):
    def send(first, second, pixels=b""):
        client = stack.enter_context(socket.socket(socket.AF_UNIX))
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        client.settimeout(30)
        client.connect(str(tmp_path / "s"))
        client.sendall(struct.pack("ii", first, second) + pixels)
        Rig.wait_until(reader.touched)

    return send


@pytest.fixture
def print_(finger):
    return finger[60:350, 110:494]


def test_images_come_back_unchanged(reader, send, print_):
    for image in (print_, print_[::-1]):
        send(384, 290, image.tobytes())
        (whole,) = reader.rows()
        assert np.array_equal(whole, image)
        assert not reader.touched()
    assert (reader.shape, reader.dpi) == ((290, 384), 500)


def test_the_image_comes_when_the_finger_lifts(reader, tmp_path, print_):
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(30)
        client.connect(str(tmp_path / "s"))
        client.sendall(struct.pack("6i", AUTO_FINGER, 0, FINGER, 1, 384, 290) + print_.tobytes())
        assert not any(reader.touched() for _ in range(20))
        client.sendall(struct.pack("ii", FINGER, 0))
        Rig.wait_until(reader.touched)
    assert np.array_equal(next(reader.rows()), print_)


def test_an_idle_reader_keeps_one_capture_waiting(reader):
    """libfprint's uru4000 driver switches the reader off at the end of each capture."""
    captures = set()
    for _ in range(20):
        assert not reader.touched()
        captures.add(reader._pending)
    assert len(captures) == 1 and None not in captures


def test_a_warm_reader_rests_between_turns_and_still_captures(reader, send, print_, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(reader._heat, "begin_capture", lambda now: now)
        Rig.wait_until(lambda: not reader.touched() and reader._pending is None)
    assert int(reader._device.get_finger_status()) == 0  # libfprint is not waiting for a finger
    send(384, 290, print_.tobytes())
    assert np.array_equal(next(reader.rows()), print_)


def test_garbled_captures(reader, send, print_):
    """Gnate/libfprint #2. A capture that libfprint refuses costs one touch, and never brings back the one before."""
    send(384, 290, print_.tobytes())
    for useless in [(RETRY, 0), (384, 290, bytes(384 * 290))]:
        send(*useless)
        with pytest.raises(BadCapture):
            next(reader.rows())
    send(384, 290, print_.tobytes())
    assert np.array_equal(next(reader.rows()), print_)


def test_a_failed_reader_is_reported_and_reopened(reader, send, print_):
    with pytest.raises(HardwareError, match="failed"):
        send(ERROR, 0)
    reader.open()
    send(384, 290, print_.tobytes())
    assert np.array_equal(next(reader.rows()), print_)


def test_a_missing_reader_is_named():
    with pytest.raises(HardwareError, match="No USB fingerprint reader"):
        UsbReader().open()
