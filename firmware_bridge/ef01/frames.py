"""The wire format, without I/O, from the ZFM-20 and GROW R503 manuals.

    EF 01 | address (4) | kind (1) | length (2) | payload | sum (2)

Numbers are big-endian. The length counts the payload and the sum; the sum adds the bytes of kind, length and payload.
"""

from dataclasses import dataclass
from enum import IntEnum

PREFIX = b"\xef\x01\xff\xff\xff\xff"  # with the factory address, the only one we use
HEADER = len(PREFIX) + 3
OVERHEAD = HEADER + 2
MAX_PAYLOAD = 256
BOOT_BYTE = b"\x55"
BAUD_STEP = 9600


class Kind(IntEnum):
    """The packet identifier, which says what a frame carries."""

    COMMAND = 0x01
    DATA = 0x02
    ACK = 0x07
    LAST_DATA = 0x08


class Command(IntEnum):
    """The instruction codes that the driver uses, named as in the manuals."""

    GEN_IMG = 0x01
    UP_IMAGE = 0x0A
    SET_SYS_PARA = 0x0E
    READ_SYS_PARA = 0x0F
    VFY_PWD = 0x13
    GET_IMAGE_EX = 0x28
    AURA_LED = 0x35
    READ_PROD_INFO = 0x3C
    HAND_SHAKE = 0x40


class Register(IntEnum):
    """The system parameters that the driver sets."""

    BAUD = 4  # 9600 × value
    PACKET_SIZE = 6  # 32 << value


class Code(IntEnum):
    """The confirmation codes, one of which is the first byte of each acknowledgement."""

    OK = 0x00
    BAD_PACKET = 0x01
    NO_FINGER = 0x02
    CAPTURE_FAILED = 0x03
    POOR_IMAGE = 0x07
    UPLOAD_FAILED = 0x0F
    WRONG_PASSWORD = 0x13
    BAD_REGISTER = 0x1A
    PASSWORD_NEEDED = 0x21
    SENSOR_FAULT = 0x29
    UNSUPPORTED = 0xFC


@dataclass(frozen=True)
class Frame:
    """One packet on the wire."""

    kind: Kind
    payload: bytes

    def encode(self) -> bytes:
        body = bytes([self.kind]) + (len(self.payload) + 2).to_bytes(2) + self.payload
        return PREFIX + body + (sum(body) & 0xFFFF).to_bytes(2)


@dataclass(frozen=True)
class Noise:
    """A run of bytes that made no valid frame. Its length tells how many packets were lost."""

    length: int


class Parser:
    """Finds frames in a byte stream, however it is cut up. Holds less than one frame between calls."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._skipped = 0

    def feed(self, data: bytes) -> list[Frame | Noise]:
        """Return the frames that `data` completes, each preceded by any noise before it."""
        self._buffer += data
        return self._scan(ended=False)

    def flush(self) -> list[Frame | Noise]:
        """The line has gone quiet: give up on an unfinished frame, and account for every byte held."""
        found = self._scan(ended=True)
        self._skip(len(self._buffer))
        return found + self._noise()

    def _scan(self, ended: bool) -> list[Frame | Noise]:
        found: list[Frame | Noise] = []
        buffer = self._buffer
        while (start := buffer.find(PREFIX)) >= 0:
            self._skip(start)
            if len(buffer) < HEADER:
                return found
            kind, size = buffer[6], HEADER + int.from_bytes(buffer[7:HEADER])
            if kind in tuple(Kind) and OVERHEAD < size <= OVERHEAD + MAX_PAYLOAD:
                if len(buffer) < size and not ended:
                    return found
                frame = Frame(Kind(kind), bytes(buffer[HEADER : size - 2]))
                if len(buffer) >= size and frame.encode() == buffer[:size]:
                    found += [*self._noise(), frame]
                    del buffer[:size]
                    continue
            # One byte only: a frame that lost bytes has swallowed the start of the next.
            self._skip(1)
        self._skip(max(0, len(buffer) - len(PREFIX) + 1))
        return found

    def _skip(self, count: int) -> None:
        del self._buffer[:count]
        self._skipped += count

    def _noise(self) -> list[Noise]:
        skipped, self._skipped = self._skipped, 0
        return [Noise(skipped)] if skipped else []
