import hashlib

import numpy as np
import pytest

from device.errors import DoorvaultError
from device.traits.base import Sample
from device.traits.common.cancelable import MATCHERS, Transform
from device.traits.finger.cancelable import CancelableFinger
from device.traits.finger.trait import FingerTrait
from device.traits.iris.cancelable import CancelableIris
from device.traits.iris.trait import IrisTrait
from sim.bench.traits.cancelable import fusion
from sim.synthetic.bodies.iris import sample
from sim.synthetic.prints import Finger

KEY, NEW_KEY = bytes(32), bytes(31) + b"\1"
TAKES = ((0, 0), (0, 1), (1, 0))


@pytest.fixture(scope="module", params=["iris", "finger"])
def scheme(request):
    """The scheme, and features to enrol, of the owner again, and of a stranger."""
    if request.param == "iris":
        return CancelableIris, [IrisTrait().extract(sample(*take)) for take in TAKES]
    return CancelableFinger, [FingerTrait().extract(Sample(Finger(n).impression(take, "good"))) for n, take in TAKES]


def test_both_matchers_know_the_owner_under_the_same_key_only(scheme):
    kind, (enrolled, owner, stranger) = scheme
    old, new = kind(KEY), kind(NEW_KEY)
    template = old.transform.read(old.template(enrolled))
    genuine, impostor = (kind(KEY).scores(old.probe(probe), template) for probe in (owner, stranger))
    assert (genuine > impostor + 0.15).all()
    assert (new.scores(new.probe(enrolled), template) < 0.15).all()


def test_signs_agree_as_the_angle_between_vectors_says():
    first, other = np.random.default_rng(0).normal(size=(2, 5000)).astype(np.float32)
    transform = Transform(KEY, "test", 5000, 4096)
    protected = transform.read(transform.protect(np.array([first, first + other, other])))
    signs, winners = protected.agreement(protected)[:, 0]
    assert signs == pytest.approx([1, 1 - 45 / 90, 0], abs=0.05)
    assert winners[::2] == pytest.approx([1, 0], abs=0.05)


def test_a_template_depends_on_key_and_trait_alone():
    vector = np.arange(100, dtype=np.float32)[None] - 50
    first, second = (Transform(KEY, trait, 100, 64).protect(vector) for trait in ("iris", "finger"))
    assert first != second
    assert hashlib.sha256(first).hexdigest()[:16] == "5587a745a547ff8e"


@pytest.mark.parametrize("damaged", [b"", b"\1", b"\2" + bytes(16), b"\1" + bytes(15)])
def test_a_damaged_template_is_refused(damaged):
    with pytest.raises(DoorvaultError, match="damaged"):
        Transform(KEY, "iris", 100, 64).read(damaged)


def test_a_short_key_is_refused():
    with pytest.raises(DoorvaultError, match="32 bytes"):
        CancelableIris(b"secret")


def test_the_bench_finds_that_two_independent_traits_err_less_than_either():
    random, same = np.random.default_rng(0), np.eye(24)[:, None, :, None]
    iris, finger = ({name: 2 * same + random.normal(size=(24, 3, 24, 3)) for name in MATCHERS} for _ in range(2))
    *alone, both = (float(cell.split("%")[0]) for cell in fusion(iris, finger)[:3])
    assert both < min(alone) < 15
