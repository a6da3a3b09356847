"""The Pi's boot settings that the door's own call for, and whether they are in force."""

import re
from pathlib import Path

from device.errors import DoorvaultError
from device.settings import Pin, Settings

CONFIG = Path("/boot/firmware/config.txt")
MODULES = Path("/sys/module")
COMMAND_LINE = Path("/proc/cmdline")
HEADER_PORT = "/dev/ttyAMA0"
REMEDY = "run /opt/doorvault/current/deploy/install.sh --boot with sudo, and reboot"

# Before the Pi 5, Bluetooth has the good UART, and the header gets one that loses bytes.
UART = ["[pi5]", "dtoverlay=uart0-pi5", "[pi4]", "enable_uart=1", "dtoverlay=disable-bt"]
UART += ["[pi3]", "enable_uart=1", "dtoverlay=disable-bt", "[all]"]


def lines(settings: Settings) -> list[str]:
    """For config.txt."""
    level = [_locked(settings.pins.lock)] if settings.pins.lock and not settings.pins.chip else []
    return ["dtparam=strict_gpiod", *level, *(UART if _uses_header(settings) else [])]


def check(settings: Settings) -> None:
    if (lock := settings.pins.lock) and not settings.pins.chip:
        prefix = f"gpio={lock.gpio}="
        levels = [line.strip() for line in CONFIG.read_text(errors="replace").splitlines() if line.startswith(prefix)]
        if levels[-1:] != [_locked(lock)]:
            raise DoorvaultError(f"{CONFIG} lacks {_locked(lock)}, so the lock may open during boot: {REMEDY}")
    # A kernel that lacks the parameter cannot be told to release lines.
    persists = {path.read_text().strip() for path in MODULES.glob("pinctrl_*/parameters/persist_gpio_outputs")}
    if lock and persists != {"N"}:
        remedy = REMEDY if persists else "upgrade the kernel with apt"
        raise DoorvaultError(f"the kernel may go on driving the lock's line after a crash: {remedy}")
    if _uses_header(settings) and re.search(r"\bconsole=(serial0|ttyAMA0)\b", COMMAND_LINE.read_text()):
        raise DoorvaultError(f"the serial console is on the sensor's port: {REMEDY}")


def _locked(lock: Pin) -> str:
    return f"gpio={lock.gpio}=op,{'dh' if lock.active_low else 'dl'}"


def _uses_header(settings: Settings) -> bool:
    return settings.reader.kind == "uart" and settings.reader.port in (HEADER_PORT, "/dev/serial0")
