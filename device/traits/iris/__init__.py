"""The iris, from a close near-infrared picture of one eye."""

from device.traits.registry import TraitInfo

INFO = TraitInfo("picture", "Open one eye wide, close to the camera.", fewest=2, asked=3)
