import threading
from collections import deque
from contextlib import closing

import cv2
import numpy as np
import pytest

from firmware_bridge.base import HardwareError
from firmware_bridge.cameras import PiCamera, Webcam

RED, BLUE = [200, 30, 10], [10, 30, 200]
PATIENCE = 30


def card(colour):
    return np.full((100, 100, 3), colour, np.uint8)


def colour_seen(camera):
    return camera.frame(PATIENCE)[240, 320].tolist()


@pytest.fixture
def camera(rig):
    with closing(PiCamera()) as camera:
        yield camera


def test_frames_are_rgb_and_fresh_from_one_stream(rig, camera):
    camera.open()
    for colour in (RED, BLUE):
        rig.show(card(colour))
        assert colour_seen(camera) == colour
    assert rig.camera.opens == 1


@pytest.mark.parametrize(("autofocus", "controls"), [(True, {"AfMode": 2}), (False, {})])
def test_a_lens_that_can_focus_does(rig, camera, autofocus, controls):
    rig.camera.autofocus = autofocus
    camera.open()
    assert rig.camera.controls == controls


def test_capture_never_returns(rig, camera, recovered):
    """raspberrypi/picamera2 #1004"""
    camera.open()
    rig.show(card(RED))
    rig.hang_camera()
    with pytest.raises(HardwareError, match="camera"):
        camera.frame(0.2)
    assert recovered(lambda: colour_seen(camera)) == RED
    assert rig.camera.opens == 2


def test_a_camera_missing_at_the_start_is_named_and_found_later(rig, camera, recovered):
    rig.kill_camera()
    rig.show(card(RED))
    with pytest.raises(HardwareError, match="no camera 0"):
        camera.open()
    rig.mend_camera()
    assert recovered(lambda: colour_seen(camera)) == RED


class V4l2:
    """cv2.VideoCapture over a driver that fills its free buffers after each read, and then stops."""

    def __init__(self):
        self.colour = RED
        self.plugged = True
        self.flowing = threading.Event()
        self.flowing.set()
        self.buffers = deque()

    def isOpened(self):
        return self.plugged

    def set(self, *_):
        return True

    def grab(self):
        self.flowing.wait()
        self.grabbed = self.buffers.popleft() if self.buffers else self.colour
        return self.plugged

    def read(self):
        ok = self.grab()
        self.buffers.extend([self.colour] * (4 - len(self.buffers)))
        return ok, np.full((480, 640, 3), self.grabbed[::-1], np.uint8)

    def release(self):
        self.buffers.clear()


@pytest.fixture
def usb(monkeypatch):
    device = V4l2()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: device)
    with closing(Webcam()) as webcam:
        webcam.open()
        yield device, webcam


def test_a_webcam_does_not_show_the_last_visitor(usb):
    device, webcam = usb
    assert colour_seen(webcam) == RED
    device.colour = BLUE
    assert colour_seen(webcam) == BLUE


def test_a_blocked_webcam_times_out(usb):
    device, webcam = usb
    device.flowing.clear()
    with pytest.raises(HardwareError, match="no frame"):
        webcam.frame(0.05)
    device.colour = BLUE
    device.flowing.set()
    assert colour_seen(webcam) == BLUE


def test_an_unplugged_webcam_comes_back(usb, recovered):
    device, webcam = usb
    device.plugged = False
    with pytest.raises(HardwareError, match="stopped"):
        webcam.frame(PATIENCE)
    device.plugged = True
    assert recovered(lambda: colour_seen(webcam)) == RED


def test_a_missing_webcam_is_named(tmp_path):
    with closing(Webcam(str(tmp_path / "video0"))) as webcam, pytest.raises(HardwareError, match="cannot be opened"):
        webcam.open()
