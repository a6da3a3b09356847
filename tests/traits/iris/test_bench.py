import json

import numpy as np
import pytest

from device.errors import DoorvaultError
from device.fusion.density import Matcher
from sim.bench.traits.iris import report as iris
from sim.bench.traits.iris import sets as iris_sets


def test_pairs_are_split_by_subject_and_a_refused_picture_scores_lowest():
    scores = iris_sets.all_pairs([[1, 2], [10, None]], lambda a, b: -abs(a - b))
    assert [part.tolist() for part in iris_sets.classes(scores)] == [[-1, -9], [-9, -9, -8, -9]]


def test_a_folder_without_eyes_is_named(tmp_path):
    with pytest.raises(DoorvaultError, match="expected iris/"):
        next(iris.report(tmp_path))


def test_the_fit_writes_what_the_traits_ship(tmp_path, monkeypatch):
    monkeypatch.setattr(iris_sets, "GENERATED", 4)
    errors = next(iris.report(None, tmp_path))
    assert "| iris, every pair              | 40, 150           | 0.00%" in errors
    assert np.shape(json.loads((tmp_path / "periocular/population.json").read_text())["left_half"]) == (4, 28, 20)
    matcher = Matcher.model_validate_json((tmp_path / "iris/matcher.json").read_text())
    assert matcher.log_ratio(8) < 0 < matcher.log_ratio(90) <= 7
