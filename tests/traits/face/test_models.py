import bz2
import hashlib
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from device.errors import DoorvaultError
from device.traits.face import models
from device.traits.face.trait import FaceTrait
from sim.synthetic.portraits import models_dir

CONTENT = hashlib.shake_128(b"weights").digest(200_000)
PACKED = bz2.compress(CONTENT)


@pytest.fixture
def small(monkeypatch):
    """One small model in place of the real two."""
    model = models.ModelFile("small.dat", len(CONTENT), hashlib.sha256(CONTENT).hexdigest(), "x/small.dat.bz2")
    monkeypatch.setattr(models, "MODELS", (model,))
    monkeypatch.setattr(models, "OPTIONAL", {})


@pytest.fixture
def optional(small, monkeypatch):
    model = models.ModelFile("extra.onnx", 5, hashlib.sha256(b"extra").hexdigest(), "x/extra.onnx")
    monkeypatch.setattr(models, "OPTIONAL", {model: "something is worse"})
    return model


@pytest.fixture
def published(tmp_path):
    (tmp_path / "published").mkdir()
    return tmp_path / "published"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "state" / "models"


@pytest.fixture
def url(published, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=published)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_real_models_download(published, target, url, monkeypatch):
    monkeypatch.setattr(models, "OPTIONAL", {})
    for model in models.MODELS:
        (published / f"{model.name}.bz2").write_bytes(bz2.compress((models_dir() / model.name).read_bytes(), 1))
    assert not models.installed(target)
    models.fetch(target, base_url=url)
    assert models.installed(target)
    assert {path.name for path in target.iterdir()} == {model.name for model in models.MODELS}


def test_progress_is_reported_and_an_intact_model_is_not_fetched_again(small, published, target, url):
    (published / "small.dat.bz2").write_bytes(PACKED)
    calls = []
    for _ in range(2):
        models.fetch(target, base_url=url, progress=lambda *call: calls.append(call))
    assert len(calls) == len(set(calls)) > 1
    assert calls[-1] == ("small.dat", len(PACKED), len(PACKED))


@pytest.mark.parametrize(
    ("served", "cause"),
    [
        (None, "404"),
        (PACKED[:-500], "cut short"),
        (b"<html>Sign in to use this network</html>", "not a bzip2 file"),
        (bz2.compress(CONTENT[::-1]), "SHA-256"),
        (bz2.compress(bytes(5_000_000)), "unpacks to more"),
        (bytes(300_000), "larger than"),
    ],
    ids=["absent", "truncated", "page", "altered", "bomb", "huge"],
)
def test_a_bad_download_installs_nothing(small, published, target, url, served, cause):
    if served:
        (published / "small.dat.bz2").write_bytes(served)
    with pytest.raises(DoorvaultError, match=cause):
        models.fetch(target, base_url=url)
    assert not target.exists()


@pytest.mark.parametrize(("name", "content"), [("small.dat", CONTENT), ("small.dat.bz2", PACKED)], ids=["dat", "bz2"])
def test_a_folder_mends_a_damaged_model(small, published, target, name, content):
    (published / name).write_bytes(content)
    target.mkdir(parents=True)
    (target / "small.dat").write_bytes(CONTENT[:-1])
    assert not models.installed(target)
    models.fetch(target, published)
    assert (target / "small.dat").read_bytes() == CONTENT


def test_a_folder_without_the_models_is_named(small, published, target):
    with pytest.raises(DoorvaultError, match=r"neither small\.dat nor .*published"):
        models.fetch(target, published)


@pytest.mark.parametrize("order", [1, -1])
def test_the_needed_and_the_optional_models_may_come_from_two_folders(optional, tmp_path, target, order):
    for name, content in [("small.dat", CONTENT), ("extra.onnx", b"extra")][::order]:
        assert models.lacking(target)
        (source := tmp_path / f"with {name}").mkdir()
        (source / name).write_bytes(content)
        (source / "README.md").write_text("another file")
        for _ in range(2):
            models.fetch(target, source)
    assert not models.lacking(target) and len(list(target.iterdir())) == 2


def test_a_failure_with_an_optional_model_is_named_and_leaves_faces_working(optional, published, target, url):
    (published / "small.dat.bz2").write_bytes(PACKED)
    with pytest.raises(DoorvaultError, match=r"extra\.onnx.*404"):
        models.fetch(target, base_url=url)
    with pytest.raises(DoorvaultError, match=r"neither extra\.onnx"):
        models.fetch(target, target.parent)
    (published / "extra.onnx").write_bytes(b"other")
    with pytest.raises(DoorvaultError, match="SHA-256"):
        models.fetch(target, published)
    assert models.installed(target) and models.lacking(target) == [optional]
    (published / "extra.onnx").write_bytes(b"extra")
    models.fetch(target, base_url=url)
    assert not models.lacking(target)


def test_a_destination_that_cannot_be_written_is_named(small, published, target):
    (published / "small.dat").write_bytes(CONTENT)
    target.parent.write_text("a file, not a folder")
    with pytest.raises(DoorvaultError, match="cannot write"):
        models.fetch(target, published)


@pytest.mark.parametrize("bad", models.MODELS, ids=lambda model: model.name)
def test_a_missing_or_damaged_model_names_the_remedy(tmp_path, bad):
    for model in set(models.MODELS) - {bad}:
        (tmp_path / model.name).symlink_to(models_dir() / model.name)
    with pytest.raises(DoorvaultError, match=r"cannot read.*doorvault models fetch"):
        FaceTrait(tmp_path)
    (tmp_path / bad.name).write_bytes(b"damaged")
    with pytest.raises(DoorvaultError, match=r"damaged.*doorvault models fetch"):
        FaceTrait(tmp_path)


def test_fetching_needs_no_image_library():
    code = "import sys, device.traits.face.models; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"dlib", "cv2"} & set(loaded)
