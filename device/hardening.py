"""What a process does first if it is to hold images or keys."""

from __future__ import annotations

import ctypes
import os
import resource

PR_SET_PDEATHSIG, PR_SET_DUMPABLE = 1, 4
THREAD_POOLS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "NUMBA_NUM_THREADS")


def harden() -> None:
    """Call before numpy or OpenCV is imported, when their thread pools are sized."""
    os.umask(0o077)
    # The limit does not stop a core that is piped to a handler such as systemd-coredump; the flag does.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    prctl(PR_SET_DUMPABLE, 0)
    os.environ.update(dict.fromkeys(THREAD_POOLS, "1"))


def prctl(option: int, value: int) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))):
        raise OSError(ctypes.get_errno(), "prctl failed")
