"""Real counterparts. A test that lacks its own is skipped, which CI does not allow."""

import os
import shutil

import pytest


def program(name):
    if path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
        return path
    return pytest.skip(f"needs {name}")
