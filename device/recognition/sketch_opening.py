"""Opens sketch locks for one visit, with a bounded number of slow hashes."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, cast

from device.recognition.record import Record
from device.recognition.words import LEAST_FIT, Guess, combined, quick_guesses, thorough_guesses
from device.traits.base import KeyTrait, Reading, WordTrait
from device.vault.guessing import Opinion
from device.vault.pin import Pin
from device.vault.seal import Key
from device.vault.sketch import Sketch
from device.vault.sketch_lock import SketchLock, WrappedKey

HASHES = 5  # for one wrapped key in one search, for each touch
MOST_HASHES = 24  # in one visit
EARLY_HASHES = 3  # of those, for guesses that are only promising, while an image is still arriving
SPARE_HASHES = 4
"""More for confirmed guesses, so that whatever a stranger's touch has used up, the owner's is still tried."""


class SketchOpener:
    """Remembers its guesses and hashes, as a visit is searched again after each new sample.

    Touches are told apart by the `id` of their features, which are kept here so that no `id` is used twice.
    """

    def __init__(self, trait: KeyTrait[Any]) -> None:
        self._trait = cast(WordTrait[Any], trait)
        self._touches: dict[int, Any] = {}
        self._readings: dict[tuple[object, ...], Reading] = {}
        self._opinions: dict[bytes, Opinion] = {}
        self._guesses: dict[tuple[object, ...], list[Guess]] = {}
        self._hashed: dict[tuple[bytes, ...], Key | None] = {}

    def open(
        self, record: Record, touches: Mapping[str, Sequence[Any]], pin: Pin | None, thorough: bool, whole: bool
    ) -> Key | None:
        """`touches` holds, for each finger that is worth trying, the touches that could be of it, best first.

        A doubtful guess is hashed only if no better one can follow: after a thorough search with `whole` images.
        """
        lock, slots = cast(SketchLock, record.lock), list(touches)
        usable = [wrapped for wrapped in lock.wrapped if touches.keys() >= set(wrapped.slots)]
        usable.sort(key=lambda wrapped: slots.index(wrapped.slots[0]))
        for searching, wrapped in product((False, True) if thorough else (False,), usable):
            found = [self.guesses(record, slot, touches[slot][:2], searching) for slot in wrapped.slots]
            by_slot = [self._worth_hashing(guesses, searching, whole) for guesses in found]
            ranked = sorted(product(*by_slot), key=lambda words: -sum(g.evidence for g in words))
            for guesses in ranked[: HASHES * len(touches[wrapped.slots[0]][:2])]:
                if key := self._test(lock, wrapped, guesses, pin):
                    return key
        return None

    def guesses(self, record: Record, slot: str, touches: Sequence[Any], thorough: bool) -> list[Guess]:
        """The likeliest words for one finger, best first, from one touch or from two apart and together."""
        lock, helper = cast(SketchLock, record.lock), record.parts[slot].helper
        name = lock.salt, slot, thorough, frozenset(map(id, touches))
        if name not in self._guesses:
            readings = [self._read(record, slot, touch, thorough) for touch in touches]
            read = readings[0] if len(touches) == 1 else combined(*readings)
            sketch = Sketch(**vars(lock.sketches[slot]))
            if thorough and read.evidence > LEAST_FIT:
                found = thorough_guesses(self._opinion(helper), sketch, read)
            else:
                found = quick_guesses(sketch, read)
            if len(touches) > 1:
                found += [guess for touch in touches for guess in self.guesses(record, slot, [touch], thorough)]
            distinct = {guess.word.tobytes(): guess for guess in sorted(found, key=lambda guess: guess.evidence)}
            self._guesses[name] = sorted(distinct.values(), key=lambda guess: -guess.evidence)
        return self._guesses[name]

    def _worth_hashing(self, guesses: Sequence[Guess], searched: bool, whole: bool) -> list[Guess]:
        if searched and whole:
            return [guess for guess in guesses if guess.plausible]
        early = searched and len(self._hashed) < EARLY_HASHES
        return [guess for n, guess in enumerate(guesses) if guess.confirmed or (early and n == 0 and guess.promising)]

    def _read(self, record: Record, slot: str, touch: Any, thorough: bool) -> Reading:
        self._touches[id(touch)] = touch
        name = record.lock.salt, slot, thorough, id(touch)
        if name not in self._readings:
            read = self._trait.read_closely if thorough else self._trait.read
            self._readings[name] = read(touch, record.parts[slot].helper)
        return self._readings[name]

    def _opinion(self, helper: bytes) -> Opinion:
        if helper not in self._opinions:
            self._opinions[helper] = Opinion(*self._trait.plausibility(helper))
        return self._opinions[helper]

    def _test(self, lock: SketchLock, wrapped: WrappedKey, guesses: Sequence[Guess], pin: Pin | None) -> Key | None:
        name = wrapped.sealed, *(guess.word.tobytes() for guess in guesses)
        allowed = MOST_HASHES + SPARE_HASHES * all(guess.confirmed for guess in guesses)
        if name not in self._hashed and len(self._hashed) < allowed:
            self._hashed[name] = lock.unlock(wrapped, [guess.word for guess in guesses], pin)
        return self._hashed.get(name)
