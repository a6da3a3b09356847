"""Calibrating, switching and going back, with the real daemon."""

import json
from contextlib import closing

import numpy as np
import pytest

from device.backup import create as backup
from device.backup import restore
from device.errors import DoorvaultError
from device.schema.events import EventDetail
from device.service.policy import SITE_POLICY
from device.store.folder import Folder
from device.store.store import Store
from device.traits.base import Sample
from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor
from sim.synthetic.prints import Finger
from tests.service.helpers import enrol

PASSPHRASE = "five words make a passphrase"


def test_a_door_is_fitted_to_its_log_switched_to_a_parallel_rule_and_back(tmp_path, command):
    owner, numbers = Finger(1), iter(range(100))
    settings = {"door": {"unlock_seconds": 0.2, "touch_seconds": 0.5}, "recognition": {"job_seconds": 100}}

    def policy(*words):
        return command("--state", site.folder.root, "policy", *words).stdout

    def enter():
        """Some touches are poor, so like anyone they try again."""
        visits = (site.visit([owner.impression(next(numbers))]) for _ in range(4))
        return next(event for event in visits if event["kind"] == "granted")

    with Rig() as rig, SimulatedDoor(tmp_path, rig, **settings) as site:
        with closing(Store(site.folder, writable=True)) as store, store.transaction():
            for score in np.random.default_rng(0).uniform(30, 90, 49):
                store.audit.append("granted", detail=EventDetail(scores={"finger": score}))
        site.start()
        with site.service(write=True) as door:
            enrol(door, "owner", {"finger": [Sample(owner.impression(next(numbers))) for _ in range(4)]})
        with pytest.raises(DoorvaultError, match="there are 49"):
            policy("fit", "-o", tmp_path / "product.json")
        assert "face: no evidence" not in enter()["path"]

        for rule in ("product-lr", "svm"):
            assert "Candidate" in policy("fit", "--rule", rule, "--matchers", "face", "-o", tmp_path / f"{rule}.json")
            policy("use", tmp_path / f"{rule}.json")
        policy("back")
        shown = json.loads(policy("show", "--json"))
        assert shown["rule"] == "product-lr" and shown["fitted_on"].startswith("50 visits")
        assert enter()["path"][1:] == ["face: no evidence", "accept"]
        assert site.visit([Finger(2).impression(0)])["kind"] == "refused"

        short = json.loads((tmp_path / "svm.json").read_text())
        (tmp_path / "short.json").write_text(json.dumps(short | {"ladder": short["ladder"][:2]}))
        with pytest.raises(DoorvaultError, match="this door needs"):
            policy("use", tmp_path / "short.json")
        with (tmp_path / "door.backup").open("wb") as file:
            file.writelines(backup.export(site.folder, PASSPHRASE)[1])

        policy("back")
        assert "tree, from the shipped policy" in policy("show")
        assert len(site.events("policy-changed")) == 4

    restore.restore(Folder(tmp_path / "new"), tmp_path / "door.backup", PASSPHRASE, "file")
    assert (tmp_path / "new" / SITE_POLICY).read_text() == (tmp_path / "product-lr.json").read_text()
