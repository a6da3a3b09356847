"""The checks of the operating system, on files that are laid out as a Pi's are."""

import pytest

from device.doctor import boot, host
from device.errors import DoorvaultError
from device.settings import Settings

PI_4, PI_5 = b"raspberrypi,4-model-b\0brcm,bcm2711\0", b"raspberrypi,5-model-b\0brcm,bcm2712\0"
PINS = {"lock": {"gpio": 17, "active_low": False}}
SETTINGS = Settings(pins=PINS)
SWAP_HEADING = "Filename\tType\tSize\tUsed\tPriority\n"


def persists(module):
    return boot.MODULES / module / "parameters/persist_gpio_outputs"


@pytest.fixture(autouse=True)
def pi(tmp_path, monkeypatch):
    """A Pi 5 that is set up correctly. Its kernel has both GPIO drivers, and strict_gpiod has cleared one."""
    paths = {boot: "CONFIG COMMAND_LINE MODULES BOARD", host: "SWAPS CONTROLLERS PAM_SUDO SUDOERS"}
    for module, names in paths.items():
        for name in names.split():
            monkeypatch.setattr(module, name, tmp_path / name)
    for module, value in {"pinctrl_rp1": "N\n", "pinctrl_bcm2835": "Y\n"}.items():
        persists(module).parent.mkdir(parents=True)
        persists(module).write_text(value)
    boot.BOARD.write_bytes(PI_5)
    boot.COMMAND_LINE.write_text("console=ttyAMA10 rootwait")
    boot.CONFIG.write_text("\n".join(boot.lines(SETTINGS)))


def lines_for(board, lines):
    """Those that config.txt's conditional filters let a board see."""
    section, seen = "[all]", []
    for line in lines:
        if line.startswith("["):
            section = line
        elif section in ("[all]", board):
            seen.append(line)
    assert section == "[all]"
    return seen


def test_the_boot_settings_follow_the_lock():
    low = Settings(pins={"lock": {"gpio": 17, "active_low": True}})
    persists("pinctrl_rp1").write_text("Y\n")
    boot.COMMAND_LINE.write_text("console=ttyAMA0,115200 rootwait")
    for cause, path, mended in [
        ("gpio=17=op,dh", boot.CONFIG, "\n".join(boot.lines(low))),
        ("go on driving", persists("pinctrl_rp1"), "N\n"),
        ("serial console", boot.COMMAND_LINE, "console=ttyAMA10 rootwait"),
    ]:
        with pytest.raises(DoorvaultError, match=cause):
            boot.check(low)
        path.write_text(mended)
    boot.check(low)


def test_only_the_driver_of_the_header_counts():
    boot.check(SETTINGS)
    boot.BOARD.write_bytes(PI_4)
    with pytest.raises(DoorvaultError, match="go on driving"):
        boot.check(SETTINGS)
    persists("pinctrl_rp1").write_text("Y\n")
    persists("pinctrl_bcm2835").write_text("N\n")
    boot.check(SETTINGS)


@pytest.mark.parametrize("board", ["[pi02]", "[pi3]", "[pi4]"])
def test_each_older_board_gives_the_header_its_good_uart(board):
    assert {"enable_uart=1", "dtoverlay=disable-bt"} <= set(lines_for(board, boot.lines(SETTINGS)))


def test_serial0_is_not_the_header_on_a_pi_5():
    with pytest.raises(DoorvaultError, match=r"debug socket.*ttyAMA0"):
        boot.check(Settings(pins=PINS, reader={"port": "/dev/serial0"}))


def test_a_pi_5_with_a_clock_module_turns_its_own_clock_off():
    assert "dtparam=rtc=off" not in boot.lines(SETTINGS)
    module = "dtoverlay=i2c-rtc,ds3231\n"
    boot.CONFIG.write_text(module + boot.CONFIG.read_text())
    with pytest.raises(DoorvaultError, match="ignores the clock module"):
        boot.check(SETTINGS)
    lines = boot.lines(SETTINGS)
    assert ["dtparam=rtc=off" in lines_for(board, lines) for board in ("[pi5]", "[pi4]")] == [True, False]
    assert not any(line.startswith("dtoverlay") for line in lines[: lines.index("dtparam=rtc=off")])
    boot.CONFIG.write_text(module + "\n".join(lines))
    boot.check(SETTINGS)


def test_swap_needs_the_memory_controller():
    host.CONTROLLERS.write_text("cpuset cpu io pids\n")
    host.SWAPS.write_text(SWAP_HEADING)
    assert host.check_swap() == "there is no swap"
    host.SWAPS.write_text(SWAP_HEADING + "/var/swap file 524272 0 -2\n")
    with pytest.raises(DoorvaultError, match="swapped to the card"):
        host.check_swap()
    host.CONTROLLERS.write_text("cpuset cpu io memory pids\n")
    assert "kept out" in host.check_swap()


def test_sudo_without_a_password_never_asks_for_a_finger():
    line = "auth sufficient pam_exec.so quiet /opt/doorvault/current/bin/python -I -m device.links.login pam\n"
    assert not host.sudo_asks_for_a_finger()
    host.PAM_SUDO.write_text(f"# {line}")
    assert not host.sudo_asks_for_a_finger()
    host.PAM_SUDO.write_text(f"#%PAM-1.0\n{line}")
    host.SUDOERS.mkdir()
    assert host.sudo_asks_for_a_finger() and host.sudo_doubt() is None
    (host.SUDOERS / "010_pi-nopasswd").write_text("pi ALL=(ALL) NOPASSWD: ALL\n")
    assert "never asks for a finger" in host.sudo_doubt()
