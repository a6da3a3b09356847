"""The camera drivers, in the process that the door gives each camera."""

import os
import signal
from collections import deque
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

from device.sensors import camera_process
from device.sensors.camera_process import CameraProcess
from device.settings import Camera
from firmware_bridge.base import HardwareError
from firmware_bridge.cameras import open_webcam

RED, BLUE = [200, 30, 10], [10, 30, 200]
PATIENCE = 30


def card(colour):
    return np.full((100, 100, 3), colour, np.uint8)


def colour_seen(camera):
    return camera.frame(PATIENCE)[240, 320].tolist()


@pytest.fixture
def make_camera(rig, stack, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", rig.environment()["PYTHONPATH"])
    monkeypatch.setattr(camera_process, "FIRST_PAUSE", 0.0)
    return lambda **settings: stack.enter_context(closing(CameraProcess(Camera(**settings))))


@pytest.fixture
def camera(make_camera):
    return make_camera()


def test_frames_are_rgb_and_fresh_from_one_stream_of_the_whole_sensor(rig, camera):
    camera.open()
    for colour in (RED, BLUE):
        rig.show(card(colour))
        assert colour_seen(camera) == colour
    assert (rig.camera.opens, rig.camera.sensor_share) == (1, 1.0)


@pytest.mark.parametrize(("autofocus", "controls"), [(True, {"AfMode": 2}), (False, {})])
def test_a_lens_that_can_focus_does(rig, camera, autofocus, controls):
    rig.camera.autofocus = autofocus
    camera.open()
    assert rig.camera.controls == controls


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_the_rotation_setting_turns_frames_upright(rig, make_camera, degrees):
    rig.camera.rotation = degrees
    rig.show(picture := np.vstack([card(RED), np.hstack([card(BLUE), card(RED)])[:, 50:150]]))
    frame = make_camera(rotation=degrees).frame(PATIENCE)
    top, left = (frame.shape[0] - 200) // 2, (frame.shape[1] - 100) // 2
    assert frame.shape == ((480, 640, 3) if degrees == 180 else (640, 480, 3))
    assert np.array_equal(frame[top : top + 200, left : left + 100], picture)


@pytest.mark.parametrize("state", ["hung", "frozen"])
def test_capture_never_returns(rig, camera, recovered, state):
    """raspberrypi/picamera2 #1004 and #1275"""
    camera.open()
    stuck = camera.process
    rig.show(card(RED))
    rig.camera.state = state
    with pytest.raises(HardwareError, match="no frame"):
        camera.frame(0.2)
    assert recovered(lambda: colour_seen(camera)) == RED
    assert rig.camera.opens == 2 and stuck.poll() == -signal.SIGKILL


def test_a_camera_process_that_dies_is_replaced(rig, camera, recovered):
    camera.open()
    rig.show(card(RED))
    camera.process.kill()
    with pytest.raises(HardwareError, match="has died"):
        camera.frame(PATIENCE)
    assert recovered(lambda: colour_seen(camera)) == RED


def test_a_camera_that_is_slow_to_open_is_waited_for_and_one_that_never_opens_is_killed(rig, camera, monkeypatch):
    with rig.camera.mutex:  # The rig answers nothing meanwhile.
        with pytest.raises(HardwareError, match="has not started"):
            camera.frame(0.01)
        slow = camera.process
    camera.frame(PATIENCE)
    assert camera.process is slow
    camera.close()
    monkeypatch.setattr(camera_process, "OPEN_SECONDS", 0.05)
    with rig.camera.mutex, pytest.raises(HardwareError, match="did not start"):
        camera.frame(PATIENCE)
    assert camera.process.wait(PATIENCE) == -signal.SIGKILL


def test_a_camera_missing_at_the_start_is_named_and_found_later(rig, camera, recovered):
    rig.kill_camera()
    rig.show(card(RED))
    with pytest.raises(HardwareError, match="no camera 0"):
        camera.open()
    rig.mend_camera()
    assert recovered(lambda: colour_seen(camera)) == RED


def test_a_camera_that_another_program_holds_leaks_nothing_and_is_left_alone_for_a_while(rig, make_camera, monkeypatch):
    def pipes():
        return [path for path in Path("/proc/self/fd").iterdir() if path.is_fifo()]

    monkeypatch.setattr(camera_process, "FIRST_PAUSE", 3600.0)
    rig.camera.state, camera, before = "busy", make_camera(), pipes()
    for _ in range(20):
        with pytest.raises(HardwareError, match="no other program"):
            camera.frame(PATIENCE)
    assert rig.camera.opens == 1 and len(pipes()) <= len(before) and camera.process.wait(PATIENCE) is not None


class V4l2:
    """cv2.VideoCapture over a driver that fills its free buffers after each read, and then stops."""

    def __init__(self, shape=(480, 640, 3)):
        self.shape = shape
        self.colour = RED
        self.plugged = True
        self.buffers = deque()

    def isOpened(self):
        return self.plugged

    def set(self, *_):
        return True

    def get(self, name):
        return {cv2.CAP_PROP_FRAME_HEIGHT: 480.0}[name]

    def grab(self):
        self.grabbed = self.buffers.popleft() if self.buffers else self.colour
        return self.plugged

    def read(self):
        ok = self.grab()
        self.buffers.extend([self.colour] * (4 - len(self.buffers)))
        return ok, np.full((480, 640, 3), self.grabbed[::-1], np.uint8).reshape(self.shape)


def test_a_frame_that_opencv_gives_as_one_row_gets_its_shape(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: V4l2(shape=(1, 480 * 640 * 3)))
    frame = open_webcam("/dev/video0", (640, 480))()
    assert frame.shape == (480, 640, 3) and frame[240, 320].tolist() == RED


def test_a_webcam_does_not_show_the_last_visitor(monkeypatch):
    device = V4l2()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: device)
    capture = open_webcam("/dev/video0", (640, 480))
    assert capture()[240, 320].tolist() == RED
    device.colour = BLUE
    assert capture()[240, 320].tolist() == BLUE


