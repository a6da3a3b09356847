import os
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image

from device.errors import DoorvaultError
from device.inputs.images import read_sample
from sim.bench.common.pairs import comparer, score_pairs
from sim.synthetic.bodies import activity, gait

FRAMES = np.array([np.roll(np.tile(np.arange(0, 256, 4, dtype=np.uint8), (48, 1)), n, axis=1) for n in range(10)])
JOINTS = activity.sample(0, 0).pixels
walk = cache(gait.sample)


def save(path, frames, fps=10):
    if codec := {".avi": "MJPG", ".mp4": "mp4v", ".mkv": "FFV1"}.get(path.suffix):
        video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), fps, frames.shape[:0:-1])
        for frame in frames:
            video.write(np.dstack([frame] * 3))
        video.release()
    elif path.suffix == ".npz":
        np.savez(path, frames=frames, fps=fps)
    else:
        first, *rest = map(Image.fromarray, frames)
        first.save(path, save_all=True, append_images=rest, duration=round(1000 / fps), lossless=True)
    return path


@pytest.mark.parametrize("kind", ["avi", "mp4", "mkv", "gif", "png", "webp", "tif", "npz"])
def test_every_way_of_saving_a_clip(tmp_path, kind):
    clip = read_sample(save(tmp_path / f"a.{kind}", FRAMES))
    assert (clip.pixels.shape, clip.fps) == (FRAMES.shape, 15 if kind == "tif" else 10)
    assert np.abs(clip.pixels - FRAMES.astype(int)).mean() < 5


@pytest.mark.parametrize("kind", ["gif", "tif", "png", "webp"])
def test_a_few_pages_are_still_read_as_the_first(tmp_path, kind):
    still = read_sample(save(tmp_path / f"a.{kind}", FRAMES[::4]))
    assert still.fps == 0
    assert np.abs(still.pixels - FRAMES[0].astype(int)).mean() < 3


def test_joints(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", joints=JOINTS.astype(float), notes=np.array([{}]))
    clip = read_sample(tmp_path / "a.npz")
    assert (clip.fps, clip.pixels.dtype) == (15, np.float32)
    assert np.array_equal(clip.pixels, JOINTS)


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.npz", lambda path: np.savez(path, joints=np.array([{}])), "plain numbers"),
        ("a.npz", lambda path: np.savez(path, joints=JOINTS[:, :15]), "shape"),
        ("a.npz", lambda path: np.savez(path, other=JOINTS), "expected `joints`"),
        ("a.npz", lambda path: np.savez(path, joints=JOINTS[:3]), "8 to 10,000 poses"),
        ("a.npz", lambda path: np.savez_compressed(path, joints=np.zeros(65 << 20, np.uint8)), "when unpacked"),
        ("a.npz", lambda path: os.truncate(save(path, FRAMES), 900), "not a sound"),
        ("a.mp4", lambda path: os.truncate(save(path, FRAMES), 900), "damaged"),
        ("a.avi", lambda path: save(path, FRAMES[:3]), "only 3 frames"),
        ("a.avi", lambda path: save(path, np.tile(FRAMES, (61, 1, 1))), "600 frames"),
        ("a.gif", lambda path: save(path, np.tile(FRAMES[:, :8, :8], (61, 1, 1))), "600 frames"),
        ("a.tif", lambda path: save(path, [*FRAMES, FRAMES[0, :9]]), "differ in size"),
        ("a.mp4", lambda path: path.write_text("ffconcat version 1.0\nfile other.avi\n"), "not an image"),
    ],
)
def test_a_bad_clip_names_the_cause_and_prints_nothing(tmp_path, capfd, name, make, cause):
    make(tmp_path / name)
    capfd.readouterr()
    with pytest.raises(DoorvaultError, match=cause):
        read_sample(tmp_path / name)
    assert capfd.readouterr().err == ""


def test_bench_matcher_takes_clips_for_gait_and_not_for_fingers(tmp_path):
    for subject, take in np.ndindex(2, 2):
        (tmp_path / str(subject)).mkdir(exist_ok=True)
        save(tmp_path / str(subject) / f"{take}.avi", walk(subject * 2, take).pixels, 12)
    warnings = []
    assert "| 0.00% |" in score_pairs(tmp_path, comparer("gait", False), None, tmp_path / "s.csv", warnings.append)
    assert not warnings
    score_pairs(tmp_path, comparer("finger", False), None, tmp_path / "s.csv", warnings.append)
    assert ["one picture is needed" in warning for warning in warnings] == [True] * 4
