"""Draws a camera's frame or a QR code as text. Each character is two pixels, one above the other."""

import cv2
import numpy as np

from firmware_bridge.base import Image

BLACK, WHITE, DARKEST_GREY, GREYS = 16, 231, 232, 24
"""Places in the 256-colour palette, which terminals show alike whatever their theme."""


def frame_as_text(frame: Image, columns: int, lines: int) -> str:
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    scale = min(columns / grey.shape[1], 2 * lines / grey.shape[0])
    size = max(1, int(grey.shape[1] * scale)), max(2, int(grey.shape[0] * scale) // 2 * 2)
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    return _as_text(DARKEST_GREY + small.astype(int) * GREYS // 256)


def qr_as_text(link: str) -> str:
    modules = np.pad(cv2.QRCodeEncoder.create().encode(link), ((2, 3), (2, 2)), constant_values=255)
    return _as_text(np.where(modules, WHITE, BLACK))


def _as_text(colours: np.ndarray) -> str:
    return "\n".join(
        "".join(f"\x1b[38;5;{top};48;5;{bottom}m▀" for top, bottom in zip(upper, lower, strict=True)) + "\x1b[0m"
        for upper, lower in zip(colours[::2], colours[1::2], strict=True)
    )
