"""What is known of a trait without loading it. Each folder's `__init__` has an INFO, and imports nothing else."""

from __future__ import annotations

import pkgutil
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import device.traits

if TYPE_CHECKING:
    from device.traits.base import Trait


@dataclass(frozen=True)
class TraitInfo:
    source: Literal["reader", "picture", "clip", "joints"]
    """A picture is taken when it is asked for. A clip of frames or of joints is the last few seconds' worth."""
    prompt: str
    """What a person is told to do, to give a sample."""
    fewest: int
    """Samples that an enrolment needs."""
    asked: int
    """Samples that a guided enrolment takes."""
    opens: bool = False
    """It is a KeyTrait, and has been measured to be as safe as a finger."""


@cache
def catalogue() -> dict[str, TraitInfo]:
    folders = [module.name for module in pkgutil.iter_modules(device.traits.__path__) if module.ispkg]
    packages = {name: import_module(f"device.traits.{name}") for name in folders}
    return {name: package.INFO for name, package in packages.items() if hasattr(package, "INFO")}


def load_trait(name: str, models: Path) -> Trait[Any]:
    """Only now is the trait's code imported."""
    return import_module(f"device.traits.{name}.trait").load(models)


def shipped_densities(name: str) -> bytes:
    """A Matcher's JSON, for a trait that the policy does not cover."""
    return files(f"device.traits.{name}").joinpath("matcher.json").read_bytes()
