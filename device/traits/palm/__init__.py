"""The lines and creases of a palm, seen by an ordinary camera."""

from device.traits.registry import TraitInfo

INFO = TraitInfo("picture", "Show your palm to the camera, fingers spread.", fewest=3, asked=4, opens=True)
