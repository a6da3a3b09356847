import csv
import math
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from sim.bench.common import rates
from sim.synthetic.prints import Finger


def doorvault(*arguments):
    return subprocess.run([sys.executable, "-m", "device.cli", *map(str, arguments)], capture_output=True, text=True)


def test_bench_matcher_scores_each_pair_once_and_a_failure_lowest(tmp_path):
    for seed in range(3):
        (tmp_path / f"set/s{seed}").mkdir(parents=True)
        for take in range(2):
            Image.fromarray(Finger(seed).impression(take)).save(tmp_path / f"set/s{seed}/{take}.png")
    (tmp_path / "set/s0/broken.png").write_text("not an image")
    run = doorvault("bench", "matcher", tmp_path / "set", "--scores", tmp_path / "out.csv")
    assert run.returncode == 0 and "EER" in run.stdout and "s0/broken.png" in run.stderr
    with (tmp_path / "out.csv").open() as file:
        scores = {(row["probe"], row["reference"]): float(row["score"]) for row in csv.DictReader(file)}
    assert len({frozenset(pair) for pair in scores}) == len(scores) == math.comb(7, 2)
    assert {score for pair, score in scores.items() if "s0/broken.png" in pair} == {min(scores.values())}
    assert all(Path(a).parent == Path(b).parent for a, b in sorted(scores, key=scores.get)[-3:])

    assert doorvault("bench", "det", tmp_path / "out.csv", "-o", tmp_path / "det.png").returncode == 0
    assert Image.open(tmp_path / "det.png").width > 500
    empty = doorvault("bench", "matcher", tmp_path / "set/s1", "--scores", tmp_path / "none.csv")
    assert empty.returncode == 1 and "two or more subjects" in empty.stderr and "Traceback" not in empty.stderr


def test_rates_against_known_answers():
    assert rates.equal_error_rate([1, 3, 5, 7], [-2, 0, 2, 4]) == pytest.approx(0.25)
    assert rates.false_rejects_at([1, 3, 4, 7], [-2, 0, 2, 4], 0) == 0.75
    assert rates.upper_bound(0, 1000) == pytest.approx(1 - 0.05 ** (1 / 1000))
