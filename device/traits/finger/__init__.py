"""Fingerprints: from an image to minutiae, vault points and match scores."""

from device.traits.registry import TraitInfo

INFO = TraitInfo("reader", "Touch the sensor.", fewest=3, asked=4, opens=True)
