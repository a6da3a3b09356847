"""Puts a Recogniser together from the models and the policy on disk."""

from __future__ import annotations

from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import numpy as np

from device.files import read_bytes
from device.fusion.policy import Policy
from device.recognition.enrolment import make_record
from device.recognition.recogniser import Recogniser
from device.recognition.sketch_opening import SketchOpener
from device.recognition.slots import Traits
from device.schema.samples import FINGERS, Sample
from device.traits.face.models import installed
from device.traits.finger.trait import FingerTrait
from device.traits.registry import catalogue, load_trait
from device.vault.lock import lock, unlock


def load_traits(models: Path | None) -> Traits:
    """Loads the finger, and the face if its models are there. The face has the last claim on a palm vault's points."""
    further = [name for name in catalogue() if name not in ("finger", "face")]
    auxiliary = {name: cache(partial(load_trait, name, models or Path())) for name in [*further, "face"]}
    alternatives = tuple(name for name in further if catalogue()[name].opens)
    if models is None or not installed(models):
        del auxiliary["face"]
        lacking = {"face": "there are no face models: run `doorvault models fetch`"}
        return Traits(FingerTrait(), FINGERS, auxiliary, lacking, alternatives)
    auxiliary["face"]()
    return Traits(FingerTrait(), FINGERS, auxiliary, {}, alternatives)


def load_policy(path: Path | None = None) -> Policy:
    return Policy.parse(read_bytes(path, 4) if path else files(__package__).joinpath("policy.json").read_bytes())


def load_recogniser(
    models: Path | None, far: float = 1e-5, profile: str = "standard", policy: Path | None = None
) -> Recogniser:
    return Recogniser(load_traits(models), load_policy(policy), far, strict=profile == "strict")


def warm_up() -> None:
    """Enrols and recognises a test pattern, so that every kernel is compiled or loaded before the first touch."""
    recogniser = load_recogniser(None)
    traits = recogniser.traits
    # The record is made directly, because an enrolment could refuse the pattern as too weak.
    enrolled = traits.key.enrol([traits.key.extract(_pattern(shift)) for shift in (0, 5, 10)])
    recogniser.add("pattern", make_record("pattern", {"finger": enrolled}, traits, strict=False).pack())
    polynomial = lock(np.ones(3, bool), np.zeros(3, np.uint16), 2)
    unlock(polynomial.lock, np.arange(3, dtype=np.uint16), polynomial.ordinates)
    recogniser.attempt().offer("finger", _pattern(15))
    touch, record = traits.key.extract(_pattern(20)), recogniser.gallery.records["pattern"]
    SketchOpener(traits.key).guesses(record, "finger", [touch], thorough=True)
    FingerTrait().as_earlier(touch)  # The Gabor filter has a kernel of its own, which older records need.


def compile_all() -> None:
    """For the installer: fills numba's cache for every trait, so that none is compiled in the middle of a job."""
    warm_up()
    for load in load_traits(None).auxiliary.values():
        load()


def _pattern(shift: int) -> Sample:
    """Rings, with a spiral of phase, which is a minutia, at each seed of a sunflower."""
    y, x = np.mgrid[:256, :256]
    place, seeds = x + shift - 136 + 1j * (y - 128), np.arange(1, 37)
    spirals = sum((-1) ** n * np.angle(place - 17 * np.sqrt(n) * np.exp(2.4j * n)) for n in seeds)
    return Sample((128 + 100 * np.cos(2 * np.pi * np.abs(place + 300j) / 9 + spirals)).astype(np.uint8))
