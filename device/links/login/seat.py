"""Whether a PAM request comes from someone who is sitting at this machine. In doubt, it does not."""

import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress

LOGINCTL = "/usr/bin/loginctl"
CONSOLE = re.compile(r"(/dev/)?tty[0-9]+|:[0-9]+(\.[0-9]+)?")
"""A virtual console or a local display. A pseudo-terminal may be anybody's: sudo over ssh names no remote host."""
GREETERS = ("login", "lightdm", "gdm-password", "sddm", "greetd")
"""These services ask before there is a session. A display can be remote, so other services must show a seat instead."""


def is_local(pam: Mapping[str, str], session: Mapping[str, str]) -> bool:
    """`pam` is the environment from pam_exec, and `session` what logind knows of the caller's, if anything."""
    if pam.get("PAM_RHOST") or session.get("Remote", "no") != "no":
        return False
    if session:
        return bool(session.get("Seat")) and session.get("Active") == "yes"
    return pam.get("PAM_SERVICE") in GREETERS and bool(CONSOLE.fullmatch(pam.get("PAM_TTY", "")))


def own_session() -> dict[str, str]:
    command = [LOGINCTL, "show-session", "self", "--property=Remote", "--property=Seat", "--property=Active"]
    with suppress(OSError, subprocess.SubprocessError):
        # With no environment, since XDG_SESSION_ID would name a session of the caller's choosing.
        shown = subprocess.run(command, env={}, capture_output=True, text=True, timeout=2, check=True)
        return dict(line.partition("=")[::2] for line in shown.stdout.splitlines())
    return {}
