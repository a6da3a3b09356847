"""Lists the traits and loads them on demand. Each trait's `__init__` defines INFO, and imports nothing heavy."""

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
    """What is known about a trait without loading its code."""

    source: Literal["reader", "picture", "clip", "joints"]
    """Where samples come from. A picture is taken on request, while a clip or joints cover the last few seconds."""
    prompt: str
    """What a person is told to do, to give a sample."""
    fewest: int
    """The fewest samples that an enrolment needs."""
    asked: int
    """The number of samples that a guided enrolment takes."""
    opens: bool = False
    """Whether the trait can open a vault alone. It must be a KeyTrait that is measured to be as safe as a finger."""


@cache
def catalogue() -> dict[str, TraitInfo]:
    folders = [module.name for module in pkgutil.iter_modules(device.traits.__path__) if module.ispkg]
    packages = {name: import_module(f"device.traits.{name}") for name in folders}
    return {name: package.INFO for name, package in packages.items() if hasattr(package, "INFO")}


def load_trait(name: str, models: Path) -> Trait[Any]:
    """Imports the trait's code, and returns the trait."""
    return import_module(f"device.traits.{name}.trait").load(models)


def shipped_densities(name: str) -> bytes:
    """A Matcher's JSON, for a trait that the policy does not cover."""
    return files(f"device.traits.{name}").joinpath("matcher.json").read_bytes()
