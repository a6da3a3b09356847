"""Waiting for something that gives no signal when it happens."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def poll(condition: Callable[[], T], seconds: float, pause: float) -> T:
    """The first true value of `condition()`, or its last false one once `seconds` have passed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
    return value
