"""The iriscode: the phase of two log-Gabor filters round each ring, its mask, and the search for a turn of the head.

A code holds 1 or −1 for a bit, and 0 for one that is masked: hidden, or so near the edge of its quadrant that it would
flip (Hollingsworth, Bowyer and Flynn's fragile bits). Its axes are the plane, the ring and the spoke.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from device.traits.common.eye import Plane
from device.traits.iris.sheet import RINGS, SPOKES, Sheet

WAVELENGTHS = (12, 26)  # in spokes
BANDWIDTH = 0.6  # the standard deviation of log frequency
SHAPE = (2 * len(WAVELENGTHS), RINGS // 2, SPOKES // 2)
"""Of a stored code. A probe keeps every spoke, so that it can be turned by half a column."""
FRAGILE = 0.3
MOST_TURN = 12  # spokes: 17°
SECTORS = 8
TURNS = np.arange(-MOST_TURN - 1, MOST_TURN + 2)


def demodulate(sheet: Sheet) -> Plane:
    """Each filter's real and imaginary response, scaled to a median size of 1, and 0 where the iris is hidden."""
    clear = sheet.clear[1::2]
    planes = []
    for wavelength in WAVELENGTHS:
        phasors = log_gabor(sheet, wavelength)[1::2]
        phasors *= clear / (np.median(np.abs(phasors.real[clear])) + 1e-9)
        planes += [phasors.real, phasors.imag]
    return np.array(planes, np.float32)


def log_gabor(sheet: Sheet, wavelength: float) -> np.ndarray:
    # The local mean is taken over clear pixels alone, or the edge of each lid would ring.
    clear = sheet.clear.astype(np.float32)
    mean = _round_blur(sheet.texture * clear, wavelength / 2, 2) / (_round_blur(clear, wavelength / 2, 2) + 1e-3)
    spectrum = np.fft.rfft(_round_blur((sheet.texture - mean) * clear, 0.1, 0.8))
    frequency = np.maximum(np.fft.rfftfreq(SPOKES), 1e-9)
    return np.fft.ifft(spectrum * np.exp(-0.5 * (np.log(frequency * wavelength) / BANDWIDTH) ** 2), SPOKES)


def quantise(responses: Plane) -> Plane:
    size = np.abs(responses)
    return np.sign(responses) * (size > np.quantile(size[size > 0], FRAGILE))


def turned(code: Plane) -> Plane:
    """A probe's code at each of TURNS, as (sector, turn, bits)."""
    return _by_sector(np.array([np.roll(code, turn, axis=-1)[..., ::2] for turn in TURNS]))


def compare(probe: Plane, stored: Plane) -> tuple[float, int]:
    """The score of a `turned` probe, and its best turn. Each sector may slip by one more spoke.

    score = (bits that agree − bits that differ) / √bits = (1 − 2 × Hamming distance) × √bits
    so that a distance over few bits counts for less, as in Daugman's rescaling.
    """
    bits = _by_sector(stored[None]).transpose(0, 2, 1)
    agreement, shared = (probe @ bits)[..., 0], (np.abs(probe) @ np.abs(bits)).sum(axis=(0, 2))
    slipped = np.maximum.reduce([agreement[:, :-2], agreement[:, 1:-1], agreement[:, 2:]]).sum(axis=0)
    scores = slipped / np.sqrt(shared[1:-1] + 1)
    return float(scores.max()), int(TURNS[1 + scores.argmax()])


def merge(responses: Sequence[Plane], turns: Sequence[int]) -> Plane:
    """The mean of the aligned responses, at the stored size.

    Where few samples saw the iris, or they disagree, the mean is small and is later masked.
    """
    return np.mean([np.roll(one, turn, axis=-1)[..., ::2] for one, turn in zip(responses, turns, strict=True)], axis=0)


def pack(stored: Plane) -> bytes:
    return np.packbits([stored < 0, stored != 0]).tobytes()


def unpack(packed: bytes) -> Plane:
    negative, kept = np.unpackbits(np.frombuffer(packed, np.uint8)).reshape(2, *SHAPE).astype(np.float32)
    return kept - 2 * negative


def _by_sector(codes: Plane) -> Plane:
    cut = codes.reshape(len(codes), -1, SECTORS, SHAPE[2] // SECTORS)
    return cut.transpose(2, 0, 1, 3).reshape(SECTORS, len(codes), -1)


def _round_blur(plane: Plane, along: float, across: float) -> Plane:
    wrapped = np.pad(plane, ((0, 0), (40, 40)), "wrap")
    return np.asarray(cv2.GaussianBlur(wrapped, (0, 0), along, sigmaY=across), np.float32)[:, 40:-40]
