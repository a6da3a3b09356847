"""A person's PIN, which hardens their vault. It can be tested only together with a guess at their finger or palm.

A sketch lock hashes the PIN with the word. In a polynomial vault every ordinate, real or chaff, is stored under a pad
that the PIN yields, and looks uniformly random under a wrong PIN as under the right one.
"""

import numpy as np
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from device.vault.field import Elements

SCRYPT_N = 2**14  # 16 MB


class Pin:
    """The digits that someone typed."""

    def __init__(self, digits: str) -> None:
        self.digits = digits.encode()
        self._pads: dict[tuple[bytes, int], Elements] = {}

    def pad(self, salt: bytes, points: int) -> Elements:
        """The pad for a polynomial vault's ordinates. A longer pad begins with the shorter one."""
        if (salt, points) not in self._pads:
            stretched = Scrypt(b"doorvault pin 1" + salt, 2 * points, SCRYPT_N, 8, 1).derive(self.digits)
            self._pads[salt, points] = np.frombuffer(stretched, "<u2")
        return self._pads[salt, points]
