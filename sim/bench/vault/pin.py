"""The part of `bench vault` that measures what a PIN adds."""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from device.recognition.enrolment import choose_k
from device.traits.base import Enrolment
from device.traits.finger.trait import Touch
from device.vault.field import Elements
from device.vault.lock import lock, unlock
from device.vault.pin import Pin
from device.vault.seal import Lock
from sim.bench.common.rates import table
from sim.bench.fusion.shipped_policy import FINGER

VAULTS, PINS, ATTACKS, RELOCKS = 12, 32, 12, 100
UNKNOWN = 2  # real points that the attacker must still guess: few, so that the attack can be run to its end


@dataclass(frozen=True, repr=False)
class Hardened:
    lock: Lock
    enrolled: Enrolment
    guesses: list[Elements]
    """The ordinates as they read under each PIN. The first is the right one."""


def report(fingers: Sequence[tuple[Enrolment, Touch]]) -> str:
    """Each finger comes with a touch that it was not enrolled from."""
    fingers, random = fingers[:VAULTS], np.random.default_rng(0)
    started = time.process_time()
    vaults = [_harden(enrolled) for enrolled, _ in fingers]
    stretching = (time.process_time() - started) / (len(vaults) * PINS)
    opens = np.array([_opens(vault, touch) for vault, (_, touch) in zip(vaults, fingers, strict=True)])
    known, guessed = (np.mean([_tries(v, pins, random) for v in vaults for _ in range(ATTACKS)]) for pins in (1, PINS))
    rank = np.mean([_rank(vault) for vault in vaults for _ in range(RELOCKS)])
    rows = [
        ["The owner's touch opens, with the right PIN", f"{opens[:, 0].sum()} of {len(opens)}"],
        ["With a wrong PIN", f"{opens[:, 1:].sum()} of {opens[:, 1:].size}"],
        [f"Mean rank of the right PIN among {PINS} by the ordinates alone; chance is {(PINS + 1) / 2}", f"{rank:.1f}"],
        [
            f"Mean tries with {UNKNOWN} points unknown: PIN known; one of {PINS}",
            f"{known:,.0f}; {guessed:,.0f}",
        ],
        [f"Bits added, of the {math.log2(PINS):.0f} in such a PIN", f"{math.log2(guessed / known):.1f}"],
        [
            "Extrapolated: bits from 4, 6, 8 random digits",
            ", ".join(f"{n * math.log2(10):.0f}" for n in (4, 6, 8)),
        ],
        ["Stretching one PIN", f"{stretching * 1000:.0f} ms"],
        ["Extrapolated: trying every 6-digit PIN, given the owner's finger", f"{stretching * 1e6 / 3600:.0f} h"],
    ]
    return table(["A PIN", ""], rows)


def _harden(enrolled: Enrolment) -> Hardened:
    vault = lock(enrolled.real, enrolled.masks, choose_k([enrolled.strength], strict=False))
    pins = secrets.SystemRandom().sample(range(10**6), PINS)
    pads = [Pin(f"{pin:06}").pad(vault.lock.salt, len(vault.ordinates)) for pin in pins]
    return Hardened(vault.lock, enrolled, [vault.ordinates ^ pads[0] ^ pad for pad in pads])


def _opens(vault: Hardened, touch: Touch) -> list[bool]:
    xs = FINGER.select(touch, vault.enrolled.helper).points.astype(np.uint16)
    return [unlock(vault.lock, xs, ordinates[xs]) is not None for ordinates in vault.guesses]


def _rank(vault: Hardened) -> int:
    """By how far the ordinates' bytes are from uniform, which is how a cipher's key is told from wrong ones."""
    # A new polynomial and new chaff under the same pads make another trial, without stretching each PIN again.
    fresh = lock(vault.enrolled.real, vault.enrolled.masks, vault.lock.k).ordinates ^ vault.guesses[0]
    unevenness = [np.bincount((fresh ^ guess).view(np.uint8), minlength=256).var() for guess in vault.guesses]
    return 1 + int(sum(other > unevenness[0] for other in unevenness[1:]))


def _tries(vault: Hardened, pins: int, random: np.random.Generator) -> int:
    known = random.permutation(np.flatnonzero(vault.enrolled.real))[: vault.lock.k - UNKNOWN]
    rest, tries = np.setdiff1d(np.arange(len(vault.enrolled.real)), known), 0
    while True:
        xs = np.append(known, random.choice(rest, UNKNOWN, replace=False)).astype(np.uint16)
        for guess in random.permutation(pins):
            tries += 1
            if unlock(vault.lock, xs, vault.guesses[guess][xs], 1):
                return tries
