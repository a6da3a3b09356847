import time

from firmware_bridge import clock


def test_the_kernel_timesyncd_and_the_hardware_clocks_are_read(monkeypatch, tmp_path):
    monkeypatch.setattr(clock, "TIMESYNCD_FLAG", tmp_path / "synchronized")
    monkeypatch.setattr(clock, "RTCS", tmp_path)
    monkeypatch.setattr(clock, "UNSYNCHRONISED_US", 0)  # whatever this machine's error bound is
    (tmp_path / "rtc0/since_epoch").mkdir(parents=True)  # cannot be read
    (tmp_path / "rtc1").mkdir()
    (tmp_path / "rtc1/since_epoch").write_text("1800000000\n")
    before, reading = time.time(), clock.read()
    assert (reading.synchronised, reading.rtcs) == (False, (1_800_000_000,))
    assert reading.wall >= before and reading.boot == clock.read().boot
    (tmp_path / "synchronized").touch()
    assert clock.read().synchronised
