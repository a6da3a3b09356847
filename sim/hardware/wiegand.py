"""A simulated Wiegand reader with a keypad, which sends its pulses to the simulated GPIO chip."""

from firmware_bridge.wiegand import Card
from sim.hardware.boards import Chip

PULSE_SECONDS, INTERVAL_SECONDS = 50e-6, 0.002
KEYS = "0123456789*#"


class WiegandDevice:
    """Give the daemon its `settings` as the section [wiegand]."""

    def __init__(self, chip: Chip, d0: int, d1: int) -> None:
        self._chip, self._lines = chip, (d0, d1)
        self.settings = {"d0": d0, "d1": d1, "keypad": True}

    @property
    def connected(self) -> bool:
        return all(map(self._chip.held, self._lines))

    def send(self, bits: str, interval: float = INTERVAL_SECONDS) -> None:
        """Send one frame, such as "0101"."""
        self._chip.pulses([self._lines[int(bit)] for bit in bits], PULSE_SECONDS, interval)

    def present(self, card: str, interval: float = INTERVAL_SECONDS) -> None:
        """Hold a card such as "26:101:4711" to the reader."""
        parsed = Card.parse(card)
        self.send("".join(f"{byte:08b}" for byte in parsed.frame())[: parsed.bits], interval)

    def type(self, keys: str, bits: int = 4) -> None:
        """Press keys such as "1234#". With 8 bits, each key's complement is sent first."""
        for key in map(KEYS.index, keys):
            self.send(f"{~key & 0xF:04b}{key:04b}"[-bits:])
