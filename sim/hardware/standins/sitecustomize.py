"""Puts a process on the rig's clocks. They have no library to stand in for, so this is done as Python starts."""

import os
import time

import doorvault_rig

from firmware_bridge import clock

clock.read = lambda: doorvault_rig.call("clocks", "read")
if "DOORVAULT_RIG_STAMPS_EVENTS" in os.environ:  # The log then shows the simulated time too.
    time.time = lambda: clock.read().wall
