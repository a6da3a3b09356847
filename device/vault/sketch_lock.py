"""Locks a record's key under the words of a person's fingers, so that each guess at a word costs a slow hash.

    wrapping key = Argon2id(the word or words, then the PIN if there is one)

Either finger's word unwraps its own copy of the key. In the strict profile there is one copy, under both words. The
cipher's tag is the only test of a guess, and a sketch tells nothing about whether a word is right.

Every command can read a record, so this module must not import numpy.
"""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from device.vault.seal import Key, WrongKey

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from device.vault.pin import Pin

    Word = NDArray[np.uint8]

MEMORY_KIB, PASSES = 16 * 1024, 3
MOST_MEMORY_KIB, MOST_PASSES = 256 * 1024, 32  # that a stored lock may ask for
HASH_BITS = 19.0
"""log2 of the cheap tries that take as long as one slow hash. `bench vault` measures it."""


@dataclass(frozen=True, repr=False)
class StoredSketch:
    """What is stored of a word. It leaves k symbols' worth of the word unknown; sketch.py has the arithmetic."""

    k: int
    salt: bytes
    offset: bytes
    """A byte for each symbol."""


@dataclass(frozen=True, repr=False)
class WrappedKey:
    """A copy of the record's key, and the slots whose words unwrap it together."""

    slots: list[str]
    sealed: bytes


@dataclass(frozen=True, repr=False)
class SketchLock:
    """What a record of format 2 stores besides its points."""

    salt: bytes
    sketches: Mapping[str, StoredSketch]
    wrapped: list[WrappedKey]
    bits: int
    """The estimated cost of the cheapest attack, rounded down: log2 of a number of cheap tries."""
    memory_kib: int = MEMORY_KIB
    passes: int = PASSES

    @classmethod
    def of(
        cls, words: Mapping[str, Word], sketches: Mapping[str, StoredSketch], together: bool, pin: Pin | None, bits: int
    ) -> tuple[SketchLock, Key]:
        """A new lock, and the random key that it holds."""
        lock, key = cls(secrets.token_bytes(16), sketches, [], bits), secrets.token_bytes(32)
        wrapped = [
            WrappedKey(slots, lock._wrapping([words[slot] for slot in slots], pin).seal(key, "+".join(slots)))
            for slots in ([list(words)] if together else [[slot] for slot in words])
        ]
        return replace(lock, wrapped=wrapped), Key(key, lock.salt)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> SketchLock:
        """Reads what `dataclasses.asdict` wrote. Raises ValueError, KeyError or TypeError if it is damaged."""
        sketches = {slot: StoredSketch(**sketch) for slot, sketch in fields["sketches"].items()}
        lock = cls(**{**fields, "sketches": sketches, "wrapped": [WrappedKey(**key) for key in fields["wrapped"]]})
        if not (
            8 <= lock.memory_kib <= MOST_MEMORY_KIB
            and 1 <= lock.passes <= MOST_PASSES
            and all(0 < sketch.k <= len(sketch.offset) and max(sketch.offset) < 16 for sketch in sketches.values())
            and all(key.slots and sketches.keys() >= set(key.slots) for key in lock.wrapped)
        ):
            raise ValueError("the lock is damaged")
        return lock

    @property
    def needs_both(self) -> bool:
        """Whether it was made in the strict profile."""
        return any(len(key.slots) > 1 for key in self.wrapped)

    def unlock(self, wrapped: WrappedKey, words: Sequence[Word], pin: Pin | None) -> Key | None:
        """Tests one guess, of a word for each of the wrapped key's slots. It takes one slow hash."""
        try:
            return Key(self._wrapping(words, pin).unseal(wrapped.sealed, "+".join(wrapped.slots)), self.salt)
        except WrongKey:
            return None

    def without(self, slot: str) -> SketchLock:
        sketches = {name: sketch for name, sketch in self.sketches.items() if name != slot}
        return replace(self, sketches=sketches, wrapped=[key for key in self.wrapped if slot not in key.slots])

    def _wrapping(self, words: Sequence[Word], pin: Pin | None) -> Key:
        # Symbols are bytes below 16 and digits are bytes from 48, so no word and PIN read as another word and PIN.
        guess = b"".join(word.tobytes() for word in words) + (pin.digits if pin else b"")
        slow = Argon2id(salt=self.salt, length=32, iterations=self.passes, lanes=1, memory_cost=self.memory_kib)
        return Key(slow.derive(guess), self.salt)
