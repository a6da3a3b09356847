"""Turns a recorded print into the image that a sensor's window would give."""

import cv2
import numpy as np

from firmware_bridge.base import Image

MAX_SHIFT = 5.0  # pixels
MAX_TURN = 2.0  # degrees
NOISE = 3.0  # grey levels


def press(image: Image, shape: tuple[int, int], rng: np.random.Generator | None) -> Image:
    """Centre the print in a window of `shape` and cut it to 4 bits. With `rng`, no two presses are alike."""
    if image.ndim != 2 or image.dtype != np.uint8:
        raise ValueError("A touch needs an 8-bit grey image")
    x, y = _centre(image, shape)
    turn = rng.uniform(-MAX_TURN, MAX_TURN) if rng else 0.0
    move = cv2.getRotationMatrix2D((x, y), turn, 1.0).astype(np.float64)
    move[:, 2] += (shape[1] // 2 - x, shape[0] // 2 - y)
    if rng:
        move[:, 2] += rng.uniform(-MAX_SHIFT, MAX_SHIFT, 2)
    background = float(np.median(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])))
    seen = cv2.warpAffine(image, move, shape[::-1], flags=cv2.INTER_CUBIC, borderValue=(background,)).astype(float)
    if rng:
        seen += rng.normal(0, NOISE, shape)
    return (np.clip(np.rint(seen / 17), 0, 15) * 17).astype(np.uint8)


def pack(image: Image) -> bytes:
    """Two pixels a byte, the left one in the high nibble."""
    return ((image[:, ::2] & 0xF0) | (image[:, 1::2] >> 4)).tobytes()


def _centre(image: Image, shape: tuple[int, int]) -> tuple[int, int]:
    """The middle of the ridges, moved as little as keeps the most of the image in the window."""
    grey = image.astype(np.float32)
    ridges = cv2.blur(np.abs(grey - cv2.blur(grey, (15, 15))), (15, 15))
    middle = np.argwhere(ridges >= ridges.max() / 3).mean(axis=0)
    y, x = (
        size // 2 if size <= window else int(np.clip(at, window // 2, size - window + window // 2))
        for at, size, window in zip(middle, image.shape, shape, strict=True)
    )
    return x, y
