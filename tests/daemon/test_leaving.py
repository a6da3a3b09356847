"""The exit button works whatever else is wrong, at the real daemon."""

import json

import pytest

from firmware_bridge.base import Output


def leave(rig):
    rig.wait_until(lambda: rig.chip.held(rig.outputs[Output.LOCK].number), what="the pins to be opened")
    unlocks = rig.unlocks
    rig.wait_until(lambda: rig.press_exit() or rig.unlocks > unlocks, what="the exit button to work")


def test_the_exit_button_works_while_a_long_command_holds_the_state_folder(make_site):
    site = make_site()
    with site.service(write=True):
        site.start(wait=False)
        leave(site.rig)
    site.rig.wait_until(lambda: site.status()["running"] and site.events("exit"))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("unlock_seconds", "unlock_second"), ("[door]", "[door"), ("[door]", '[pins]\nchip = "x"\n[door]')],
)
def test_a_typo_in_the_settings_leaves_the_door_on_the_last_good_ones(make_site, right, wrong):
    site = make_site()
    site.start(wait=False)
    site.rig.wait_until(lambda: site.status()["running"])
    site.stop()
    status = site.command("status", "--json")
    assert (status.returncode, json.loads(status.stdout)) == (3, {"running": False})
    site.folder.settings.write_text(site.folder.settings.read_text().replace(right, wrong))
    assert site.command("lockdown").returncode == 0
    site.start(wait=False)
    leave(site.rig)
    site.rig.wait_until(lambda: site.status()["running"])
    assert "the last good settings are used" in site.status()["alarms"]["settings"]
    assert site.command("status").returncode == 0
