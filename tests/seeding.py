"""Seeds the randomness that decides whether a given sample opens a vault, so that no test passes or fails by chance.

Only the traits' chaff and helper data are seeded. Keys, nonces and tokens stay random. The processes that a test starts
are seeded by child_processes/sitecustomize.py, so this module imports nothing of the project's.
"""

import random
import secrets
import sys
from contextlib import contextmanager

SEEDED_PACKAGE = "device.traits."
_streams = [random.Random(0)]


def install():
    _replace("token_bytes", lambda count: _streams[-1].randbytes(count))
    _replace("randbelow", lambda limit: _streams[-1].randrange(limit))
    _replace("SystemRandom", lambda: _streams[-1])


@contextmanager
def seeded(name):
    """What runs inside draws from a stream of its own, and so does not depend on what ran before it."""
    _streams.append(random.Random(name))
    try:
        yield
    finally:
        _streams.pop()


def _replace(name, repeatable):
    original = getattr(secrets, name)

    def by_caller(*arguments, **keywords):
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return (repeatable if caller.startswith(SEEDED_PACKAGE) else original)(*arguments, **keywords)

    setattr(secrets, name, by_caller)
