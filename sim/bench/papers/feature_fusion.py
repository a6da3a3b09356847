"""`bench features`: the system of "Multimodal Biometrics for Person Authentication", and its Table 5.

Each trait's features are reduced by PCA, each reduced vector is brought to zero mean and unit variance, and the three
are joined end to end. The chapter names no classifier, so a probe is named after the nearest training vector. PCA needs
everyone's plain features at once, which a door that keeps people in vaults never has, so this is a benchmark only.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize, scale

from device.fusion.density import Floats
from device.traits.base import Sample
from device.traits.common.elastic import Plane
from device.traits.common.eye import find_eye
from device.traits.palm.region import find_region as find_palm
from device.traits.vein.region import find_region as find_back
from sim.bench.common import sets
from sim.bench.common.rates import table
from sim.bench.common.sets import extract_all
from sim.bench.papers.lbp import lbp_histograms
from sim.bench.papers.lbp import region as around_eye
from sim.synthetic.bodies import palm, periocular, vein

SIDE, REDUCED = 150, 15
WAVELENGTHS, ORIENTATIONS = (8, 16, 32), 6
PEOPLE, TRAINING, TESTS, DRAWS = 20, 3, 2, 20
"""The chapter has five pictures to train on and five to test, but the eyes here have five in all."""
EIGENVECTORS = (10, 20, 40, 59)
"""Sixty training pictures span 59 dimensions, as the chapter's hundred span 99."""
PUBLISHED = {  # at 40 and at 100 eigenvectors
    "vein": (88, 92.6),
    "palm": (88.7, 92.8),
    "periocular": (86, 89.2),
    "vein + palm": (90.3, 93.1),
    "vein + periocular": (91.1, 92.8),
    "palm + periocular": (90.7, 92.1),
    "vein + palm + periocular": (93.2, 95.3),
}
Vectors = list[list[Floats | None]]
"""For each subject, each picture's features, if it could be read."""


def report(data: Path | None, draws: int = DRAWS) -> Iterator[str]:
    traits: dict[str, tuple[str, sets.Draw, Callable[[Sample], Floats]]] = {
        "vein": ("vein", vein.sample, lambda sample: gabor_features(find_back(sample)[0])),
        "palm": ("palm", palm.sample, lambda sample: gabor_features(find_palm(sample))),
        "periocular": ("iris", periocular.sample, _eye_features),
    }
    vectors, names = {}, []
    for trait, (folder, draw, extract) in traits.items():
        name, subjects = sets.largest_set(data, folder, 5) if data else ("generated", sets.drawn(draw, PEOPLE, 5))
        vectors[trait] = extract_all(subjects, extract)
        names.append(f"{trait}: {name}, {sum(v is None for each in vectors[trait] for v in each)} pictures unread")
    yield "; ".join(names) + f".\nMeans of {draws} draws of virtual people. An unread picture has the mean's features."
    for title, shuffled in (("Pictures at random", True), ("First pictures against last", False)):
        random = np.random.default_rng(0)
        drawn = [recognition_rates(vectors, random, shuffled) for _ in sets.progress(range(draws), title)]
        rates = np.mean(drawn, axis=0)
        rows = [
            [fused, *(f"{100 * rate:.1f}" for rate in row), "{:g}, {:g}".format(*published)]
            for (fused, published), row in zip(PUBLISHED.items(), rates.T, strict=True)
        ]
        yield table([f"{title}: recognised, %", *(f"k = {k}" for k in EIGENVECTORS), "Published, k = 40, 100"], rows)


def gabor_features(region: Plane) -> Floats:
    """Magnitudes at 3 scales and 6 orientations, each reduced to a tenth of its side: 4,050 numbers."""
    sized = cv2.resize(cv2.medianBlur(region.clip(0, 255).astype(np.uint8), 3), (SIDE, SIDE))
    even = cv2.createCLAHE(2.0, (8, 8)).apply(sized).astype(np.float32)
    magnitudes = [np.hypot(*(cv2.filter2D(even, -1, part) for part in kernel)) for kernel in GABORS]
    reduced = [cv2.resize(plane, (REDUCED, REDUCED), interpolation=cv2.INTER_AREA) for plane in magnitudes]
    return np.array(reduced, np.float64).ravel()


def _gabor(wavelength: float, angle: float) -> tuple[Plane, Plane]:
    """The real and imaginary parts, with no answer to even light."""
    sigma = 0.4 * wavelength
    reach = np.arange(-round(2.5 * sigma), round(2.5 * sigma) + 1)
    place = (reach + 1j * reach[:, None]) * np.exp(-1j * angle)
    window, wave = np.exp(-0.5 * np.abs(place / sigma) ** 2), np.exp(2j * np.pi * place.real / wavelength)
    kernel = window * (wave - np.average(wave, weights=window)) / window.sum()
    return kernel.real.astype(np.float32), kernel.imag.astype(np.float32)


GABORS = [_gabor(wavelength, np.pi * n / ORIENTATIONS) for wavelength in WAVELENGTHS for n in range(ORIENTATIONS)]


def reduced(training: Sequence[Floats | None], tests: Sequence[Floats | None]) -> tuple[Floats, Floats]:
    """Along the training vectors' principal components, the greatest first."""
    mean = np.mean([vector for vector in training if vector is not None], axis=0)
    known, unknown = (np.array([mean if v is None else v for v in vectors]) for vectors in (training, tests))
    pca = PCA(svd_solver="full").fit(known)
    return pca.transform(known), pca.transform(unknown)


def recognition_rates(vectors: dict[str, Vectors], random: np.random.Generator, shuffled: bool) -> list[list[float]]:
    """The share recognised, for each number of eigenvectors and each union of traits."""
    people, spaces = min(PEOPLE, *map(len, vectors.values())), {}
    for trait, subjects in vectors.items():
        chosen = [subjects[n] for n in random.permutation(len(subjects))[:people]]
        ordered = [[each[n] for n in random.permutation(len(each))] if shuffled else each for each in chosen]
        spaces[trait] = reduced([v for o in ordered for v in o[:TRAINING]], [v for o in ordered for v in o[-TESTS:]])
    unions = [union for size in (1, 2, 3) for union in combinations(spaces.values(), size)]
    return [[_recognised(union, k) for union in unions] for k in EIGENVECTORS]


def _recognised(spaces: Sequence[tuple[Floats, Floats]], k: int) -> float:
    known, unknown = (normalize(np.hstack([scale(space[side][:, :k], axis=1) for space in spaces])) for side in (0, 1))
    return float(np.mean((unknown @ known.T).argmax(axis=1) // TRAINING == np.arange(len(unknown)) // TESTS))


def _eye_features(sample: Sample) -> Floats:
    return lbp_histograms(around_eye(find_eye(sample))).astype(np.float64)
