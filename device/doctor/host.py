"""Checks of the operating system's settings that undo one of the door's protections."""

import re
from pathlib import Path

from device.doctor.boot import REMEDY
from device.errors import DoorvaultError

SWAPS = Path("/proc/swaps")
CONTROLLERS = Path("/sys/fs/cgroup/cgroup.controllers")
PAM_SUDO = Path("/etc/pam.d/sudo")
SUDOERS = Path("/etc/sudoers.d")
PI_SUDOERS = "010_pi-nopasswd"


def check_swap() -> str:
    """The units' MemorySwapMax=0 does nothing without the memory controller, which a Pi boots with turned off."""
    if not SWAPS.exists() or len(SWAPS.read_text().splitlines()) < 2:  # The first line is a heading.
        return "there is no swap"
    if CONTROLLERS.exists() and "memory" in CONTROLLERS.read_text().split():
        return "the door's services are kept out of swap"
    raise DoorvaultError(
        f"the kernel's memory controller is off, so images and keys can be swapped to the card: {REMEDY}"
    )


def sudo_asks_for_a_finger() -> bool:
    try:
        return bool(re.search(r"^\s*auth\b.*doorvault", PAM_SUDO.read_text(errors="replace"), re.MULTILINE))
    except OSError:
        return False


def sudo_doubt() -> str | None:
    """Why sudo may never reach the door's PAM line. Only root can read the rules, so the file is known by its name."""
    rule = SUDOERS / PI_SUDOERS
    remedy = "give your user a password, then delete that file"
    try:
        rule.stat()
    except FileNotFoundError:
        return None
    except PermissionError:
        return f"if {rule} exists, which only root can see, sudo never asks for a finger: {remedy}"
    return f"{rule} lets the first user run sudo with no password, so it never asks for a finger: {remedy}"
