"""The skin, lids, lashes and brow round an eye, from the picture that the iris is read from."""

from device.traits.registry import TraitInfo

INFO = TraitInfo("picture", "Open one eye wide, close to the camera.", fewest=2, asked=3)
