"""Reads a video, an animated image or a file of arrays as a Sample whose first axis is time."""

import io
import math
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from device.errors import DoorvaultError
from device.schema.samples import Sample

FEWEST_FRAMES, MOST_FRAMES, MOST_POSES = 8, 600, 10_000
LIMIT_PIXELS = 400_000_000  # in all the frames together: six seconds of 1080p at 30 frames a second
LIMIT_ARRAYS_MB = 64
LONGEST_SIDE = 320
"""Larger frames are reduced."""
DEFAULT_FPS = 15.0
LOWEST_FPS, HIGHEST_FPS = 1, 240
JOINTS = 20
STILL_BRANDS = (b"heic", b"heix", b"mif1", b"avif")  # photographs in MP4's container


def is_video(data: bytes) -> bool:
    """Whether this is MP4, QuickTime, AVI, Matroska or WebM.

    FFmpeg gets nothing else, as it would follow a playlist's links.
    """
    mp4 = data[4:8] == b"ftyp" and data[8:12] not in STILL_BRANDS
    return mp4 or (data[:4], data[8:12]) == (b"RIFF", b"AVI ") or data[:4] == b"\x1a\x45\xdf\xa3"


def is_arrays(data: bytes) -> bool:
    return data[:4] == b"PK\x03\x04"


def read_video(path: Path) -> Sample:
    # Both libraries would otherwise print their own account of a damaged file.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    import cv2

    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # OpenCV 5 moved it
    video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)

    def frames() -> Iterator[NDArray[Any]]:
        while (frame := video.read()[1]) is not None:
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)

    try:
        if not video.isOpened():
            raise DoorvaultError(f"{path}: the video is damaged, or in a codec that cannot be read")
        count = video.get(cv2.CAP_PROP_FRAME_COUNT)
        _check_size(path, count, count * video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT))
        return from_frames(path, frames(), video.get(cv2.CAP_PROP_FPS))
    finally:
        video.release()


def read_arrays(path: Path, data: bytes) -> Sample:
    """NumPy's .npz, with `joints` (T, 20, 3) in metres or `frames` (T, rows, columns) of bytes, and perhaps `fps`."""
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > LIMIT_ARRAYS_MB << 20:
            raise DoorvaultError(f"{path}: too large when unpacked; the limit is {LIMIT_ARRAYS_MB} MB")
        arrays = np.load(io.BytesIO(data), allow_pickle=False)
        fps = float(arrays["fps"].item()) if "fps" in arrays else DEFAULT_FPS
        joints, frames = (np.asarray(arrays.get(name, ())) for name in ("joints", "frames"))
    except DoorvaultError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy report damage through many exception types.
        raise DoorvaultError(f"{path}: not a sound .npz file of plain numbers ({error})") from None
    if frames.ndim == 3 and frames.dtype == np.uint8 and frames.size:
        return from_frames(path, frames, fps)
    if joints.shape[1:] != (JOINTS, 3) or joints.dtype.kind not in "fiu":
        raise DoorvaultError(f"{path}: expected `joints` of shape (T, {JOINTS}, 3), or `frames` of 8-bit grey images")
    if not FEWEST_FRAMES <= len(joints) <= MOST_POSES:
        raise DoorvaultError(f"{path}: a clip has {FEWEST_FRAMES} to {MOST_POSES:,} poses, not {len(joints):,}")
    return Sample(joints.astype(np.float32), fps=_believable(fps))


def from_frames(path: Path, frames: Iterable[NDArray[np.uint8]], fps: float) -> Sample:
    kept: list[NDArray[np.uint8]] = []
    pixels = 0
    for frame in frames:
        pixels += frame.size
        _check_size(path, len(kept) + 1, pixels)
        kept.append(np.array(Image.fromarray(frame).reduce(math.ceil(max(frame.shape) / LONGEST_SIDE))))
        if kept[-1].shape != kept[0].shape:
            raise DoorvaultError(f"{path}: its pages differ in size, so it is neither one picture nor a clip")
    if len(kept) < FEWEST_FRAMES:
        raise DoorvaultError(f"{path}: only {len(kept)} frames can be read, and a clip needs {FEWEST_FRAMES}")
    return Sample(np.array(kept), fps=_believable(fps))


def _check_size(path: Path, frames: float, pixels: float) -> None:
    if frames > MOST_FRAMES or pixels > LIMIT_PIXELS:
        limit = f"{MOST_FRAMES} frames and {LIMIT_PIXELS // 10**6} million pixels in all"
        raise DoorvaultError(f"{path}: the clip is too long; the limit is {limit}")


def _believable(fps: float) -> float:
    return fps if LOWEST_FPS <= fps <= HIGHEST_FPS else DEFAULT_FPS
