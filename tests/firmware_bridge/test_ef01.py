"""The real driver, through pyserial, against the virtual sensor."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pyfingerprint.pyfingerprint import PyFingerprint

from firmware_bridge.base import BadCapture, Cue, HardwareError
from firmware_bridge.ef01 import Ef01Reader
from firmware_bridge.ef01.frames import Command
from sim.hardware import LARGE_WINDOW, MODELS, R307, R503, R551, ZFM20, Fault
from sim.hardware.window import press

FAST_R503 = replace(R503, baud=115200)


def read_back(rig, reader, finger):
    """Touch, and check that the driver gets what the window saw. Returns all that it yielded."""
    seen = rig.touch(finger)
    rig.wait_until(reader.touched)
    parts = list(reader.rows())
    assert np.array_equal(parts[-1], seen)
    assert reader.shape == seen.shape
    return parts


def test_pyfingerprint_downloads_an_image(connect, finger, tmp_path):
    rig, _ = connect(ZFM20)
    client = PyFingerprint(rig.port, 57600)
    assert client.verifyPassword()
    assert client.getSystemParameters()[5:] == (2, 6)  # 128-byte packets, 6 × 9600 baud
    assert not client.readImage()
    seen = rig.touch(finger)
    rig.sensor.module.first_contact = None  # This client uploads its first capture, so the finger has to have landed.
    assert client.readImage()
    client.downloadImage(str(tmp_path / "generated.png"))
    assert np.array_equal(np.asarray(Image.open(tmp_path / "generated.png")), seen)


@pytest.mark.parametrize("model", [*MODELS, replace(R503, product_info_bytes=50)], ids=lambda model: model.name)
def test_each_model_gives_its_image(connect, finger, model):
    rig, reader = connect(model)
    reader.open()
    assert not reader.touched()
    read_back(rig, reader, finger)
    rig.lift()
    assert not reader.touched()


def test_a_first_capture_shows_only_a_patch_of_the_finger(connect, finger, tmp_path):
    """So says GROW's R503 manual of GenImg. Every other test here would fail for a driver that uploaded that one."""
    rig, _ = connect(ZFM20)
    client, seen = PyFingerprint(rig.port, 57600), rig.touch(finger)
    assert client.readImage()
    client.downloadImage(str(tmp_path / "generated.png"))
    assert 0 < np.sum(np.asarray(Image.open(tmp_path / "generated.png")) < 128) < np.sum(seen < 128) / 3


def test_a_poor_image_is_taken_again_and_in_the_end_used(connect, finger):
    rig, reader = connect(FAST_R503)
    rig.sensor.inject(Fault.POOR_IMAGE, 100)
    read_back(rig, reader, finger)
    assert rig.sensor.module.commands[Command.GET_IMAGE_EX] == 2


@pytest.mark.parametrize(
    ("model", "asked"), [(R307, 0), (replace(FAST_R503, lacks=frozenset({Command.GET_IMAGE_EX})), 1), (FAST_R503, 2)]
)
def test_get_image_ex_is_used_only_where_it_exists(connect, finger, model, asked):
    rig, reader = connect(model)
    for _ in range(2):
        read_back(rig, reader, finger)
    assert rig.sensor.module.commands[Command.GET_IMAGE_EX] == asked


def test_a_finger_that_leaves_before_it_has_landed_is_asked_for_again(connect, finger):
    rig, reader = connect()
    rig.touch(finger)
    assert reader.touched()
    rig.lift()
    with pytest.raises(BadCapture, match="touch again"):
        next(reader.rows())
    read_back(rig, reader, finger)


def test_rows_grow_from_the_top(connect, finger):
    *parts, whole = read_back(*connect(LARGE_WINDOW), finger)
    heights = [len(part) for part in parts]
    assert len(heights) > 3
    assert heights == sorted(set(heights))
    assert all(np.array_equal(part, whole[: len(part)]) for part in parts)


def test_a_module_that_states_no_size_streams_from_its_second_image(connect, finger):
    rig, reader = connect(R307)
    assert len(read_back(rig, reader, finger)) == 1
    assert len(read_back(rig, reader, finger)) > 1


def test_an_unknown_size_is_named_and_can_be_stated(connect, finger):
    odd = replace(R307, shape=(208, 160))
    with pytest.raises(HardwareError, match=r"33280 pixels.*width and height"):
        read_back(*connect(odd), finger)
    read_back(*connect(odd, shape=(208, 160)), finger)


def test_the_caller_may_stop_early(connect, finger):
    rig, reader = connect(LARGE_WINDOW)
    rig.touch(finger)
    assert reader.touched()
    next(reader.rows())
    reader.signal(Cue.GRANTED)
    assert rig.sensor.uploaded < 1
    rig.lift()
    rig.wait_until(lambda: not reader.touched())
    assert (rig.sensor.uploaded, rig.cue) == (1, Cue.GRANTED)
    read_back(rig, reader, finger[::-1])


