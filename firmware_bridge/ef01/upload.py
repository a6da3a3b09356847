"""Puts an image together from data packets, without I/O.

Packets are not numbered and never sent again, but the module keeps its image, so a second upload can fill the holes of
the first. A packet's place after a hole is inferred from the length of the noise, and is believed only once the whole
upload has added up to the size of an image.
"""

from collections.abc import Sequence

import numpy as np

from firmware_bridge.base import Image
from firmware_bridge.ef01.frames import OVERHEAD, Frame, Kind, Noise

Shape = tuple[int, int]


def unpack(data: bytes, width: int) -> Image:
    """The whole rows in `data`, scaled from 4 bits to 8. The left pixel is in the high nibble."""
    packed = np.frombuffer(data, np.uint8, count=len(data) - len(data) % (width // 2))
    return (np.stack([packed >> 4, packed & 0x0F], axis=1) * 17).astype(np.uint8).reshape(-1, width)


class ImageAssembler:
    """Assembles one captured image from as many uploads as it takes."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self._shapes = shapes
        self._believed: dict[int, bytes] = {}
        self._packets: list[Frame | Noise] = []
        self.top = bytearray()
        """What this upload brought before its first hole."""
        self.stray_size: int | None = None
        """The last upload's size in bytes, if it came undamaged and yet fits none of the shapes."""
        self._holed = False

    def add(self, item: Frame | Noise) -> None:
        self._packets.append(item)
        if isinstance(item, Noise):
            self._holed = True
        elif not self._holed:
            self.top += item.payload

    def finish(self) -> Image | None:
        """End one upload. Return the image if no hole is left."""
        placed, size = self._place()
        ended = bool(self._packets) and isinstance(last := self._packets[-1], Frame) and last.kind is Kind.LAST_DATA
        shape = next((shape for shape in self._shapes if shape[0] * shape[1] == 2 * size), None)
        self.stray_size = size if ended and not self._holed and shape is None else None
        self._packets, self.top, self._holed = [], bytearray(), False
        if shape is None or not ended:  # half of a 256×288 image has the size of a whole 192×192 one
            return None
        self._believed |= placed
        data = b"".join(payload for _, payload in sorted(self._believed.items()))
        return unpack(data, shape[1]) if len(data) == size else None

    def _place(self) -> tuple[dict[int, bytes], int]:
        """This upload's good payloads by offset, and its size with the holes."""
        step = max((len(item.payload) for item in self._packets if isinstance(item, Frame)), default=0)
        placed, offset = {}, 0
        for item in self._packets:
            if isinstance(item, Noise):
                offset += step * round(item.length / (step + OVERHEAD))
            else:
                placed[offset] = item.payload
                offset += len(item.payload)
        return placed, offset
