"""Reads the system's clocks. Whether to trust them is decided elsewhere."""

import ctypes
import struct
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

TIMESYNCD_FLAG = Path("/run/systemd/timesync/synchronized")
RTCS = Path("/sys/class/rtc")
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")

TIMEX_BYTES = 512  # more than struct timex on any machine
TIMEX_HEAD = struct.Struct("@Illl")  # modes, offset, freq, maxerror: adjtimex(2)
UNSYNCHRONISED_US = 16_000_000


@dataclass(frozen=True)
class Reading:
    """The system's clocks, read at one moment."""

    wall: float
    """The system clock, in Unix time."""
    synchronised: bool
    rtcs: tuple[float, ...]
    """The time by each hardware clock that answers."""
    boot: str
    uptime: float


def read() -> Reading:
    synchronised = _kernel_is_synchronised() or TIMESYNCD_FLAG.exists()
    uptime = time.clock_gettime(time.CLOCK_BOOTTIME)
    return Reading(time.time(), synchronised, () if synchronised else _rtcs(), BOOT_ID.read_text().strip(), uptime)


def _kernel_is_synchronised() -> bool:
    """Whether the kernel's error bound is small, which is timedatectl's test. chrony may leave STA_UNSYNC set."""
    timex = ctypes.create_string_buffer(TIMEX_BYTES)  # With no modes set, the call only reads.
    return ctypes.CDLL(None).adjtimex(timex) >= 0 and TIMEX_HEAD.unpack_from(timex)[3] < UNSYNCHRONISED_US


def _rtcs() -> tuple[float, ...]:
    times = []
    for path in RTCS.glob("*/since_epoch"):
        with suppress(OSError, ValueError):  # A driver refuses to read a clock whose oscillator has stopped.
            times.append(float(path.read_text()))
    return tuple(times)
