"""The veins on the back of a hand, seen by a near-infrared camera."""

from device.traits.registry import TraitInfo

INFO = TraitInfo("picture", "Hold the back of your fist under the camera.", fewest=1, asked=3)
