"""Installs and verifies the face models.

Faces need dlib's two (Davis King, CC0). YuNet (MIT licence) and Minivision's MiniFASNetV2 (Apache-2.0) are optional.
"""

import bz2
import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from device.errors import DoorvaultError, explaining_os_errors
from device.files import write_private

DLIB_URL = "https://github.com/davisking/dlib-models/raw/master"
TIMEOUT_S = 30
BLOCK = 1 << 16
REMEDY = "run `doorvault models fetch`"

Progress = Callable[[str, int, int], None]
"""A callback that takes a file's name, the bytes downloaded so far, and the bytes expected (0 if unknown)."""


@dataclass(frozen=True)
class ModelFile:
    """The name, size and hash of one model file, and where its maker publishes it."""

    name: str
    size: int
    sha256: str
    url: str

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
    f"{DLIB_URL}/dlib_face_recognition_resnet_model_v1.dat.bz2",
)
LANDMARKS = ModelFile(
    "shape_predictor_5_face_landmarks.dat",
    9_150_489,
    "c4b1e9804792707d3a405c2c16a80a20269e6675021f64a41d30fffafbc41888",
    f"{DLIB_URL}/shape_predictor_5_face_landmarks.dat.bz2",
)
YUNET = ModelFile(
    "face_detection_yunet_2023mar.onnx",
    232_589,
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    "https://github.com/opencv/opencv_zoo/raw/main/models/face_detection_yunet/face_detection_yunet_2023mar.onnx",
)
LIVENESS = ModelFile(
    "2.7_80x80_MiniFASNetV2.pth",
    1_849_453,
    "a5eb02e1843f19b5386b953cc4c9f011c3f985d0ee2bb9819eea9a142099bec0",
    "https://github.com/minivision-ai/Silent-Face-Anti-Spoofing/raw/master/resources/anti_spoof_models/"
    "2.7_80x80_MiniFASNetV2.pth",
)
MODELS = (LANDMARKS, RESNET)
"""The models without which a door cannot use faces."""
OPTIONAL = {
    YUNET: "a face that is lit from one side is often missed",
    LIVENESS: "a photograph counts as the face",
}
"""The other models, and what happens without each."""


def installed(directory: Path) -> bool:
    """Whether the models that faces need are there and intact."""
    return all(intact(directory, model) for model in MODELS)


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


def lacking(directory: Path) -> list[ModelFile]:
    """The models that are missing or damaged, whether they are needed or optional."""
    return [model for model in (*MODELS, *OPTIONAL) if not intact(directory, model)]


def fetch(
    destination: Path, source: Path | None = None, base_url: str | None = None, progress: Progress | None = None
) -> None:
    """Installs each model that is missing or damaged: from the folder `source`, or from its maker or `base_url`.

    A folder may hold dlib's two models, the optional ones, or all. Its other files are passed over.
    """
    wanted = lacking(destination)
    if source is not None:
        held = [model for model in (*MODELS, *OPTIONAL) if _find(source, model)]
        only_optional = held and not set(held) & set(MODELS)
        wanted = [model for model in wanted if model in held or (model in MODELS and not only_optional)]
        if not (held or wanted) and lacking(destination):
            wanted = lacking(destination)  # The folder is of no use, and the first of these names it in an error.
    for model in wanted:
        if source is None:
            origin = f"{base_url.rstrip('/')}/{model.url.rpartition('/')[2]}" if base_url else model.url
            content = _download(origin, model, progress)
        else:
            origin, content = _copy(source, model)
        if origin.endswith(".bz2"):
            content = _decompress(origin, content, model)
        if not model.matches(content):
            raise DoorvaultError(f"{origin} is not the published model: its SHA-256 sum differs")
        _install(destination / model.name, content)


def intact(directory: Path, model: ModelFile) -> bool:
    """Hashes the file in blocks. Read whole, it would leave about 10 MB in the heap of the door process."""
    digest = hashlib.sha256()
    try:
        with (directory / model.name).open("rb") as file:
            for _ in range(0, model.limit + 1, BLOCK):
                digest.update(file.read(BLOCK))
    except OSError:
        return False
    return digest.hexdigest() == model.sha256


def _read_file(path: Path, model: ModelFile) -> bytes:
    with path.open("rb") as file:
        return file.read(model.limit)


def _find(source: Path, model: ModelFile) -> Path | None:
    with explaining_os_errors(f"cannot read {source}"):
        return next((path for path in (source / model.name, source / f"{model.name}.bz2") if path.is_file()), None)


def _copy(source: Path, model: ModelFile) -> tuple[str, bytes]:
    if not (path := _find(source, model)):
        raise DoorvaultError(f"found neither {model.name} nor {model.name}.bz2 in {source}")
    with explaining_os_errors(f"cannot read {path}"):
        return str(path), _read_file(path, model)


def _download(url: str, model: ModelFile, progress: Progress | None) -> bytes:
    from http.client import HTTPException  # These are imported late, as the daemon never downloads.
    from urllib.request import urlopen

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
    with explaining_os_errors(f"cannot write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path, content)
