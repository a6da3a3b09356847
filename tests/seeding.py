"""Seeds the randomness that decides whether a given sample opens a vault, so that no test passes or fails by chance.

Only the traits' chaff and helper data, and the noise in the virtual door's touches, are seeded. Keys, nonces and tokens
stay random. The processes that a test starts are seeded by child_processes/sitecustomize.py, so this module imports
nothing of the project's.
"""

import random
import secrets
import sys
from contextlib import contextmanager

TRAITS, VIRTUAL_DOOR = "device.traits.", "sim.demo.virtual_door."
_streams = [random.Random(0)]


def install():
    _replace("token_bytes", lambda count: _streams[-1].randbytes(count))
    _replace("randbelow", lambda limit: _streams[-1].randrange(limit))
    _replace("SystemRandom", lambda: _streams[-1])
    # numpy's default_rng() takes its seed from this, provided that numpy is imported later.
    _replace("randbits", random.Random(0).getrandbits, VIRTUAL_DOOR)


@contextmanager
def seeded(name):
    """What runs inside draws from a stream of its own, and so does not depend on what ran before it."""
    _streams.append(random.Random(name))
    try:
        yield
    finally:
        _streams.pop()


def _replace(name, repeatable, package=TRAITS):
    original = getattr(secrets, name)

    def by_caller(*arguments, **keywords):
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return (repeatable if caller.startswith(package) else original)(*arguments, **keywords)

    setattr(secrets, name, by_caller)
