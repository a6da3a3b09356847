"""Reads a file as a Sample. An image is made upright and 8-bit, in grey or RGB. Clips are passed to `clips`."""

import io
import math
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from device.errors import DoorvaultError
from device.files import read_bytes
from device.inputs import clips
from device.schema.samples import Sample

LIMIT_MB = 64
LIMIT_PIXELS = 52_000_000
LONGEST_SIDE = 2048
"""Larger pictures are reduced. This is still two inches of finger at 1000 dpi."""
LIMIT_PIXELS_BY_FORMAT = {"WEBP": 25_000_000, "JPEG2000": 25_000_000}
"""Lower limits for the formats whose decoders hold several copies of the picture."""
STRIP_ROWS = 64
"""Rows of the reduced picture that are converted at a time, so that a large one is never copied whole."""
DEFAULT_DPI = 500.0
LOWEST_DPI, HIGHEST_DPI = 300, 1000
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM", "GIF", "WEBP", "JPEG2000")
"""The formats are listed because some of Pillow's other readers start outside programs."""


def read_sample(path: Path | str, dpi: float | None = None) -> Sample:
    """Reads an image or a clip. Without `dpi`, a believable resolution tag in the file is used, or else 500."""
    path = Path(path)
    data = read_bytes(path, LIMIT_MB)
    if clips.is_video(data):
        return clips.read_video(path)
    if clips.is_arrays(data):
        return clips.read_arrays(path, data)
    try:
        image = _decode(path, data)
        if isinstance(image, Sample):
            return image
        dpi = dpi or _tagged_dpi(image)
        factor = math.ceil(max(image.size) / LONGEST_SIDE)
        pixels: NDArray[np.uint8] = np.array(_upright(_reduced(image, factor), image))
    except MemoryError:
        raise DoorvaultError(
            f"{path}: there is not enough memory to read this image; save it at a smaller size"
        ) from None
    if pixels.ndim == 3 and (pixels == pixels[..., :1]).all():
        pixels = pixels[..., 0].copy()
    return Sample(pixels, dpi / factor)


def _decode(path: Path, data: bytes) -> Image.Image | Sample:
    limit = LIMIT_PIXELS
    with warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(io.BytesIO(data), formats=FORMATS)
            limit = LIMIT_PIXELS_BY_FORMAT.get(image.format or "", limit)
            if image.width * image.height <= limit:
                animated = _is_animated(data)
                image.load()  # WebP tells a frame's duration only then
                if animated:
                    frames = (np.array(_reduced(frame, 1).convert("L")) for frame in ImageSequence.Iterator(image))
                    return clips.from_frames(path, frames, 1000 / (image.info.get("duration") or math.inf))
                image.getexif()  # Damaged EXIF data raises here, where it is reported.
                return image
        except (DoorvaultError, MemoryError):
            raise
        except UnidentifiedImageError:
            raise DoorvaultError(f"{path}: not an image; use PNG, JPEG, BMP, TIFF, PGM or WebP") from None
        except Image.DecompressionBombError:
            pass
        except Exception as error:  # Pillow's decoders report damage through many exception types.
            raise DoorvaultError(f"{path}: the image is truncated or damaged ({error})") from None
    raise DoorvaultError(f"{path}: too large; the limit for this format is {limit // 10**6} million pixels")


def _is_animated(data: bytes) -> bool:
    """Whether the file is a clip. A scan of a few pages, or a photograph with its previews, is not."""
    try:
        Image.open(io.BytesIO(data), formats=FORMATS).seek(clips.FEWEST_FRAMES - 1)
    except EOFError:
        return False
    return True


def _tagged_dpi(image: Image.Image) -> float:
    # PNG and BMP store dots per metre, so 300 dpi comes back as 299.9994.
    tagged = round(float(image.info.get("dpi", (0, 0))[0]), 1)
    return tagged if LOWEST_DPI <= tagged <= HIGHEST_DPI else DEFAULT_DPI


def _upright(reduced: Image.Image, original: Image.Image) -> Image.Image:
    reduced.getexif()[ExifTags.Base.Orientation] = original.getexif().get(ExifTags.Base.Orientation, 1)
    return ImageOps.exif_transpose(reduced) or reduced


def _reduced(image: Image.Image, factor: int) -> Image.Image:
    """The image in 8 bits, grey or RGB, and `factor` times smaller."""
    rows = STRIP_ROWS * factor
    boxes = [(0, top, image.width, min(top + rows, image.height)) for top in range(0, image.height, rows)]
    white = None
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255. Scanners put 10, 12 or 16 bits in such a file, so find the depth used.
        brightest = max(_values(image.crop(box)).max() for box in boxes)
        white = 2 ** max(math.ceil(brightest).bit_length(), 1) - 1
    strips = [np.asarray(_eight_bits(image.crop(box), white).reduce(factor)) for box in boxes]
    return Image.fromarray(np.concatenate(strips))


def _values(image: Image.Image) -> NDArray[np.float32]:
    return np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0).clip(0)


def _eight_bits(image: Image.Image, white: int | None) -> Image.Image:
    """`white` is the greatest value of a grey image of more than 8 bits, and None for any other."""
    if white:
        return Image.fromarray(np.rint(_values(image) * (255 / white)).astype(np.uint8))
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("L" if image.mode in ("1", "L") else "RGB")
