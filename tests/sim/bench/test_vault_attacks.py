import json
import math

import numpy as np
import pytest

from device.schema.strength import attack_time
from device.vault.guessing import Opinion
from sim.bench.common import sets
from sim.bench.vault import attacks, small, sorting
from sim.bench.vault.report import VaultBench
from sim.bench.vault.targets import Vault


def test_attack_bits_against_known_answers():
    real = np.arange(400) % 16 == 0
    assert attacks.sampling_bits(real, real * 1.0, 10, 0) == pytest.approx(40)
    assert attacks.sampling_bits(real, real * 1.0, 10, math.log(15)) == pytest.approx(10)
    hits = np.random.default_rng(0).binomial(attacks.TAKEN, 1 / 8, 200_000)
    assert attacks.stranger_bits(hits, 10) == pytest.approx(30, abs=0.7)


def test_times_are_rounded_down():
    times = [attack_time(bits) for bits in (8, 30, 40, 50, 64)]
    assert times == ["less than a second", "45 seconds", "12 hours", "1 year", "24,000 years"]


def test_the_classifier_finds_chaff_that_is_badly_made():
    """Real points that follow the flow, among chaff that points anywhere."""
    random, vaults = np.random.default_rng(0), []
    for finger in range(30):
        real = (np.arange(16) == random.integers(16, size=(25, 1))).ravel()
        points = random.random((400, 10)) * [250, 250, 6.3, 1, *[6.3] * 6]
        points[real, 2] = 1.0
        vaults.append(Vault(points, real, finger))
    judge = sorting.by_fold([sorting.Lesson.of(vault, random) for vault in vaults])
    for vault in vaults[:6]:
        opinion = judge(vault)
        assert vault.real[np.argsort(-opinion.single)[:20]].mean() > 0.6 and opinion.leak(vault.word) > 50


def test_a_thief_who_knows_the_word_needs_one_hash_for_each_pin_at_most():
    word = np.arange(8, dtype=np.uint8)
    knows = Opinion((np.arange(16) == word[:, None]).ravel().astype(np.float32), np.zeros((128, 128), np.float32))
    vault = small.SmallVault.of(word, knows, 8, 2)
    assert len(np.unique(vault.ranked_words(), axis=0)) == 256
    assert vault.guesses() == vault.hashes(1) == 1 and vault.hashes(3) <= 3


def test_bench_vault_attacks_each_kind_of_record(monkeypatch, tmp_path):
    monkeypatch.setattr(sets, "with_windows", lambda *_: {"few": sets.generated(4)})
    bench = VaultBench(None, None)
    rows = {row["record"]: row for row in map(json.loads, bench.json_lines())}
    assert list(rows["strict"]) == ["set", "record", "median_bits", "weakest_bits"]
    assert rows["finger, face"]["median_bits"] == rows["finger"]["median_bits"] >= rows["finger"]["weakest_bits"]
    assert rows["strict"]["median_bits"] > rows["finger, finger2, face"]["median_bits"]
    for row in bench.rows:
        assert all(bench.speeds.hash_bits - 1 <= cost.cheapest < cost.brute_force for cost in row.costs)
    assert "Hash until it opens" in "".join(bench.tables())
    bench.plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").stat().st_size > 10_000
