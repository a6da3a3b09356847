import inspect
import select
import subprocess
import sys
from contextlib import closing

import gpiod as real_gpiod
import pytest

from firmware_bridge.base import HardwareError, Input, Line, Output
from firmware_bridge.gpio import GpioPins, relock
from sim.hardware import Rig

IMPORTS = "from firmware_bridge.base import *; from firmware_bridge.gpio import *; import time; "


@pytest.fixture
def pins(rig):
    with closing(GpioPins(rig.outputs, rig.inputs)) as pins:
        pins.open()
        yield pins


def test_each_output_drives_its_own_line_and_closing_clears_them(rig, pins):
    for output in Output:
        pins.set(output, True)
        assert [other for other in Output if rig.active(other)] == [output]
        pins.set(output, False)
    pins.set(Output.LOCK, True)
    pins.close()
    assert (rig.unlocks, rig.unlocked) == (2, False)


@pytest.mark.parametrize("active_low", [False, True])
def test_the_lock_is_pulled_towards_locked_once_its_line_is_freed(rig, active_low):
    """raspberrypi/linux PR 6117"""
    relock(Line(17, active_low))
    assert rig.chip.freed_level(17) is active_low


@pytest.mark.parametrize("name", Input)
def test_each_input_wakes_select_with_its_logical_value(rig, pins, name):
    assert (pins.get(name), pins.changes()) == (False, [])
    rig.set(name, True)
    assert select.select([pins], [], [], 30)[0]
    assert pins.get(name)
    rig.set(name, False)
    assert pins.changes() == [(name, True), (name, False)]


def test_a_spike_on_the_exit_wire_is_no_press(rig, pins):
    rig.chip.glitch(rig.inputs[Input.EXIT].number, 0.005)
    assert pins.changes() == []
    rig.chip.glitch(rig.inputs[Input.EXIT].number, 0.05)
    assert pins.changes() == [(Input.EXIT, True), (Input.EXIT, False)]


def test_what_is_not_wired_is_ignored(rig):
    with closing(GpioPins({Output.LOCK: rig.outputs[Output.LOCK]}, {})) as pins:
        pins.open()
        pins.set(Output.BUZZER, True)
        assert (rig.history(Output.BUZZER), pins.get(Input.FIRE)) == ([], False)


@pytest.mark.parametrize("active_low", [False, True])
def test_door_unlocks_briefly_on_restart(active_low):
    """esprfid/esp-rfid #609"""
    with Rig(lock_active_low=active_low) as rig:
        start = f"GpioPins({{Output.LOCK: {rig.outputs[Output.LOCK]}}}, {{}}).open(); "
        subprocess.run([sys.executable, "-c", IMPORTS + start * 2], env=rig.environment(), check=True)
        assert [level for _, _, level in rig.chip.history] == [active_low]


@pytest.mark.parametrize("active_low", [False, True])
def test_relock_shuts_a_door_left_open_by_a_killed_process(active_low):
    """raspberrypi/linux pull request 6117"""
    with Rig(lock_active_low=active_low) as rig:
        line = rig.outputs[Output.LOCK]
        script = f"p = GpioPins({{Output.LOCK: {line}}}, {{}}); p.open(); p.set(Output.LOCK, True); time.sleep(120)"
        with subprocess.Popen([sys.executable, "-c", IMPORTS + script], env=rig.environment()) as process:
            rig.wait_until(lambda: rig.unlocked)
            process.kill()
        assert rig.unlocked
        subprocess.run([sys.executable, "-c", f"{IMPORTS}relock({line})"], env=rig.environment(), check=True)
        assert not rig.unlocked


@pytest.mark.parametrize(
    ("lock", "chip", "cause"),
    [(17, None, "holds a line"), (99, None, "no GPIO 99"), (12, None, "two jobs"), (4, "other", "found:.*pinctrl-rp1")],
)
def test_bad_wiring_is_named(pins, lock, chip, cause):
    with pytest.raises(HardwareError, match=cause):
        GpioPins({Output.LOCK: Line(lock)}, {Input.EXIT: Line(12)}, chip).open()


@pytest.mark.parametrize("name", ["Chip", "LineRequest"])
def test_the_stand_in_has_the_real_librarys_signatures(rig, name):
    import gpiod

    assert gpiod is not real_gpiod
    for method, function in inspect.getmembers(getattr(gpiod, name), inspect.isfunction):
        if not method.startswith("_"):
            ours = list(inspect.signature(function).parameters)
            assert ours == list(inspect.signature(getattr(getattr(real_gpiod, name), method)).parameters)[: len(ours)]
