import numpy as np
import pytest

from device.traits.base import Sample
from sim.bench.common import sets


def test_fingers_land_a_millimetre_off_the_centre_of_a_small_sensor():
    image = np.full((300, 300), 255, np.uint8)
    image[130:170:2, 130:170] = 0
    (seen,) = sets.through_window([[Sample(image)] * 150], (192, 224))
    assert {touch.pixels.shape for touch in seen} == {(192, 224)}
    places = np.array([np.argwhere(touch.pixels < 128).mean(axis=0) for touch in seen])
    assert places.mean(axis=0) == pytest.approx([96, 112], abs=5)
    assert places.std(axis=0) * 25.4 / 500 == pytest.approx([1, 1], abs=0.15)
