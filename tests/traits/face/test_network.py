import dlib
import numpy as np

from device.traits.face import models
from device.traits.face.finder import FaceFinder
from device.traits.face.network import CHIP, Network
from sim.synthetic.portraits import models_dir, portrait


def test_the_embedding_is_dlibs():
    network = Network(models.read(models_dir(), models.RESNET))
    peer = dlib.face_recognition_model_v1(str(models_dir() / models.RESNET.name))
    finder = FaceFinder(models_dir())
    chips = [finder.nearest(portrait(person, 0)).chip for person in range(2)]
    chips.append(np.random.default_rng(0).integers(256, size=(CHIP, CHIP, 3), dtype=np.uint8))
    for chip in chips:
        np.testing.assert_allclose(network.embed(chip), np.array(peer.compute_face_descriptor(chip)), atol=1e-5, rtol=0)
