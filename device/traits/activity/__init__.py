"""The way a person reaches for the door, from the joints that a depth camera tracks."""

from device.traits.registry import TraitInfo

INFO = TraitInfo("joints", "Reach for the door as you usually do.", fewest=1, asked=3)
