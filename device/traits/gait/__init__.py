"""The way a person walks, seen from the side by a fixed camera."""

from device.traits.registry import TraitInfo

INFO = TraitInfo("clip", "Walk past the camera as you usually do.", fewest=1, asked=3)
