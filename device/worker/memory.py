"""Keeps the worker and the door process small, as they are the largest of a door's processes."""

from __future__ import annotations

import ctypes
import sys

UNUSED_BY_KERNELS = ("scipy", "cffi", "yaml")


def keep_out_numba_extras() -> None:
    """numba loads these packages if they are installed, though no kernel needs them. They take about 20 MB."""
    sys.modules.update(dict.fromkeys(UNUSED_BY_KERNELS))  # type: ignore[arg-type]


def release_free_memory() -> None:
    """glibc keeps what a slow hash or an image has freed, until it is asked to give that back."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
