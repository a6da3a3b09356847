import json
import pickle
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from device.cli import doorvault
from device.errors import NotLive
from device.traits.base import Sample
from device.traits.face.checkpoint import read_tensors
from device.traits.face.colour import is_blank, is_grey
from device.traits.face.liveness import Layer, LivenessNetwork, surroundings
from sim.synthetic.portraits import portrait
from tests.face_models import SHARED

FRAME = portrait(0, 1)
GREY = np.repeat(FRAME[..., 1:2], 3, axis=2)


@pytest.fixture
def judging(trait, monkeypatch):
    """Gives the trait a liveness network that always answers with this chance."""

    def judging(chance):
        network = object.__new__(LivenessNetwork)
        network.chance_live = lambda view: chance
        monkeypatch.setattr(trait, "liveness", network)
        return trait

    return judging


def test_only_a_live_colour_frame_is_checked(judging):
    with pytest.raises(NotLive, match="photograph or a screen"):
        judging(0.1).extract(Sample(FRAME, live=True))
    for sample in (Sample(FRAME), Sample(GREY, live=True), Sample(GREY[..., 0], live=True)):
        assert judging(0.1).extract(sample).quality > 0
    assert judging(0.9).extract(Sample(FRAME, live=True)).quality > 0


def test_a_black_and_white_print_before_a_colour_camera_is_not_taken_for_a_grey_camera():
    noisy = np.clip(GREY + np.random.default_rng(0).normal(0, 1, GREY.shape), 0, 255).astype(np.uint8)
    assert is_grey(GREY) and not is_grey(noisy)
    assert is_blank(np.zeros_like(GREY)) and not is_blank(GREY)


@pytest.mark.parametrize(
    ("box", "columns", "rows"),
    [
        ((80, 80, 20, 20), (63, 116), (63, 116)),
        ((-5, 185, 20, 20), (0, 53), (146, 199)),
        ((50, 20, 100, 160), (38, 161), (0, 199)),
    ],
    ids=["middle", "corner", "near"],
)
def test_the_view_surrounds_the_face_and_stays_inside_the_picture(box, columns, rows):
    y, x = np.mgrid[:200, :200].astype(np.uint8)
    view = surroundings(np.dstack([x, y, y]), box).astype(float)
    assert view.shape == (80, 80, 3)
    assert [*view[0, 0, :2], *view[-1, -1, :2]] == pytest.approx([columns[0], rows[0], columns[1], rows[1]], abs=1.5)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_depthwise_layer_agrees_with_opencvs_filter(stride):
    random = np.random.default_rng(0)
    maps, filters = (random.normal(size=shape).astype(np.float32) for shape in ((10, 10, 2), (3, 3, 1, 2)))
    out = Layer(filters, np.float32([1, -1]), np.float32([0.25, 0.5]))(maps, stride)
    for channel, (bias, slope) in enumerate([(1, 0.25), (-1, 0.5)]):
        plain = cv2.filter2D(maps[..., channel], -1, filters[..., 0, channel], borderType=cv2.BORDER_CONSTANT) + bias
        assert out[..., channel] == pytest.approx(
            np.where(plain > 0, plain, slope * plain)[::stride, ::stride], abs=1e-4
        )


def checkpoint(tensors):
    headers = b"".join(map(pickle.dumps, (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})))
    return headers + tensors + pickle.dumps(["7"]) + (7).to_bytes(8, "little") + np.arange(7, dtype="<f4").tobytes()


def test_a_tensor_is_read_from_its_storage():
    storage = b"(Vstorage\nctorch\nFloatStorage\nV7\nVcpu\nI7\nNtQ"
    tensors = b"(Vweight\nctorch._utils\n_rebuild_tensor_v2\n(" + storage + b"I1\n(I2\nI3\nt(I3\nI1\nttRd."
    assert read_tensors(checkpoint(tensors))["weight"].tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_file_of_weights_can_build_nothing_else():
    with pytest.raises(pickle.UnpicklingError, match="SimpleNamespace"):
        read_tensors(checkpoint(pickle.dumps(SimpleNamespace())))


def test_the_network_agrees_with_opencv_on_another_conversion_of_its_weights(best_trait):
    peer = cv2.dnn.readNet(str(SHARED / "models/2.7_80x80_MiniFASNetV2.onnx"))
    for person in range(2):
        view = surroundings(portrait(person, 0), (240, 140, 160, 200))
        peer.setInput(cv2.dnn.blobFromImage(view, swapRB=True))
        odds = np.exp(peer.forward()[0])
        assert best_trait.liveness.chance_live(view) == pytest.approx(odds[1] / odds.sum(), rel=1e-3)


def bench(state, *folders):
    return CliRunner().invoke(doorvault, ["--state", state, "bench", "liveness", *map(str, folders), "--json"])


def test_the_benchmark_passes_real_people_and_no_pictures(all_models, tmp_path):
    (tmp_path / "models").symlink_to(all_models)
    spoofs = shutil.copytree(SHARED / "data/face-spoof", tmp_path / "spoofs", ignore=shutil.ignore_patterns("live*"))
    shares = json.loads(bench(tmp_path, SHARED / "data/face/caltech", spoofs).stdout)
    assert shares.keys() == {"live", "spoof"} and shares["live"] >= 0.98 and shares["spoof"] == 0
    assert "no picture with a face" in str(bench(tmp_path, all_models, spoofs).exception)


def test_the_benchmark_names_a_missing_model(tmp_path):
    assert "models fetch" in str(bench(tmp_path, tmp_path, tmp_path).exception)
