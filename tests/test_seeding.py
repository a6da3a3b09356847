"""The tests' own seeding reaches the traits in every process, and nothing else."""

import subprocess
import sys

from sim.hardware import Rig

DRAW = "import secrets; __name__ = {!r}; print(secrets.token_bytes(16).hex())"


def test_a_daemons_chaff_repeats_and_its_keys_do_not():
    with Rig() as rig:

        def draws(module):
            command = [sys.executable, "-c", DRAW.format(module)]
            return {subprocess.check_output(command, env=rig.environment()) for _ in range(2)}

        assert len(draws("device.traits.finger.chaff")) == 1
        assert len(draws("device.vault.sketch_lock")) == 2
