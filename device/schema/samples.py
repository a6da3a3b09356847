"""Biometric samples, and the names under which they are given."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic_core import core_schema

if TYPE_CHECKING:
    from numpy.typing import NDArray

FINGER, FACE = "finger", "face"
SECOND_FINGER = "finger2"
"""The place of a person's other finger in their record."""
FINGERS = (FINGER, SECOND_FINGER)
SECOND_TOUCH = "finger2"
"""What a visit asks for when it wants one more touch, of either finger."""
DURESS = "duress"
"""A finger that raises a silent alarm. It is stored as the second finger; only the sealed secrets say what it is."""
PROOF = "proof"
"""Touches of an enrolled finger, which open a person's record so that the rest of it can be kept."""


@dataclass(frozen=True, repr=False)
class Sample:
    """One image, of 8 bits: grey (rows, columns) or RGB (rows, columns, 3). Or a clip, which has an `fps`."""

    pixels: NDArray[Any]
    dpi: float = 500.0
    fps: float = 0.0
    """A clip's first axis is time. Its frames are grey images, or a depth camera's joints: (20, 3) float32 metres."""
    live: bool = False
    """It has just come from a camera, and not from a file, so a face in it is checked for liveness."""

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.is_instance_schema(cls)


def primary_trait(traits: Collection[str]) -> str:
    """The trait that opens a vault with these traits: the finger if there is one, and otherwise the first."""
    return FINGER if set(traits) & set(FINGERS) else next(iter(traits), FINGER)
