"""Installs and verifies dlib's two face models (Davis King, CC0)."""

import bz2
import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from device.errors import DoorvaultError
from device.files import write_private

BASE_URL = "https://github.com/davisking/dlib-models/raw/master"
TIMEOUT_S = 30
BLOCK = 1 << 16
REMEDY = "run `doorvault models fetch`"

Progress = Callable[[str, int, int], None]
"""A callback that takes a file's name, the bytes downloaded so far, and the bytes expected (0 if unknown)."""


@dataclass(frozen=True)
class ModelFile:
    """The name, size and hash of one model file."""

    name: str
    size: int
    sha256: str

    @property
    def limit(self) -> int:
        """The most that is read of any file: bzip2 can grow its input by about 1%."""
        return self.size + self.size // 50

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


RESNET = ModelFile(
    "dlib_face_recognition_resnet_model_v1.dat",
    22_466_066,
    "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
)
LANDMARKS = ModelFile(
    "shape_predictor_5_face_landmarks.dat",
    9_150_489,
    "c4b1e9804792707d3a405c2c16a80a20269e6675021f64a41d30fffafbc41888",
)
MODELS = (LANDMARKS, RESNET)


def installed(directory: Path) -> bool:
    """Whether both models are there and intact."""
    return all(_intact(directory, model) for model in MODELS)


def read(directory: Path, model: ModelFile) -> bytes:
    """An installed model's verified content."""
    path = directory / model.name
    try:
        content = _read_file(path, model)
    except OSError as error:
        raise DoorvaultError(f"cannot read face model {path} ({error.strerror}): {REMEDY}") from error
    if not model.matches(content):
        raise DoorvaultError(f"face model {path} is damaged: {REMEDY}")
    return content


def fetch(
    destination: Path, source: Path | None = None, base_url: str = BASE_URL, progress: Progress | None = None
) -> None:
    """Installs each model that is missing or damaged, from the folder `source` or else from `base_url`."""
    for model in MODELS:
        if _intact(destination, model):
            continue
        if source is None:
            origin = f"{base_url.rstrip('/')}/{model.name}.bz2"
            content = _download(origin, model, progress)
        else:
            origin, content = _copy(source, model)
        if origin.endswith(".bz2"):
            content = _decompress(origin, content, model)
        if not model.matches(content):
            raise DoorvaultError(f"{origin} is not the published model: its SHA-256 sum differs")
        _install(destination / model.name, content)


def _intact(directory: Path, model: ModelFile) -> bool:
    try:
        return model.matches(_read_file(directory / model.name, model))
    except OSError:
        return False


def _read_file(path: Path, model: ModelFile) -> bytes:
    with path.open("rb") as file:
        return file.read(model.limit)


def _copy(source: Path, model: ModelFile) -> tuple[str, bytes]:
    try:
        for path in (source / model.name, source / f"{model.name}.bz2"):
            if path.is_file():
                return str(path), _read_file(path, model)
    except OSError as error:
        raise DoorvaultError(f"cannot read {error.filename}: {error.strerror}") from error
    raise DoorvaultError(f"found neither {model.name} nor {model.name}.bz2 in {source}")


def _download(url: str, model: ModelFile, progress: Progress | None) -> bytes:
    content = bytearray()
    try:
        with urlopen(url, timeout=TIMEOUT_S) as response:
            expected = response.length or 0
            while block := response.read(BLOCK):
                content += block
                if max(len(content), expected) > model.limit:
                    raise DoorvaultError(f"{url} is larger than the published model")
                if progress:
                    progress(model.name, len(content), expected)
    except (OSError, HTTPException) as error:
        cause = " ".join(str(error).split())
        raise DoorvaultError(f"cannot download {url} ({cause}); with a copy of it in DIR, use --from DIR") from error
    return bytes(content)


def _decompress(origin: str, packed: bytes, model: ModelFile) -> bytes:
    try:
        with bz2.open(io.BytesIO(packed)) as file:
            content = file.read(model.size + 1)
    except (OSError, EOFError) as error:
        raise DoorvaultError(f"{origin} is cut short, or is not a bzip2 file") from error
    if len(content) > model.size:
        raise DoorvaultError(f"{origin} unpacks to more than the published model")
    return content


def _install(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path, content)
    except OSError as error:
        raise DoorvaultError(f"cannot write {path}: {error.strerror}") from error
