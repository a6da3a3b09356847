from pathlib import Path

import numpy as np
import pytest

from device.errors import DoorvaultError
from sim.bench.traits import face as bench

ORL = Path(__file__).parents[4] / "shared/data/face/orl"


def test_equal_error_rate():
    assert bench.equal_error_rate([2.0, 3.0], [0.0, 1.0]) == 0
    assert bench.equal_error_rate([1.0, 5.0, 6.0, 7.0], [0.0, 2.0, 3.0, 8.0]) == pytest.approx(0.25)


def test_a_folder_without_faces_is_refused(trait, tmp_path):
    with pytest.raises(DoorvaultError, match="<set>/<subject>/<image>"):
        bench.read_subjects(tmp_path, trait)


@pytest.mark.skipif(not ORL.exists(), reason="needs the ORL faces")
def test_real_owners_get_their_symbols_and_strangers_do_not(trait, tmp_path):
    (tmp_path / "orl").mkdir()
    for subject in sorted(ORL.iterdir())[-8:]:  # among them the faces that are hardest to detect
        (tmp_path / "orl" / subject.name).symlink_to(subject)
    subjects, usable, pictures = bench.read_subjects(tmp_path, trait)
    owners, strangers = bench.cross_validate(subjects, trait)
    assert usable == pictures == 80
    assert np.mean(owners.right) > 0.85
    assert np.mean(strangers.right) < 0.1
    assert bench.equal_error_rate(owners.scores, strangers.scores) < 0.03
