"""The tests' own seeding reaches the traits and the virtual door in every process, and nothing else."""

import subprocess
import sys

from sim.hardware import Rig

DRAW = "import secrets; __name__ = {!r}; print(secrets.token_bytes(16).hex())"
NOISE = "import numpy.random; __name__ = {!r}; print(numpy.random.default_rng().random())"


def test_a_daemons_chaff_repeats_and_its_keys_do_not():
    with Rig() as rig:

        def draws(module):
            command = [sys.executable, "-c", DRAW.format(module)]
            return {subprocess.check_output(command, env=rig.environment()) for _ in range(2)}

        assert len(draws("device.traits.finger.chaff")) == 1
        assert len(draws("device.vault.sketch_lock")) == 2


def test_the_virtual_doors_noise_repeats_and_no_other_does():
    def draws(module):
        return {subprocess.check_output([sys.executable, "-c", NOISE.format(module)]) for _ in range(2)}

    assert len(draws("sim.demo.virtual_door.visits")) == 1
    assert len(draws("device.daemon.main")) == 2
