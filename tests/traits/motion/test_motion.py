from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np
import pytest

from device.fusion.density import Matcher
from device.traits.activity.warping import dissimilarity
from device.traits.base import Sample, Unusable
from device.traits.gait import energy
from device.traits.gait.silhouettes import COLUMNS, ROWS, find_walk
from sim.bench.traits import motion
from sim.synthetic.bodies import activity
from tests.traits.generated import DRAW, read, trait

both = pytest.mark.parametrize("name", ["gait", "activity"])


@cache
def template(name):
    return trait(name).enrol([read(name, 0, take) for take in range(3)], 0).template


def evidence(name, sample):
    matcher = Matcher.model_validate_json(files(f"device.traits.{name}").joinpath("matcher.json").read_text())
    return matcher.log_ratio(trait(name).score(trait(name).extract(sample), template(name)))


def held(frame, count):
    return np.clip(frame + np.random.default_rng(0).normal(0, 2, (count, *frame.shape)), 0, 255).astype(np.uint8)


@both
def test_the_owner_earns_a_little_evidence_and_strangers_lose_some(name):
    assert 1 < evidence(name, DRAW[name](0, 4)) <= 2.01
    assert max(evidence(name, DRAW[name](other, 0)) for other in (1, 2, 3)) < 0


@both
def test_enrolment_refuses_clips_of_two_people(name):
    with pytest.raises(Unusable, match="unlike the others"):
        trait(name).enrol([read(name, 0, 0), read(name, 0, 1), read(name, 2, 0)], 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda p: np.vstack([held(np.median(p, axis=0), 30), p]),
        lambda p: np.vstack([p[:34], held(p[33], 45)]),
        lambda p: p[14:36],
        lambda p: p[..., ::-1],
        lambda p: 255 - p,
        lambda p: (p * np.linspace(0.85, 1.1, len(p))[:, None, None]).astype(np.uint8),
        lambda p: (np.abs(p - np.median(p, axis=0)) > 25).astype(np.uint8) * 255,
    ],
    ids=["empty first", "waits after", "never empty", "other way", "pale clothes", "exposure", "silhouettes"],
)
def test_a_walk_is_found_in_whatever_seconds_the_camera_kept(change):
    walk = DRAW["gait"](0, 4)
    assert evidence("gait", replace(walk, pixels=change(walk.pixels))) > 1


def test_clips_without_a_walk_are_refused():
    frames = DRAW["gait"](0, 4).pixels
    sliding = np.array([np.roll(frames[22], 2 * n, axis=1) for n in range(-15, 15)])
    noise = np.random.default_rng(0).integers(0, 256, frames.shape, np.uint8)
    for pixels in (
        frames * 0,
        noise,
        held(frames[0], 30),
        held(frames[22], 30),
        sliding,
        frames[:1],
        frames[:, :2, :2],
    ):
        with pytest.raises(Unusable):
            trait("gait").extract(Sample(pixels, fps=12))


def test_height_does_not_depend_on_distance():
    heights = [find_walk(DRAW["gait"](0, take).pixels).height for take in range(3)]
    assert np.ptp(heights) < 0.04 * heights[0]


def test_the_transforms_of_a_disc():
    y, x = np.mgrid[:ROWS, :COLUMNS]
    rays, circles = np.split(energy.transforms((np.hypot(x - 25, y - 30) < 18).astype(np.float32)), [energy.ANGLES])
    assert rays == pytest.approx(0.5, abs=0.03)
    assert (circles[:14].min(), circles[18:].max()) == (1, 0)


def test_a_reach_is_found_among_stillness_and_lost_tracking():
    reach = activity.sample(0, 4)
    lost = np.zeros((9, 20, 3), np.float32)
    joints = np.vstack([lost, lost + np.nan, reach.pixels[:1].repeat(40, axis=0), reach.pixels])
    assert evidence("activity", replace(reach, pixels=joints)) > 1


def test_clips_without_a_reach_are_refused():
    joints = activity.sample(0, 0).pixels
    noise = np.random.default_rng(0).normal(0, 0.1, joints.shape).astype(np.float32)
    causes = [
        (joints * 0, "nobody"),
        (joints[:1].repeat(40, 0), "not move"),
        (joints * 1000, "metres"),
        (noise, "person"),
    ]
    for pixels, cause in causes:
        with pytest.raises(Unusable, match=cause):
            trait("activity").extract(Sample(pixels, fps=15))


@pytest.mark.parametrize(("name", "other"), [("gait", "activity"), ("activity", "gait")])
def test_a_still_or_the_other_kind_of_clip_is_refused(name, other):
    for sample in (Sample(np.zeros((120, 160, 3), np.uint8)), DRAW[other](0, 0)):
        with pytest.raises(Unusable, match="is read from a clip"):
            trait(name).extract(sample)


def test_warping_by_hand():
    # The path is (1,1) (2,1) (3,2) (3,3), at a cost of 1. Its rows lie 1, 2 and 2 nodes from the diagonal, inclusive.
    probe, reference = np.array([[0.0], [0], [5]]), np.array([[0.0], [5], [6]])
    assert dissimilarity(probe, reference, 0.0) == pytest.approx(1 / 3)
    assert dissimilarity(probe, reference, 1.0) == pytest.approx(5 / 3 * 1 / 3)


def test_the_bench_fits_both_matchers(tmp_path, monkeypatch):
    monkeypatch.setattr(motion, "TAKES", 4)
    assert "rendered walkers" in "".join(motion.report(None, tmp_path, subjects=12))
    for name in ("gait", "activity"):
        assert 0 < Matcher.model_validate_json((tmp_path / name / "matcher.json").read_text()).log_ratio(9) <= 2.01
