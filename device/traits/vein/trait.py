"""The vein trait: the veins on the back of a hand. It adds evidence, and cannot open a vault."""

from pathlib import Path

import numpy as np

from device.traits.base import Sample
from device.traits.common import elastic, lines
from device.traits.common.lines import Lines, LineTrait
from device.traits.vein.region import find_region

FILTERS = lines.line_filters(width=1.5, length=3)


class VeinTrait(LineTrait[Lines]):
    """Extracts, enrols and scores the veins on the back of a hand."""

    version = "vein-lines-1"
    name = "vein pattern"
    same_hand = 0.32
    clear = 0.03

    def extract(self, sample: Sample) -> Lines:
        region, trusted = find_region(sample)
        skin = lines.log_skin(region)
        contrast = lines.line_contrast(skin, trusted, most=0.075, least_smoothness=1.2, what="veins")
        # Only dark lines count: the bright ones are tendons and knuckles, which all hands have in the same places.
        field = np.tensordot(lines.DOUBLED, lines.answers(skin, FILTERS).clip(0), 1)
        return Lines(skin, lines.normalised(field, trusted, softness=0.5), contrast)


def load(models: Path) -> VeinTrait:
    elastic.warm()
    return VeinTrait()