def test_a_restarted_driver_waits_out_the_upload_that_it_finds(connect, finger):
    rig, reader = connect(FAST_R503, paced=True)
    rig.touch(finger)
    assert reader.touched()
    next(reader.rows())
    reader.close()
    rig.sensor.paced = False
    read_back(rig, reader, finger[::-1])


def test_rows_without_a_finger_is_a_bad_capture_not_the_last_image(connect, finger):
    rig, reader = connect()
    read_back(rig, reader, finger)
    rig.lift()
    with pytest.raises(BadCapture):
        next(reader.rows())


@pytest.mark.parametrize("baud", [9600, 28800, 57600])
def test_the_baud_rate_is_found_and_raised(connect, baud):
    rig, reader = connect(replace(R307, baud=baud))
    reader.open()
    assert reader.baud == rig.sensor.module.baud == 115200


@pytest.mark.parametrize(("change", "final"), [("at once", 115200), ("at power-up", 115200), ("never", 57600)])
def test_sensor_seems_dead_after_setting_115200_baud(connect, finger, change, final):
    """bastianraschke/pyfingerprint #41; adafruit/Adafruit-Fingerprint-Sensor-Library #114"""
    rig, reader = connect(replace(R503, baud_change=change))
    read_back(rig, reader, finger)
    reader.close()
    reader.open()
    rig.sensor.power_cycle()
    read_back(rig, reader, finger)
    assert (reader.baud, rig.sensor.module.flash_writes) == (final, 1)


@pytest.mark.parametrize(("size", "final"), [(32, 128), (64, 128), (256, 256)])
def test_small_packets_are_enlarged(connect, finger, size, final):
    rig, reader = connect(replace(FAST_R503, packet_size=size))
    read_back(rig, reader, finger)
    assert rig.sensor.module.packet_size == final


def test_small_packets_work_where_they_cannot_be_seen(connect, finger):
    rig, reader = connect(replace(R307, packet_size=32, lacks=R307.lacks | {Command.READ_SYS_PARA}))
    read_back(rig, reader, finger)
    assert rig.sensor.module.packet_size == 32


@pytest.mark.parametrize("fault", [fault for fault in Fault if fault is not Fault.SENSOR_FAULT], ids=lambda f: f.name)
def test_a_passing_fault_costs_no_touch(connect, finger, fault):
    rig, reader = connect(FAST_R503)
    reader.open()
    rig.sensor.inject(fault)
    read_back(rig, reader, finger)
    assert rig.sensor.module.faults[fault] == 0


def test_a_garbled_start_of_an_upload_costs_no_touch(connect, finger):
    rig, reader = connect(FAST_R503)
    seen = rig.touch(finger)
    assert reader.touched()
    rig.sensor.inject(Fault.GARBLED_REPLY)
    assert np.array_equal(list(reader.rows())[-1], seen)


@pytest.mark.parametrize("fault", [Fault.BAD_CHECKSUM, Fault.LOST_BYTES], ids=lambda fault: fault.name)
def test_checksum_errors_mid_image(connect, finger, fault):
    """bastianraschke/pyfingerprint #52. No upload is ever clean, so two must be joined."""
    rig, reader = connect(R307)
    rig.sensor.inject(fault, times=100)
    read_back(rig, reader, finger)
    assert rig.sensor.module.faults[fault] == 98


@pytest.mark.parametrize("fault", [Fault.LOST_PACKET, Fault.UPLOAD_REFUSED], ids=lambda fault: fault.name)
def test_an_image_that_never_arrives_is_a_bad_capture(connect, finger, fault):
    rig, reader = connect(FAST_R503)
    rig.sensor.inject(fault, times=3)
    with pytest.raises(BadCapture):
        read_back(rig, reader, finger)
    read_back(rig, reader, finger)


def test_black_image_after_conversion_on_the_sensor(connect, finger):
    """bastianraschke/pyfingerprint #110. The driver never asks for Img2Tz, or for anything else that uses the image."""
    rig, reader = connect()
    read_back(rig, reader, finger)
    assert set(rig.sensor.module.commands) == {0x13, 0x0F, 0x0E, 0x3C, 0x35, 0x01, 0x28, 0x0A}


@pytest.mark.parametrize("model", [R503, R551], ids=lambda model: model.name)
def test_wrong_image_dimensions(connect, finger, model):
    """adafruit/Adafruit_CircuitPython_Fingerprint #24"""
    assert {part.shape[1] for part in read_back(*connect(model), finger)} == {192}


def test_code_21_after_the_sensor_is_powered_down(connect, finger):
    """esphome/issues #6128"""
    rig, reader = connect(replace(FAST_R503, password=0xC0FFEE), password=0xC0FFEE)
    read_back(rig, reader, finger)
    rig.sensor.power_cycle()
    read_back(rig, reader, finger)


