"""The worker process stays small."""

import numba

from device.recognition import setup
from device.worker.engine import Engine, EngineOptions


def test_loading_says_whether_it_had_to_compile(tmp_path, monkeypatch):
    paths = {"models": str(tmp_path), "policy": None, "site_policy": str(tmp_path / "none")}
    options = EngineOptions(far=1e-5, profile="standard", auxiliary=[], **paths)
    Engine().load(options)
    assert not Engine().load(options)
    monkeypatch.setattr(setup, "warm_up", numba.njit(lambda: 1))
    assert Engine().load(options)
