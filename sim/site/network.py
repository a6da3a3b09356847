"""A private network of namespaces, whose cables can be pulled. It needs root and iproute2, and reaches nothing else."""

import secrets
import subprocess
from typing import Self

from device.errors import DoorvaultError

HUB_HOST = "10.77.0.1"


class Network:
    """The hub's namespace, with a cable to each door's."""

    def __init__(self) -> None:
        self._prefix = f"doorvault-{secrets.token_hex(4)}"
        self._namespaces: list[str] = []
        self._hub = self._add("hub")
        _ip("-n", self._hub, "address", "add", f"{HUB_HOST}/32", "dev", "lo")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for namespace in self._namespaces:
            _ip("netns", "delete", namespace)

    def hub_launcher(self) -> list[str]:
        return ["ip", "netns", "exec", self._hub]

    def add_door(self, number: int) -> list[str]:
        """Returns the words that run a command on the new door's side of its cable."""
        door, cable, subnet = self._add(str(number)), f"door{number}", f"10.77.{number + 1}"
        _ip("-n", self._hub, "link", "add", cable, "type", "veth", "peer", "name", "cable", "netns", door)
        _ip("-n", self._hub, "address", "add", f"{subnet}.1/24", "dev", cable)
        _ip("-n", door, "address", "add", f"{subnet}.2/24", "dev", "cable")
        _ip("-n", door, "link", "set", "cable", "up")
        self.set_cable(number, plugged=True)
        _ip("-n", door, "route", "add", HUB_HOST, "via", f"{subnet}.1")
        return ["ip", "netns", "exec", door]

    def set_cable(self, number: int, *, plugged: bool) -> None:
        _ip("-n", self._hub, "link", "set", f"door{number}", "up" if plugged else "down")

    def _add(self, name: str) -> str:
        _ip("netns", "add", namespace := f"{self._prefix}-{name}")
        self._namespaces.append(namespace)
        _ip("-n", namespace, "link", "set", "lo", "up")
        return namespace


def _ip(*words: str) -> None:
    try:
        subprocess.run(["ip", *words], check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", None) or str(error)
        raise DoorvaultError(f"network namespaces need root and iproute2: {cause.strip()}") from None