def test_a_brief_power_cut_blocks_all_matches(connect, finger):
    """frickelzeugs/FingerprintDoorbell #64. Nothing is kept on the module, and the ring is lit again."""
    rig, reader = connect(FAST_R503)
    reader.open()
    rig.sensor.power_cycle()
    assert rig.cue is None
    rig.wait_until(lambda: not reader.touched() and rig.cue is Cue.IDLE)
    read_back(rig, reader, finger)


def test_phantom_touches_in_rain(connect):
    """frickelzeugs/FingerprintDoorbell #103"""
    _, reader = connect(touch=lambda: True)
    assert not any(reader.touched() for _ in range(20))


def test_touch_signal_stops(connect, finger, monkeypatch):
    """frickelzeugs/FingerprintDoorbell #110. Once the slow poll has shown the pin dead, every poll asks the module."""
    rig, reader = connect(touch=lambda: False)
    assert not reader.touched()
    read_back(rig, reader, finger)
    monkeypatch.setattr("firmware_bridge.ef01.reader.SLOW_POLL_SECONDS", 1e6)
    rig.lift()
    assert not reader.touched()
    rig.touch(finger)
    assert reader.touched()


def test_the_touch_pin_keeps_an_idle_wire_quiet(connect, finger, monkeypatch):
    monkeypatch.setattr("firmware_bridge.ef01.reader.SLOW_POLL_SECONDS", 1e6)
    rig, reader = connect(touch=lambda: rig.sensor.module.finger is not None)
    assert not reader.touched()
    before = rig.sensor.module.commands.total()
    assert not any(reader.touched() for _ in range(100))
    assert rig.sensor.module.commands.total() == before
    rig.touch(finger)
    assert reader.touched()


def test_each_cue_has_a_light_of_its_own(connect):
    rig, reader = connect()
    reader.open()
    for cue in Cue:
        reader.signal(cue)
    assert rig.sensor.cues == list(Cue)


def test_a_module_without_a_ring_is_not_sent_cues(connect):
    rig, reader = connect(R307)
    reader.open()
    before = rig.sensor.module.commands.total()
    reader.signal(Cue.GRANTED)
    assert rig.sensor.module.commands.total() == before


def test_a_wrong_password_is_named(connect):
    _, reader = connect(replace(FAST_R503, password=7))
    with pytest.raises(HardwareError, match="password"):
        reader.open()


def test_a_wrong_port_is_named(connect, tmp_path):
    (tmp_path / "file").touch()
    rig, holder = connect()
    holder.open()
    for port, cause in [(tmp_path / "absent", "does not exist"), (tmp_path / "file", "not a"), (rig.port, "in use")]:
        with pytest.raises(HardwareError, match=cause):
            Ef01Reader(str(port)).open()


def test_a_sensor_fault_is_reported_and_outlived(connect, finger, recovered):
    rig, reader = connect(FAST_R503)
    rig.sensor.inject(Fault.SENSOR_FAULT)
    with pytest.raises(HardwareError, match="0x29"):
        reader.touched()
    rig.touch(finger)
    assert recovered(reader.touched)


def test_silence_is_reported_and_outlived(connect, finger, recovered):
    rig, reader = connect(FAST_R503)
    reader.open()
    rig.sensor.silent = True
    with pytest.raises(HardwareError, match="does not answer"):
        reader.touched()
    rig.sensor.silent = False
    rig.touch(finger)
    assert recovered(reader.touched)


def test_unplugging_mid_image_is_reported_and_outlived(connect, finger, recovered):
    rig, reader = connect(LARGE_WINDOW)
    rig.touch(finger)
    assert reader.touched()
    rows = reader.rows()
    next(rows)
    rig.sensor.unplug()
    with pytest.raises(HardwareError, match="unplugged"):
        list(rows)
    reader.signal(Cue.FAULT)
    rig.sensor.plug()
    assert recovered(reader.touched)
    assert rig.cue is Cue.FAULT
    read_back(rig, reader, finger)


def test_touches_differ_unless_asked_not_to(connect, finger):
    rig, _ = connect()
    assert not np.array_equal(rig.touch(finger), rig.touch(finger))
    assert np.array_equal(rig.touch(finger, roughen=False), rig.touch(finger, roughen=False))


def test_the_window_centres_on_the_print_and_a_large_one_loses_none_of_it(finger):
    assert np.abs(press(finger, (480, 504), None).astype(int) - finger).max() <= 8
    ink = np.argwhere(press(finger, (320, 256), None) < 128)
    assert ink.mean(axis=0) == pytest.approx((160, 128), abs=4)


def test_a_quick_lift_between_two_touches_is_seen(connect, finger):
    rig, reader = connect()
    read_back(rig, reader, finger)
    rig.touch(finger)
    assert [reader.touched(), reader.touched()] == [False, True]


def test_the_rest_of_an_earlier_upload_is_not_taken_for_a_repeated_touch(connect, finger):
    rig, reader = connect(LARGE_WINDOW)
    rig.touch(finger, roughen=False)
    rig.wait_until(reader.touched)
    next(upload := reader.rows())
    rig.touch(finger, roughen=False)
    list(upload)
    assert rig.sensor.uploaded == 0
