"""Keeps the worker process small, as it is the largest of a door's processes."""

from __future__ import annotations

import ctypes
import sys


def keep_out_scipy() -> None:
    """numba loads scipy and its BLAS if they are installed, though no kernel needs them. They take about 15 MB."""
    sys.modules["scipy"] = None  # type: ignore[assignment]


def release_free_memory() -> None:
    """glibc keeps what a slow hash or an image has freed, until it is asked to give that back."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
