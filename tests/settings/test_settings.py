import re

import pytest

from device.errors import DoorvaultError
from device.settings import TEMPLATE, Settings, read_settings


def read(tmp_path, text):
    (tmp_path / "settings.toml").write_text(text)
    return read_settings(tmp_path / "settings.toml")


def test_the_file_that_init_writes_states_the_defaults(tmp_path):
    settings = read(tmp_path, TEMPLATE)
    assert settings == Settings(version=2, pins=settings.pins)
    assert settings.recognition.false_accept_rate == 1e-5
    assert settings.pins.exit.active_low and settings.pins.polarity_unknown and "lock" not in settings.pins.usable()


@pytest.mark.parametrize("version", ["", "version = 1"])
@pytest.mark.parametrize(("polarity", "active_low"), [("", False), (", active_low = true", True)])
def test_a_lock_of_the_first_release_keeps_its_polarity(tmp_path, version, polarity, active_low):
    settings = read(tmp_path, f"{version}\n[pins]\nlock = {{ gpio = 17{polarity} }}")
    assert settings.pins.usable()["lock"].active_low is active_low


def test_its_examples_are_valid(tmp_path):
    settings = read(tmp_path, "\ufeff" + re.sub(r"(?m)^# (\w+ = )", r"\1", TEMPLATE).replace("\n", "\r\n"))
    assert settings.pins.fire.bias == "pull-up"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("unlock_seconds", "unlock_secs", r"unlock_secs in \[door\]: no such setting"),
        ("[lockout]", "[lockuot]", "lockuot: no such setting"),
        ("lock = {", "lok = {", r"lok in \[pins\]: no such setting"),
        ("rate = 1e-5", "rate = 0.5", r"false_accept_rate in \[recognition\]: .* 0.001"),
        ("rate = 1e-5", "rate = nan", "false_accept_rate"),
        ("gpio = 17", 'gpio = 17, active_low = "no"', r"lock.active_low in \[pins\]"),
        ('kind = "uart"', "kind = uart", r"line \d+"),
        ("gpio = 27", "gpio = 17", "lock and buzzer are both on GPIO 17"),
        ("# fire =", "fire =", "needs fire_action"),
        ("# width = 208", "width = 208", "both width and height"),
        ('# time_zone = "Europe/Dublin"', 'time_zone = "Europe"', "no such time zone"),
        ("version = 2", "version = 3", "newer doorvault"),
    ],
)
def test_a_slip_is_named(tmp_path, old, new, cause):
    with pytest.raises(DoorvaultError, match=cause):
        read(tmp_path, TEMPLATE.replace(old, new))
