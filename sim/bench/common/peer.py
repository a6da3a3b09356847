"""NIST's NBIS (mindtct and bozorth3), through nbis-py: the unprotected matcher that the benchmarks run beside ours."""

from typing import Any

import cv2

from device.errors import DoorvaultError
from device.traits.base import Sample

MISSING = 'NBIS is not installed: pip install ".[peer]", on x86-64'


class Nbis:
    """NIST's extractor and matcher, which the benchmarks run beside ours."""

    def __init__(self) -> None:
        try:
            import nbis
        except ImportError:
            raise DoorvaultError(MISSING) from None
        settings = nbis.NbisExtractorSettings(
            min_quality=0.0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
        )
        self._extractor = nbis.new_nbis_extractor(settings)

    def encode(self, sample: Sample) -> bytes:
        """It reads only files, at 500 dpi. A BMP costs it next to nothing to decode."""
        scale = 500 / sample.dpi
        return cv2.imencode(".bmp", cv2.resize(sample.pixels, None, fx=scale, fy=scale))[1].tobytes()

    def extract(self, file: bytes) -> Any:
        return self._extractor.extract_minutiae(file)

    def compare(self, a: Any, b: Any) -> float:
        return float(a.compare(b))
