"""Puts a process on the rig's clocks and its list of devices, as Python starts. They have no library to replace."""

import os
import sys
import time
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

import doorvault_rig

from firmware_bridge import clock, discovery

clock.read = lambda: doorvault_rig.call("clocks", "read")
discovery.attached = lambda root=Path(): doorvault_rig.call("machine", "look")
if "DOORVAULT_RIG_STAMPS_EVENTS" in os.environ:  # The log then shows the simulated time too.
    time.time = lambda: clock.read().wall

# Python runs only the first module of this name, so the one that this hides is run from here.
hidden = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if Path(entry) != Path(__file__).parent])
if hidden and hidden.loader:
    hidden.loader.exec_module(module_from_spec(hidden))
