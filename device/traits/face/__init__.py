"""The face trait. This file imports nothing, so that `models` can be used without loading dlib or OpenCV."""

from device.traits.registry import TraitInfo

INFO = TraitInfo("picture", "Look at the camera.", fewest=1, asked=3)
