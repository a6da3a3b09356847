"""Cuts a walker out of a fixed camera's frames, and brings each silhouette to one size."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.base import Unusable

Frames = NDArray[np.uint8]

ROWS, COLUMNS = 64, 56
LEAST_CHANGE = 10  # grey levels
LEAST_HEIGHT = 24  # pixels
FEWEST_FRAMES = 8
NOBODY = "nobody walks through the clip: cross the camera's view from side to side, seen from head to foot"


@dataclass(frozen=True, repr=False)
class WalkSilhouettes:
    """A walker's silhouettes, from the longest run of frames that show the whole person."""

    silhouettes: NDArray[np.float32]
    """(frames, ROWS, COLUMNS), from 0 to 1, walking to the right."""
    height: float
    """The walker's height, as a multiple of the camera's.

    A level camera has the horizon on its middle row, so the distance cancels out.
    """


def find_walk(frames: Frames) -> WalkSilhouettes:
    if len(frames) < FEWEST_FRAMES:
        raise Unusable(NOBODY)
    bodies = [_body(mask) for mask in _foreground(frames)]
    seen = np.flatnonzero([body is not None for body in bodies])
    run = max(np.split(seen, np.flatnonzero(np.diff(seen) > 2) + 1), key=len)  # one lost frame is bridged
    if len(run) < FEWEST_FRAMES:
        raise Unusable(NOBODY)
    nearest = run[np.searchsorted(run, np.arange(run[0], run[-1] + 1))]
    masks = [body for n in nearest if (body := bodies[n]) is not None]
    tops, feet, middles = np.array([_extent(mask) for mask in masks]).T
    silhouettes = np.array([_scaled(*each) for each in zip(masks, tops, feet, middles, strict=True)])
    below_horizon = np.maximum(feet - frames.shape[1] / 2, (feet - tops) / 8)
    height = float(np.median((feet - tops) / below_horizon))
    return WalkSilhouettes(silhouettes if middles[-1] >= middles[0] - 2 else silhouettes[..., ::-1], height)


def _foreground(frames: Frames) -> NDArray[np.bool_]:
    if np.mean(frames < 16) > 0.5 and np.mean((frames < 16) | (frames > 240)) > 0.97 and frames.max() > 240:
        return frames > 127  # silhouettes already, as gait collections publish them
    # The camera's exposure drifts, which changes a whole frame alike.
    sparse = frames[:, ::4, ::4].reshape(len(frames), -1).astype(np.int16)
    level = np.median(sparse - sparse[0], axis=1)
    steady = frames.astype(np.int16) - level.astype(np.int16)[:, None, None]
    changes = np.abs(np.diff(steady, axis=0))
    least = max(LEAST_CHANGE, 4 * np.median(changes[:, ::4, ::4]))
    # Only frames with movement count towards the background, or someone who waits at the door would become part of it.
    moved = (changes > 2 * least).sum(axis=(1, 2))
    moving = steady[1:][moved > max(0.15 * np.quantile(moved, 0.9), LEAST_HEIGHT)]
    if len(moving) < 3:
        raise Unusable(NOBODY)
    return np.abs(steady - np.median(moving[:: len(moving) // 16 + 1], axis=0).astype(np.int16)) > least


def _body(foreground: NDArray[np.bool_]) -> Frames | None:
    """The largest thing, if it is upright and clear of the frame's sides."""
    speckless = cv2.medianBlur(foreground.astype(np.uint8), 3)
    joined = cv2.morphologyEx(speckless, cv2.MORPH_CLOSE, np.ones((5, 1), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    if count == 1:
        return None
    largest = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
    left, _, width, height, _ = stats[largest]
    whole = left > 0 and left + width < foreground.shape[1]
    return (labels == largest).astype(np.uint8) if whole and height >= max(LEAST_HEIGHT, 1.2 * width) else None


def _extent(mask: Frames) -> tuple[float, float, float]:
    """The top and bottom edges, and the middle column of the upper half, which does not swing as the legs do."""
    rows, columns = np.nonzero(mask)
    return rows[0], rows[-1] + 1, columns[rows < (rows[0] + rows[-1]) / 2].mean()


def _scaled(mask: Frames, top: float, foot: float, middle: float) -> NDArray[np.float32]:
    step = (foot - top) / ROWS
    matrix = np.array([[step, 0, middle - step * (COLUMNS - 1) / 2], [0, step, top + (step - 1) / 2]])
    smooth = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.6 * step)
    return np.asarray(
        cv2.warpAffine(smooth, matrix, (COLUMNS, ROWS), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP), np.float32
    )
