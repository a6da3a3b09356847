"""The images that the benchmarks run on: folders of recorded ones, cheap sensors made from them, and generated ones."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from device.errors import DoorvaultError, Unusable
from device.inputs.images import read_sample
from device.traits.base import Sample
from sim.hardware.window import press
from sim.synthetic.prints import Finger

Subjects = list[list[Sample]]
Draw = Callable[[int, int], Sample]
"""Generates a sample, from the numbers of a subject and a take."""
Item = TypeVar("Item")
Features = TypeVar("Features")

IMAGES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".tif", ".tiff"}
CLIPS = {".avi", ".gif", ".mkv", ".mov", ".mp4", ".npz", ".webm", ".webp"}
HELD_OUT = "crossmatch"  # nothing is fitted or tuned on this set
ENROLLED, PROBES = (0, 1, 6), (2, 3, 4, 5, 7)  # of eight impressions; FVC displaces the third to the sixth on purpose
WINDOWS = {"256×288": (288, 256), "192×192": (192, 192)}
OFF_CENTRE = 1.0  # mm: the standard deviation, along each axis, of where a finger lands on a small sensor


def progress(items: Iterable[Item], doing: str, total: int | None = None) -> Iterable[Item]:
    return tqdm(items, desc=doing, total=total, disable=None, leave=False)


def image_paths(folder: Path) -> list[list[Path]]:
    """The images or clips in <folder>/<subject>/, a list a subject."""
    kinds = IMAGES | CLIPS
    subjects = [sorted(p for p in s.glob("[!.]*") if p.suffix.lower() in kinds) for s in sorted(folder.glob("[!.]*/"))]
    if sum(map(bool, subjects)) < 2:
        raise DoorvaultError(f"{folder}: expected a folder of images for each of two or more subjects")
    return [paths for paths in subjects if paths]


def read_set(folder: Path, dpi: float | None = None) -> Subjects:
    return [[read_sample(path, dpi) for path in paths] for paths in image_paths(folder)]


def finger_sets(data: Path, dpi: float | None = None) -> dict[str, Subjects]:
    """Every set in <data>/finger/<set>/<subject>/, of the subjects that have eight impressions."""
    sets = {folder.name: read_set(folder, dpi) for folder in sorted(data.glob("finger/*/"))}
    sets = {name: full for name, found in sets.items() if len(full := [s for s in found if len(s) >= 8]) > 1}
    if not sets:
        raise DoorvaultError(f"{data}: expected finger/<set>/<subject>/ with eight impressions of each subject")
    return sets


def largest_set(data: Path, trait: str, fewest: int) -> tuple[str, Subjects]:
    """Of the sets in <data>/<trait>/<set>/<subject>/, counting only the subjects with `fewest` samples or more."""
    found = {f.name: [s for s in image_paths(f) if len(s) >= fewest] for f in sorted(data.glob(f"{trait}/*/"))}
    name = max(found, key=lambda name: len(found[name]), default="")
    if len(found.get(name, ())) < 4:
        raise DoorvaultError(
            f"{data}: expected {trait}/<set>/<subject>/ with {fewest} samples of four or more subjects"
        )
    return name, [[read_sample(path) for path in paths] for paths in found[name]]


def drawn(draw: Draw, subjects: int, takes: int) -> Subjects:
    return [[draw(subject, take) for take in range(takes)] for subject in progress(range(subjects), "generating")]


def with_windows(data: Path | None, dpi: float | None) -> dict[str, Subjects]:
    """The recorded sets, or else a generated one, and the largest of them as each cheap sensor would see it."""
    found = finger_sets(data, dpi) if data else {"generated": generated(24, first_seed=1000)}
    largest = max(found, key=lambda name: len(found[name]))
    return found | {f"{largest} {name}": through_window(found[largest], shape) for name, shape in WINDOWS.items()}


def through_window(subjects: Subjects, shape: tuple[int, int], seed: int = 0) -> Subjects:
    """As a small 4-bit sensor would see each touch, with the finger put down off centre as people do."""
    random = np.random.default_rng(seed)
    return [[_off_centre(touch, shape, random.normal(0, OFF_CENTRE, 2)) for touch in touches] for touches in subjects]


def _off_centre(touch: Sample, shape: tuple[int, int], millimetres: np.ndarray) -> Sample:
    """Centres the print in a window that is larger all round, and cuts the sensor's window out of that."""
    shift = np.rint(millimetres * touch.dpi / 25.4).astype(int)
    grey, room = _grey(touch), int(np.abs(shift).max())
    background = np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
    seen = press(np.pad(grey, room, constant_values=background), (shape[0] + 2 * room, shape[1] + 2 * room), None)
    row, column = room + shift
    return Sample(seen[row : row + shape[0], column : column + shape[1]].copy(), touch.dpi)


def generated(count: int, first_seed: int = 0) -> Subjects:
    conditions = ["good", "good", "dry", "wet", "partial", "poor", "good", "good"]
    fingers = (Finger(seed) for seed in range(first_seed, first_seed + count))
    return [[Sample(finger.impression(n, state)) for n, state in enumerate(conditions)] for finger in fingers]


def top(touch: Sample, share: float) -> Sample:
    return Sample(touch.pixels[: round(len(touch.pixels) * share)], touch.dpi)


def _grey(touch: Sample) -> np.ndarray:
    return touch.pixels if touch.pixels.ndim == 2 else touch.pixels.mean(axis=2).astype(np.uint8)


def extracted(extract: Callable[[Item], Features], picture: Item | None) -> Features | None:
    """None stands for a picture that was refused, now or before."""
    with suppress(Unusable):
        return None if picture is None else extract(picture)
    return None


def usable(extract: Callable[[Item], Features], pictures: Iterable[Item]) -> list[Features]:
    """The features of the pictures that are not refused."""
    return [found for picture in pictures if (found := extracted(extract, picture)) is not None]


def extract_all(
    subjects: Sequence[Sequence[Item | None]], extract: Callable[[Item], Features]
) -> list[list[Features | None]]:
    return [[extracted(extract, picture) for picture in subject] for subject in progress(subjects, "extracting")]
