"""Generated fingerprints: any number of unrelated fingers, and any number of impressions of each.

The stages follow Cappelli's SFinGe: a ridge flow (`flow`), ridges grown along it (`ridges`), skin (`skin`), and one
touch of that skin on a sensor (`touch`). The same arguments give the same image under the same library versions.
"""

import numpy as np
from numpy.typing import NDArray

from sim.synthetic.prints.flow import draw_flow
from sim.synthetic.prints.ridges import grow_ridges
from sim.synthetic.prints.skin import draw_skin
from sim.synthetic.prints.touch import CONDITIONS, press

__all__ = ["CONDITIONS", "Finger"]


class Finger:
    """One finger. It holds about 1 MB, so large galleries should keep features, not fingers."""

    def __init__(self, seed: int) -> None:
        random = np.random.default_rng([seed, 0])
        flow = draw_flow(random)
        self.seed = seed
        self.pattern = flow.pattern
        self._skin = draw_skin(grow_ridges(flow, random), random)

    def impression(self, n: int, condition: str = "good") -> NDArray[np.uint8]:
        """Touch number `n`, in one of CONDITIONS: 480 rows by 400 columns at 500 dpi, dark ridges on a light ground."""
        random = np.random.default_rng([self.seed, 1 + list(CONDITIONS).index(condition), n])
        return press(self._skin, CONDITIONS[condition], random)
