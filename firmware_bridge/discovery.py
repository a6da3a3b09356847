"""Lists what is attached to this machine, without opening any of it."""

from dataclasses import dataclass
from pathlib import Path

HEADER_PORT = "/dev/ttyAMA0"


@dataclass(frozen=True)
class Attached:
    """The devices that could be a door's, each by a path that stays the same after a reboot."""

    is_pi: bool
    serial_ports: tuple[str, ...] = ()
    usb_cameras: tuple[str, ...] = ()
    keyboards: tuple[str, ...] = ()
    """Keypads and fob readers pose as keyboards."""
    has_usb: bool = False


def attached(root: Path = Path("/")) -> Attached:
    def listed(pattern: str) -> tuple[str, ...]:
        return tuple(f"/{path.relative_to(root)}" for path in sorted(root.glob(pattern)))

    board = root / "sys/firmware/devicetree/base/compatible"
    return Attached(
        is_pi=board.exists() and b"raspberrypi," in board.read_bytes(),
        serial_ports=listed(HEADER_PORT.lstrip("/")) + listed("dev/serial/by-id/*"),
        usb_cameras=listed("dev/v4l/by-id/usb-*-video-index0"),
        keyboards=listed("dev/input/by-id/*-event-kbd"),
        has_usb=(root / "dev/bus/usb").exists(),
    )
