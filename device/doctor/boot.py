"""The Pi's boot settings that the door's own call for, and whether they are in force."""

import re
from pathlib import Path

from device.errors import DoorvaultError
from device.settings import Pin, Settings
from firmware_bridge.discovery import HEADER_PORT

CONFIG = Path("/boot/firmware/config.txt")
MODULES = Path("/sys/module")
COMMAND_LINE = Path("/proc/cmdline")
BOARD = Path("/sys/firmware/devicetree/base/compatible")
REMEDY = "run /opt/doorvault/current/deploy/install.sh --boot with sudo, and reboot"

# Before the Pi 5, Bluetooth has the good UART, and the header gets one that loses bytes.
UART = ["[pi5]", "dtoverlay=uart0-pi5"]
UART += [line for board in ("[pi4]", "[pi3]", "[pi02]") for line in (board, "enable_uart=1", "dtoverlay=disable-bt")]
UART += ["[all]"]
# The kernel takes the time from rtc0 alone, and on a Pi 5 that is the built-in clock unless it is turned off.
RTC_OFF = "dtparam=rtc=off"


def lines(settings: Settings) -> list[str]:
    """For config.txt."""
    lock = settings.pins.usable().get("lock")
    level = [_locked(lock)] if lock and not settings.pins.chip else []
    clock = ["[pi5]", RTC_OFF, "[all]"] if _has_clock_module() else []
    return ["dtparam=strict_gpiod", *level, *clock, *(UART if _uses_header(settings) else [])]


def check(settings: Settings) -> None:
    if (lock := settings.pins.usable().get("lock")) and not settings.pins.chip:
        prefix = f"gpio={lock.gpio}="
        levels = [line for line in _config() if line.startswith(prefix)]
        if levels[-1:] != [_locked(lock)]:
            raise DoorvaultError(f"{CONFIG} lacks {_locked(lock)}, so the lock may open during boot: {REMEDY}")
    # A kernel that lacks the parameter cannot be told to release lines.
    persists = {
        path.read_text().strip() for path in MODULES.glob(f"{_header_module()}/parameters/persist_gpio_outputs")
    }
    if lock and "N" not in persists:
        remedy = REMEDY if persists else "upgrade the kernel with apt"
        raise DoorvaultError(f"the kernel may go on driving the lock's line after a crash: {remedy}")
    if _uses_header(settings) and re.search(r"\bconsole=(serial0|ttyAMA0)\b", COMMAND_LINE.read_text()):
        raise DoorvaultError(f"the serial console is on the sensor's port: {REMEDY}")
    if _uses_header(settings) and settings.reader.port != HEADER_PORT and _is_pi_5():
        raise DoorvaultError(f"on a Pi 5, /dev/serial0 is the debug socket: set the reader's port to {HEADER_PORT}")
    if _is_pi_5() and _has_clock_module() and RTC_OFF not in _config():
        raise DoorvaultError(f"a Pi 5 ignores the clock module unless {CONFIG} has {RTC_OFF}: {REMEDY}")


def _config() -> list[str]:
    return [line.strip() for line in CONFIG.read_text(errors="replace").splitlines()] if CONFIG.exists() else []


def _has_clock_module() -> bool:
    return any(line.startswith("dtoverlay=i2c-rtc") for line in _config())


def _is_pi_5() -> bool:
    return BOARD.exists() and b"brcm,bcm2712" in BOARD.read_bytes()


def _header_module() -> str:
    """A Pi's kernel has both drivers, and strict_gpiod sets the parameter only of the one that works the header."""
    return "pinctrl_rp1" if _is_pi_5() else "pinctrl_bcm2835" if BOARD.exists() else "pinctrl_*"


def _locked(lock: Pin) -> str:
    return f"gpio={lock.gpio}=op,{'dh' if lock.active_low else 'dl'}"


def _uses_header(settings: Settings) -> bool:
    return settings.reader.kind == "uart" and settings.reader.port in (HEADER_PORT, "/dev/serial0")
