"""The fuzzy vault of record format 1: a random polynomial, locked into points among chaff.

A palm's vault is made this way, as were fingers' in version 0.1.0. A wrong guess is found out in about 42 ns, which is
why fingers now have the lock in sketch_lock.py.
"""

import secrets
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from device.vault import field
from device.vault.field import Elements
from device.vault.seal import Key, Lock
from device.vault.search import WITNESSES, checksum, search

EFFORT = 60_000  # subsets in one attempt


@dataclass(frozen=True, repr=False)
class Locked:
    """A new polynomial vault, with its key."""

    lock: Lock
    ordinates: Elements
    key: Key


def lock(real: NDArray[np.bool_], masks: Elements, k: int) -> Locked:
    """Point i has abscissa i. Its ordinate is P(i) under its mask if it is real, and random if it is chaff."""
    if not 1 < k <= real.sum() or len(real) > WITNESSES[0]:
        raise ValueError(f"cannot lock {k} coefficients into {real.sum()} of {len(real)} points")
    polynomial, salt = _random(k), secrets.token_bytes(16)
    on_polynomial = field.evaluate(polynomial, np.arange(len(real), dtype=np.uint16))
    check = int(checksum(field.evaluate(polynomial, WITNESSES), _tweak(salt)))
    ordinates = np.where(real, on_polynomial ^ masks, _random(len(real)))
    return Locked(Lock(k, salt, check), ordinates, _key(polynomial, salt))


def unlock(lock: Lock, xs: Elements, ys: Elements, effort: int = EFFORT) -> Key | None:
    """The points are unmasked, distinct and likeliest first. One key in 2³² tried is false, and will unseal nothing."""
    subset = search(xs, ys, lock.k, _tweak(lock.salt), lock.check, effort)
    return None if subset is None else _key(field.interpolate(xs[subset], ys[subset]), lock.salt)


def _random(count: int) -> Elements:
    return np.frombuffer(secrets.token_bytes(2 * count), np.uint16)


def _tweak(salt: bytes) -> int:
    return int.from_bytes(salt[:7], "big")


def _key(polynomial: Elements, salt: bytes) -> Key:
    """From the coefficients, highest power first, as 16-bit big-endian words."""
    return Key(polynomial.astype(">u2").tobytes(), salt)
