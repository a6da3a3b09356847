"""Repeats the experiment of Nandakumar's thesis (2008), with a polynomial vault as it has."""

from collections.abc import Sequence

import numpy as np

from device.traits.finger.trait import Touch
from device.vault.lock import lock, unlock
from sim.bench.common import sets
from sim.bench.common.rates import table
from sim.bench.vault.linking import points_of
from sim.bench.vault.targets import FINGER

SET = "fvc2002-db2"
THESIS = {  # Nandakumar (2008), Table 5.3: GAR and FAR in per cent, at degrees 7, 8 and 10
    "1 template, 1 query": ((0,), (1,), ((91, 0.13), (91, 0.01), (86, 0))),
    "Mosaic, 1 query": ((0, 6), (1,), ((95, 0.12), (94, 0.02), (88, 0))),
    "Mosaic, 2 queries": ((0, 6), (1, 7), ((97, 0.24), (96, 0.04), (90, 0))),
}


def report(subjects: sets.Subjects) -> str:
    touches = [[FINGER.extract(sample) for sample in samples] for samples in subjects]
    rows = []
    for scenario, (templates, queries, published) in THESIS.items():
        vaults = [points_of([samples[n] for n in templates]) for samples in subjects]
        for degree, (gar, far) in zip((7, 8, 10), published, strict=True):
            opens = np.array(
                [[_opens(*vault, degree + 1, [t[n] for n in queries]) for t in touches] for vault in vaults]
            )
            owners, strangers = int(np.trace(opens)), int(opens.sum() - np.trace(opens))
            ours = [f"{owners} of {len(opens)}", f"{strangers} of {opens.size - len(opens)}"]
            rows.append([scenario, str(degree), *ours, f"{gar}%", f"{far}%"])
    return table([f"{SET}, vault alone", "Degree", "Owners", "Strangers", "Thesis GAR", "Thesis FAR"], rows)


def _opens(helper: bytes, real: np.ndarray, k: int, queries: Sequence[Touch]) -> bool:
    vault = lock(real, np.zeros(len(real), np.uint16), k)
    chosen = (FINGER.select(query, helper).points.astype(np.uint16) for query in queries)
    return any(unlock(vault.lock, xs, vault.ordinates[xs]) is not None for xs in chosen)
