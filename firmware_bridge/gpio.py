"""The door's wires, through libgpiod 2."""

import errno
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from firmware_bridge.base import HardwareError, Input, Line, Output

if TYPE_CHECKING:
    import gpiod

# The header's chip on a Pi 5, a Pi 4 and older boards. Its number has changed between kernels; its label has not.
HEADER_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")
MAX_CHIPS = 64
DEBOUNCE = timedelta(milliseconds=20)
REMEDIES = {
    errno.EACCES: "add this user to the gpio group",
    errno.EBUSY: "stop the program or remove the overlay that holds a line; gpioinfo names it",
}


class GpioPins:
    """`Pins` on the chip labelled `chip`; by default, the Raspberry Pi's header."""

    def __init__(self, outputs: Mapping[Output, Line], inputs: Mapping[Input, Line], chip: str | None = None) -> None:
        self._outputs = dict(outputs)
        self._inputs = dict(inputs)
        self._chip = chip
        self._request: gpiod.LineRequest | None = None
        self._mutex = threading.RLock()

    def open(self) -> None:
        numbers = [line.number for line in (*self._outputs.values(), *self._inputs.values())]
        if twice := [number for number in numbers if numbers.count(number) > 1]:
            raise HardwareError(f"GPIO {twice[0]} is given two jobs: correct the settings")
        with self._mutex:
            self._request = request_lines(self._chip, self._line_settings)

    def _line_settings(self) -> "dict[int, gpiod.LineSettings]":
        import gpiod
        from gpiod.line import Bias, Direction, Edge, Value

        biases = {"pull-up": Bias.PULL_UP, "pull-down": Bias.PULL_DOWN, "none": Bias.DISABLED}
        # Direction, polarity and value go to the kernel in one request, so the lock is never released on the way.
        return {
            line.number: gpiod.LineSettings(
                direction=Direction.OUTPUT,
                output_value=Value.INACTIVE,
                active_low=line.active_low,
                bias=biases[_output_bias(line)],
            )
            for line in self._outputs.values()
        } | {
            line.number: gpiod.LineSettings(
                direction=Direction.INPUT,
                edge_detection=Edge.BOTH,
                debounce_period=DEBOUNCE,
                active_low=line.active_low,
                bias=biases[line.bias],
            )
            for line in self._inputs.values()
        }

    def close(self) -> None:
        with self._mutex:
            if self._request is None:
                return
            try:
                for output in self._outputs:
                    self.set(output, False)  # a Pi goes on driving a line that has been given back
            finally:
                self._request.release()
                self._request = None

    def set(self, output: Output, value: bool) -> None:
        from gpiod.line import Value

        if line := self._outputs.get(output):
            with self._guard():
                self._lines().set_value(line.number, Value.ACTIVE if value else Value.INACTIVE)

    def get(self, name: Input) -> bool:
        from gpiod.line import Value

        with self._guard():
            return name in self._inputs and self._lines().get_value(self._inputs[name].number) is Value.ACTIVE

    def fileno(self) -> int:
        return self._lines().fd

    def changes(self) -> list[tuple[Input, bool]]:
        names = {line.number: name for name, line in self._inputs.items()}
        with self._guard():
            events = self._lines().read_edge_events() if self._lines().wait_edge_events(0) else []
        # The kernel reports edges after applying active_low: rising always means "became True".
        return [(names[event.line_offset], event.event_type is event.Type.RISING_EDGE) for event in events]

    def _lines(self) -> "gpiod.LineRequest":
        if self._request is None:
            raise HardwareError("The GPIO lines are not open: restart the door")
        return self._request

    @contextmanager
    def _guard(self) -> Iterator[None]:
        with self._mutex, explained():
            yield


def request_lines(
    label: str | None, make_settings: "Callable[[], dict[int, gpiod.LineSettings]]", buffered_edges: int | None = None
) -> "gpiod.LineRequest":
    """Take lines of the chip with this label, or of the Pi's header. `make_settings` is called once gpiod is found."""
    try:
        import gpiod
        import gpiod.line
    except ImportError as error:
        raise HardwareError("gpiod 2 is missing: install it with pip, as Bookworm's package is too old") from error
    settings = make_settings()
    with explained(), gpiod.Chip(_chip_path((label,) if label else HEADER_LABELS)) as chip:
        if missing := [number for number in settings if not 0 <= number < chip.get_info().num_lines]:
            raise HardwareError(f"There is no GPIO {missing[0]}: give BCM numbers in the settings")
        return chip.request_lines(dict(settings.items()), consumer="doorvault", event_buffer_size=buffered_edges)


@contextmanager
def explained() -> Iterator[None]:
    """Turn an error from the GPIO chip into a HardwareError with a remedy."""
    try:
        yield
    except OSError as error:
        remedy = REMEDIES.get(error.errno or 0, "check the chip with gpioinfo")
        raise HardwareError(f"The GPIO lines cannot be used ({error.strerror}): {remedy}") from error


def _chip_path(labels: tuple[str, ...]) -> str:
    import gpiod

    seen = []
    for path in filter(gpiod.is_gpiochip_device, (f"/dev/gpiochip{n}" for n in range(MAX_CHIPS))):
        with gpiod.Chip(path) as chip:
            seen.append(chip.get_info().label)
        if seen[-1] in labels:
            return path
    raise HardwareError(
        f"No GPIO chip is labelled {' or '.join(labels)} (found: {', '.join(seen) or 'none'}): "
        "run on a Raspberry Pi, or name the chip in the settings"
    )


def _output_bias(line: Line) -> str:
    """A line that is given back becomes an input and keeps its bias, so an output is pulled towards inactive."""
    return line.bias if line.bias != "none" else "pull-up" if line.active_low else "pull-down"


def stop_driving(number: int, chip: str | None = None) -> None:
    """Make a line an input with no pull, as a Pi would otherwise keep the level that was last driven."""

    def as_input() -> "dict[int, gpiod.LineSettings]":
        import gpiod
        from gpiod.line import Bias, Direction

        return {number: gpiod.LineSettings(direction=Direction.INPUT, bias=Bias.DISABLED)}

    request_lines(chip, as_input).release()


def relock(lock: Line, chip: str | None = None) -> None:
    """Lock the door after the daemon has gone, as a Pi keeps driving a dead process's lines. For ExecStopPost."""
    pins = GpioPins({Output.LOCK: lock}, {}, chip)
    pins.open()
    pins.close()
