"""gpiod 2 on the rig's chip. Settings, enums and events are the installed library's own; only the I/O is replaced."""

import select
import struct
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, Self

import doorvault_rig

_elsewhere = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parents[1]]
_real = PathFinder.find_spec("gpiod", _elsewhere)
if _real is None or _real.submodule_search_locations is None:
    raise ImportError("The simulated GPIO needs the gpiod package")
__path__.extend(_real.submodule_search_locations)

from gpiod.chip_info import ChipInfo  # noqa: E402
from gpiod.edge_event import EdgeEvent  # noqa: E402
from gpiod.line import Bias, Direction, Edge, Value  # noqa: E402
from gpiod.line_settings import LineSettings  # noqa: E402

# The header is not chip 0, as on a Pi 5 with an early kernel.
_CHIPS = {"/dev/gpiochip0": ("gpio-brcmstb@107d508500", 32), "/dev/gpiochip4": ("pinctrl-rp1", 54)}
_EVENT = struct.Struct("QH?")


def is_gpiochip_device(path: str) -> bool:
    return path in _CHIPS


class LineRequest:
    """Stands in for `gpiod.LineRequest`."""

    def __init__(self, lines: dict[int, dict[str, Any]]) -> None:
        self._connection, _ = doorvault_rig.open_device("chip", "request", lines)

    @property
    def fd(self) -> int:
        return self._connection.fileno()

    def release(self) -> None:
        self._connection.close()

    def get_value(self, line: int) -> Value:
        return Value.ACTIVE if doorvault_rig.call("chip", "read", line) else Value.INACTIVE

    def set_value(self, line: int, value: Value) -> None:
        doorvault_rig.call("chip", "write", line, value is Value.ACTIVE)

    def wait_edge_events(self, timeout: float | None = None) -> bool:
        return bool(select.select([self.fd], [], [], timeout)[0])

    def read_edge_events(self, max_events: int | None = None) -> list[EdgeEvent]:
        data = doorvault_rig.read_events(self._connection, _EVENT.size * (max_events or 64))
        kinds = {True: EdgeEvent.Type.RISING_EDGE, False: EdgeEvent.Type.FALLING_EDGE}
        return [EdgeEvent(kinds[rising].value, at, line, 0, 0) for at, line, rising in _EVENT.iter_unpack(data)]


class Chip:
    """Stands in for `gpiod.Chip`."""

    def __init__(self, path: str) -> None:
        self._info = ChipInfo(Path(path).name, *_CHIPS[path])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Requests outlive their chip."""

    def get_info(self) -> ChipInfo:
        return self._info

    def request_lines(
        self, config: dict[int, LineSettings], consumer: str | None = None, event_buffer_size: int | None = None
    ) -> LineRequest:
        if self._info.label != "pinctrl-rp1":
            raise ValueError("The door is not wired to this chip")
        return LineRequest(
            {
                line: {
                    "output": settings.direction is Direction.OUTPUT,
                    "active_low": settings.active_low,
                    "pull_up": settings.bias is Bias.PULL_UP,
                    "pull_down": settings.bias is Bias.PULL_DOWN,
                    "rising": settings.edge_detection in (Edge.RISING, Edge.BOTH),
                    "falling": settings.edge_detection in (Edge.FALLING, Edge.BOTH),
                    "buffered": event_buffer_size or 16 * len(config),
                    "debounce": settings.debounce_period.total_seconds(),
                    "value": settings.output_value is Value.ACTIVE,
                }
                for line, settings in config.items()
            }
        )