# OpenCV for the camera's process. The device is a file that holds a pixel; a named pipe in its place blocks.
OPENCV = """
import numpy, pathlib
CAP_V4L2 = CAP_PROP_FRAME_WIDTH = CAP_PROP_FRAME_HEIGHT = CAP_PROP_BUFFERSIZE = 0
class VideoCapture:
    def __init__(self, path, _): self.path = pathlib.Path(path)
    def isOpened(self): return self.path.exists()
    def set(self, *_): return True
    def get(self, _): return 480.0
    def grab(self): return self.path.exists()
    def read(self): return True, numpy.full((480, 640, 3), list(self.path.read_bytes()[::-1]), numpy.uint8)
"""


@pytest.fixture
def usb(make_camera, tmp_path, monkeypatch):
    (tmp_path / "cv2.py").write_text(OPENCV)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (device := tmp_path / "video0").write_bytes(bytes(RED))
    webcam = make_camera(kind="usb", device=str(device))
    webcam.open()
    device.unlink()
    return device, webcam


def test_a_blocked_webcam_times_out(usb):
    device, webcam = usb
    os.mkfifo(device)
    with pytest.raises(HardwareError, match="no frame"):
        webcam.frame(0.05)
    webcam.process.wait(PATIENCE)
    device.unlink()
    device.write_bytes(bytes(BLUE))
    assert colour_seen(webcam) == BLUE


def test_an_unplugged_webcam_comes_back(usb, recovered):
    device, webcam = usb
    with pytest.raises(HardwareError, match="stopped"):
        webcam.frame(PATIENCE)
    device.write_bytes(bytes(RED))
    assert recovered(lambda: colour_seen(webcam)) == RED


def test_a_missing_webcam_is_named(make_camera, tmp_path):
    with pytest.raises(HardwareError, match="cannot be opened"):
        make_camera(kind="usb", device=str(tmp_path / "video0")).open()
