"""What a process does first if it is to hold images or keys."""

import ctypes
import os
import resource
import signal

PR_SET_PDEATHSIG, PR_SET_DUMPABLE = 1, 4
M_MMAP_THRESHOLD, LARGE_BLOCK = -3, 128 << 10
THREAD_POOLS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "NUMBA_NUM_THREADS")


def harden() -> None:
    """Call before numpy or OpenCV is imported, when their thread pools are sized."""
    os.umask(0o077)
    # The limit does not stop a core that is piped to a handler such as systemd-coredump; the flag does.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    prctl(PR_SET_DUMPABLE, 0)
    os.environ.update(dict.fromkeys(THREAD_POOLS, "1"))


def harden_child() -> None:
    """The same, for a child of the door process. The child dies with the thread that started it, and not before."""
    harden()
    # If the door process died before this line, the closed socket ends the child instead.
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # These reach the whole process group. Stopping a child is the door process's business.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def unmap_freed_images() -> None:
    """Has glibc give each large block back as it is freed. Left alone, it keeps several frames' worth for each thread.

    This suits a process that only passes images on. It would slow the worker, which makes many large arrays.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK)


def prctl(option: int, value: int) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))):
        raise OSError(ctypes.get_errno(), "prctl failed")
